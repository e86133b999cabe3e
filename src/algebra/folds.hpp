#pragma once

// A *fold* builds a statistic's state one element at a time. It is all the arithmetic that a
// statistic needs: over axes, in every domain and in a stream. Every lane has 8 bytes.
//
//   using State = ...;      // a state kind
//   using Element = ...;    // what it reads: float, which is widened, double or std::int64_t
//   static constexpr bool kCommutes = ...;
//   static State::Vector lift(const Item<...>&, const FoldSettings&);    // one element's state
//   static Vec<...> finish(const State::Vector&, Vec<double> count, const FoldSettings&);
//
// `kCommutes` says whether two parts of a set give the same statistic whichever comes first. The
// loops meet the parts in any order, so a fold for which they do not is given each element's place,
// counted in row-major order whatever the strides and the chunks. It keeps the place that decides a
// merge in its first plane, as `Placed` describes. The op's row must say that order matters.
//
// A fold may also have:
//
//   kReadsSecond            // it is given the second operand too
//   kReadsWeight            // it is given each element's weight too
//   kTakesInitial           // `initial` is lifted and merged like any other element
//   kHasBlocks              // it reads either float, and panels in blocks of rows
//   kSlides                 // it is `only` for windows and prefixes, or `never`
//   kMustNotRound           // it is wrong if a lift or a merge raises the flag for rounding
//   with(state, item, settings)        // in place of `lift`: the state with one more element
//   aged(state, factor)                // it is for decays, whose weights fade by that at each
//   place has_values(item, settings)         // which items count, if NaN is passed over
//   weight_of(state)                   // what stands for the count, beside a correction
//   misfits(state, count, settings)    // not 0 where an integer result has no right value
//
// With `kScales`, a fold of float64 keeps an exponent. It is slower, and gives the same bits
// wherever the plain fold stays in range. A stream holds that form, so a fold that is streamed
// turns the plain state into it with `from_plain`.

#include "algebra/checked_integers.hpp"
#include "algebra/exponentials.hpp"
#include "algebra/extremes.hpp"
#include "algebra/moments.hpp"
#include "algebra/products.hpp"
#include "algebra/scaled.hpp"

TENFOLD_BEFORE_LANES();
namespace tenfold::TENFOLD_LANES {

enum class Sliding : std::uint8_t { too, only, never };

/// One element in each lane, with that of the second operand, its place in the series and its
/// weight.
template <class Value>
struct Item {
  Vec<Value> x;
  Vec<Value> second;
  Vec<std::int64_t> place;
  Vec<double> weight;
};

/// An element, given as its bits, that has no place and no second operand.
template <class Value>
TENFOLD_INLINE Item<Value> alone(std::uint64_t bits) {
  return {splat_bits<Value>(bits), splat(Value{0}), splat(std::int64_t{0}), splat(1.0)};
}

/// Any state, with one more plane for the number of its elements, as the bits of a double.
template <class Inner>
struct Counted {
  using Lane = typename Inner::Lane;
  static constexpr std::size_t kCount = Inner::Vector::kPlanes;
  using Vector = Planes<Lane, kCount + 1>;

  static TENFOLD_INLINE Vector of(const typename Inner::Vector& state, Vec<double> count) {
    return joined(state, Planes<Lane, 1>{as<Lane>(count)});
  }
  static TENFOLD_INLINE Vector identity() { return of(Inner::identity(), splat(0.0)); }
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    return of(Inner::merge(part_of<Inner>(a), part_of<Inner>(b)), count(a) + count(b));
  }
  static TENFOLD_INLINE Vec<double> count(const Vector& state) {
    return as<double>(state.plane[kCount]);
  }
};

/// x as a value times 2^exponent, such that products and squares of two values stay normal.
struct ScaledElement {
  explicit TENFOLD_INLINE ScaledElement(Vec<double> x) {
    const auto step = splat<double>(kExponentOfSquares);
    exponent = choose(magnitude(x) < splat(0x1p-300), negated(step),
                      zero_unless(magnitude(x) > splat(0x1p300), step));
    value = x * power_of_two(negated(exponent));
  }

  /// Gives a state of `value` its exponent. That of 0 is the lowest, so that it raises no other.
  template <class State, class Inner>
  static TENFOLD_INLINE auto with(const Inner& state, Vec<double> value, Vec<double> exponent) {
    return State::at(state,
                     choose(value == splat(0.0), State::exponent(State::identity()), exponent));
  }

  Vec<double> value;
  Vec<double> exponent;
};

inline constexpr int kCoarseStep = 256;

/// A multiple of 128, such that x over 2 to that is within 2^128 of 1, or within 2^178 if x is
/// subnormal. That of 0 is the lowest.
TENFOLD_INLINE Vec<double> coarse_exponent_of(Vec<double> x) {
  const auto field =
      small_to_float<double>(as<std::int64_t>(shift_right<52>(as<Word>(magnitude(x)))));
  const auto steps =
      rounded((field - splat<double>(kExponentBias<double>)) * splat(1.0 / kCoarseStep));
  return lesser(greater(steps, splat(-3.5)), splat(3.5)) * splat<double>(kCoarseStep);
}

/// A 64-bit integer, exactly. It is signed unless `sign_bit` is 0.
TENFOLD_INLINE TwoDoubles as_two_doubles(Vec<Word> x, Word sign_bit) {
  const auto low = low_half(x);
  return two_sum(real_of(x - low, sign_bit), small_to_float<double>(as<std::int64_t>(low)));
}

TENFOLD_INLINE Vec<double> with_value_bits(Vec<double> x, const FoldSettings& settings) {
  return as<double>(as<Word>(x) & splat(settings.value_bits));
}

/// `kPower` is 0 for the plain fold. One that scales has 1, or 2 for squares.
template <class Sum, class T, int kPower = 0>
struct TotalFold {
  using State =
      std::conditional_t<kPower == 0, Sum,
                         Scaled<Sum, kPower == 2 ? kExponentOfSquares : kExponentOfSums, kPower>>;
  using Element = T;
  static constexpr bool kCommutes = true;
  static constexpr bool kTakesInitial = true;

  static TENFOLD_INLINE typename State::Vector lift(const Item<double>& item,
                                                    const FoldSettings& settings) {
    const auto x = with_value_bits(item.x, settings);
    if constexpr (kPower == 0) {
      return Sum::of(settings.squares ? x * x : x);
    } else if constexpr (kPower == 1) {
      return State::at(Sum::of(x), splat(0.0));
    } else {
      const ScaledElement scaled(x);
      return ScaledElement::with<State>(Sum::of(scaled.value * scaled.value), x, scaled.exponent);
    }
  }
  static TENFOLD_INLINE Vec<double> finish(const typename State::Vector& state, Vec<double> count,
                                           const FoldSettings& settings) {
    const bool is_mean = settings.finisher == Finisher::divide_by_count;
    // A scan finishes at every element, so the usual cases take a short way.
    if (kPower == 0 && (is_mean || settings.finisher == Finisher::identity))
      return canonical(is_mean ? Sum::total(state) / count : Sum::total(state));
    return finish_real(Sum::total(state), count, exponent_of<State>(state, settings), settings);
  }
};

/// The mean of a window or a prefix. Both parts of the total are divided, so the mean of equal
/// values is that value.
template <class Sum, bool kScales>
struct SlidingMeanFold : TotalFold<Sum, double, kScales ? 1 : 0> {
  using typename SlidingMeanFold::TotalFold::State;
  static constexpr Sliding kSlides = Sliding::only;

  static TENFOLD_INLINE Vec<double> finish(const typename State::Vector& state, Vec<double> count,
                                           const FoldSettings& /*settings*/) {
    const auto total = state.plane[0];
    const auto share = splat(1.0) / count;
    const auto base = total * share;
    const auto rest = (remainder_of(total, base, count) + state.plane[1]) * share;
    const auto mean = corrected(base, rest);
    if constexpr (kScales) return finish_real(mean, count, State::exponent(state), {});
    return canonical(mean);
  }
};

struct WrappingFold {
  using State = WrappingTotal;
  using Element = std::int64_t;
  static constexpr bool kCommutes = true;
  static constexpr bool kTakesInitial = true;

  static TENFOLD_INLINE State::Vector lift(const Item<Element>& item,
                                           const FoldSettings& settings) {
    check_limit(with_element(splat(Word{0}), as<Word>(item.x), settings.limit), settings.limit);
    const auto x = as<Word>(settings.map == Map::absolute ? magnitude(item.x) : item.x);
    return {settings.squares ? multiply_wrapping(x, x) : x};
  }
  static TENFOLD_INLINE Vec<std::int64_t> finish(const State::Vector& state, Vec<double> /*count*/,
                                                 const FoldSettings& /*settings*/) {
    return as<std::int64_t>(state.plane[0]);
  }
};

/// `Kind` is `CheckedTotal` or `CheckedProduct`.
template <class Kind>
struct CheckedFold {
  using State = Kind;
  using Element = std::int64_t;
  static constexpr bool kCommutes = true;
  static constexpr bool kTakesInitial = true;

  static TENFOLD_INLINE typename State::Vector lift(const Item<Element>& item,
                                                    const FoldSettings& settings) {
    return State::of(as<Word>(item.x), settings.map, settings.sign_bit);
  }
  static TENFOLD_INLINE Vec<std::int64_t> finish(const typename State::Vector& state,
                                                 Vec<double> /*count*/,
                                                 const FoldSettings& /*settings*/) {
    return as<std::int64_t>(state.plane[0]);
  }
  static TENFOLD_INLINE Vec<Word> misfits(const typename State::Vector& state,
                                          Vec<double> /*count*/, const FoldSettings& settings) {
    return State::overflows(state, settings.range);
  }
};

/// The counts, and `all` and `any`, which count their witnesses.
template <class T>
struct TallyFold {
  using State = WrappingTotal;
  using Element = T;
  static constexpr bool kCommutes = true;

  static TENFOLD_INLINE State::Vector lift(const Item<T>& item, const FoldSettings& settings) {
    const bool is_all = settings.accumulator == AccumulatorKind::all;
    return {choose(mask_for<Word>(item.x == splat(T{0})),
                   splat(Word{is_all || settings.map == Map::one}), splat(Word{!is_all}))};
  }
  static TENFOLD_INLINE Vec<std::int64_t> finish(const State::Vector& state, Vec<double> /*count*/,
                                                 const FoldSettings& settings) {
    return as<std::int64_t>(settings.accumulator == AccumulatorKind::sum ? state.plane[0]
                            : settings.accumulator == AccumulatorKind::all
                                ? finish_truth<Word, true>(state, settings)
                                : finish_truth<Word, false>(state, settings));
  }
};

struct ProductFold {
  using State = ScaledProduct;
  using Element = double;
  static constexpr bool kCommutes = true;
  static constexpr bool kTakesInitial = true;

  static TENFOLD_INLINE State::Vector lift(const Item<double>& item,
                                           const FoldSettings& /*settings*/) {
    return ScaledProduct::split(item.x, splat(std::int64_t{0}));
  }
  static TENFOLD_INLINE Vec<double> finish(const State::Vector& state, Vec<double> /*count*/,
                                           const FoldSettings& settings) {
    return finish_product(state, settings);
  }
};

/// Adds to integers, modulo 2^64, and leaves the bits of floats alone.
template <class Value>
TENFOLD_INLINE Vec<std::int64_t> offset(Vec<std::int64_t> bits, std::int64_t by) {
  if constexpr (kIsFloat<Value>) return bits;
  return as<std::int64_t>(as<Word>(bits) + splat(static_cast<Word>(by)));
}

template <class T>
struct ExtremeFold {
  using Value = std::conditional_t<kIsFloat<T>, double, T>;
  using State = Greatest<Value>;
  using Element = T;
  static constexpr bool kCommutes = true;

  static TENFOLD_INLINE typename State::Vector lift(const Item<Value>& item,
                                                    const FoldSettings& settings) {
    const auto bits = as<std::int64_t>(item.x) & splat_bits<std::int64_t>(settings.value_bits);
    return {key_of_bits<Value>(offset<Value>(bits, -settings.key_offset), settings)};
  }
  static TENFOLD_INLINE Vec<Value> finish(const typename State::Vector& state,
                                          Vec<double> /*count*/, const FoldSettings& settings) {
    const auto initial = lift(alone<Value>(settings.initial), settings);
    const auto found = finish_greatest<Value>(State::merge(state, initial), settings);
    return as<Value>(offset<Value>(as<std::int64_t>(found), settings.key_offset));
  }
};

/// The first plane of a fold that does not commute. It has the highest int64 for an empty set, and
/// otherwise a place, of which the lower wins. So that the higher does, its bits are inverted.
struct Placed {
  static TENFOLD_INLINE Vec<std::int64_t> of(Vec<std::int64_t> place, bool prefers_last) {
    return place ^ splat(std::int64_t{prefers_last ? -1 : 0});
  }
  static TENFOLD_INLINE Vec<std::int64_t> place(Vec<std::int64_t> plane) {
    return plane ^ sign_mask(plane);
  }
};

template <class T>
struct WinnerFold {
  using State = Winner<std::int64_t, false>;
  using Element = T;
  static constexpr bool kCommutes = false;

  static TENFOLD_INLINE State::Vector lift(const Item<T>& item, const FoldSettings& settings) {
    const auto key =
        tying_key_of_bits<T>(offset<T>(as<std::int64_t>(item.x), -settings.key_offset), settings);
    const auto index = Placed::of(item.place, settings.last);
    if (!kIsFloat<T> && settings.ticks == Ticks::none) return {index, key};
    // The first NaN wins in any case.
    return {choose(key == splat(kHighestKey<std::int64_t>), item.place, index), key};
  }
  static TENFOLD_INLINE Vec<std::int64_t> finish(const State::Vector& state, Vec<double> /*count*/,
                                                 const FoldSettings& /*settings*/) {
    return Placed::place(state.plane[0]);
  }
};

/// The first element or the last. The second plane has its bits.
template <class T>
struct EndFold {
  struct State : Winner<std::int64_t, false> {
    static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
      const auto wins = b.plane[0] < a.plane[0];
      return {choose(wins, b.plane[0], a.plane[0]), choose(wins, b.plane[1], a.plane[1])};
    }
  };
  using Element = T;
  static constexpr bool kCommutes = false;

  static TENFOLD_INLINE typename State::Vector lift(const Item<T>& item,
                                                    const FoldSettings& settings) {
    return {Placed::of(item.place, settings.accumulator == AccumulatorKind::last),
            as<std::int64_t>(item.x)};
  }
  static TENFOLD_INLINE Vec<T> finish(const typename State::Vector& state, Vec<double> count,
                                      const FoldSettings& /*settings*/) {
    if constexpr (kIsFloat<T>) {
      return canonical(choose(count == splat(0.0), splat(kNaN<T>), as<T>(state.plane[1])));
    } else {
      return state.plane[1];
    }
  }
  /// No integer stands for "none".
  static TENFOLD_INLINE Vec<Word> misfits(const typename State::Vector& /*state*/,
                                          Vec<double> count, const FoldSettings& /*settings*/) {
    return as<Word>(zero_unless(count == splat(0.0), splat(1.0)));
  }
};

template <class T>
struct ExpFold {
  static constexpr bool kPrecise = sizeof(T) == 8;
  using State = ExpSum<kPrecise>;
  using Element = T;
  static constexpr bool kCommutes = true;

  static TENFOLD_INLINE typename State::Vector lift(const Item<double>& item,
                                                    const FoldSettings& /*settings*/) {
    return State::from_ratio(item.x, zero_unless(is_nan(item.x), item.x));
  }
  static TENFOLD_INLINE Vec<double> finish(const typename State::Vector& state,
                                           Vec<double> /*count*/, const FoldSettings& settings) {
    return finish_logsumexp<kPrecise>(state, settings);
  }
};

template <class Kind>
struct SpreadFold {
  using State = Kind;
  static constexpr bool kCommutes = true;

  static TENFOLD_INLINE Vec<double> finish(const typename State::Vector& state,
                                           Vec<double> /*count*/, const FoldSettings& settings) {
    return settings.finisher == Finisher::deviation
               ? finish_variance<State, true>(state, settings)
               : finish_variance<State, false>(state, settings);
  }
};

template <class T, bool kScales = false>
struct MomentFold
    : SpreadFold<
          std::conditional_t<kScales, Scaled<Moments<true>, kExponentOfSquares>, MomentsOf<T>>> {
  using typename MomentFold::SpreadFold::State;
  using Element = T;

  static TENFOLD_INLINE typename State::Vector lift(const Item<double>& item,
                                                    const FoldSettings& /*settings*/) {
    const auto of = [](Vec<double> x) TENFOLD_LAMBDA {
      return State::of(splat(1.0), x, splat(0.0), splat(-0.0));
    };
    if constexpr (kScales) {
      const ScaledElement x(item.x);
      return ScaledElement::with<State>(of(x.value), x.value, x.exponent);
    } else {
      return of(item.x);
    }
  }
};

/// The moments of 64-bit integers, which a float64 cannot hold. They are measured from an *origin*,
/// which is one of the elements, and so no further from the mean than the spread allows. Two more
/// planes have its halves, whose differences are exact.
struct MomentsFromOrigin {
  using Inner = Moments<true>;
  using Lane = double;
  static constexpr std::size_t kOrigin = Inner::Vector::kPlanes;
  using Vector = Planes<double, kOrigin + 2>;

  static TENFOLD_INLINE Vector identity() {
    return joined(Inner::identity(), Planes<double, 2>{splat(0.0), splat(0.0)});
  }
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    const auto is_first = count(a) == splat(0.0);
    const auto high = choose(is_first, b.plane[kOrigin], a.plane[kOrigin]);
    const auto low = choose(is_first, b.plane[kOrigin + 1], a.plane[kOrigin + 1]);
    const TwoDoubles shift = two_sum(b.plane[kOrigin] - high, b.plane[kOrigin + 1] - low);
    const TwoDoubles mean = two_sum(shift.high, b.plane[Inner::kMean]);
    Inner::Vector moved = part_of<Inner>(b);
    moved.plane[Inner::kMean] = mean.high;
    moved.plane[Inner::kMeanLow] = (shift.low + mean.low) + b.plane[Inner::kMeanLow];
    return joined(Inner::merge(part_of<Inner>(a), moved), Planes<double, 2>{high, low});
  }
  static TENFOLD_INLINE Vec<double> count(const Vector& state) { return Inner::count(state); }
  /// Its mean is measured from the origin.
  static TENFOLD_INLINE Summary summary(const Vector& state) { return Inner::summary(state); }
};

/// A variance does not move with its elements, so the signed ones are just made unsigned.
struct WideMomentFold : SpreadFold<MomentsFromOrigin> {
  using Element = std::int64_t;

  static TENFOLD_INLINE State::Vector lift(const Item<Element>& item,
                                           const FoldSettings& settings) {
    const auto x = as<Word>(item.x) ^ splat(settings.order_flip);
    const auto real = [](Vec<Word> half)
                          TENFOLD_LAMBDA { return small_to_float<double>(as<std::int64_t>(half)); };
    return joined(State::Inner::of(splat(1.0), splat(0.0), splat(0.0), splat(-0.0)),
                  Planes<double, 2>{real(high_half(x)) * splat(0x1p32), real(low_half(x))});
  }
};

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
