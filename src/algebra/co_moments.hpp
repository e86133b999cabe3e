#pragma once

// Covariance, correlation, a line's slope and intercept, and weighted variances.

#include "algebra/folds.hpp"

TENFOLD_BEFORE_LANES();
// NOLINTNEXTLINE(modernize-concat-nested-namespaces): the macro may name two.
namespace tenfold::TENFOLD_LANES {

/// The count, the sum of the weights, each operand's mean as two doubles, and the weighted sums of
/// the products of their deviations: x with x, y with y, and x with y. Without weights, the count
/// serves as their sum.
template <std::size_t kOperandCount, bool kWeighted>
struct CoMoments {
  using Lane = double;
  static constexpr std::size_t kOperands = kOperandCount;
  static constexpr bool kIsWeighted = kWeighted;
  static constexpr std::size_t kProductCount = 2 * kOperands - 1;
  static constexpr std::size_t kWeight = kWeighted ? 1 : 0;
  static constexpr std::size_t kMeans = kWeight + 1;
  static constexpr std::size_t kLows = kMeans + kOperands;
  static constexpr std::size_t kProducts = kLows + kOperands;
  using Vector = Planes<double, kProducts + kProductCount>;

  /// The two operands of a product.
  static constexpr std::size_t left_of(std::size_t product) { return product == 1 ? 1 : 0; }
  static constexpr std::size_t right_of(std::size_t product) { return product == 0 ? 0 : 1; }

  static TENFOLD_INLINE Vector identity() {
    Vector state;
    TENFOLD_UNROLL
    for (auto& plane : state.plane) plane = splat(0.0);
    return state;
  }
  template <class Any>
  static TENFOLD_INLINE Vec<double> count(const Any& state) {
    return state.plane[0];
  }

  /// One element. With no weight it must not move a mean, however large it is, but a NaN or an
  /// infinity still spoils its set.
  static TENFOLD_INLINE Vector of(const TwoDoubles (&operands)[2], Vec<double> weight) {
    Vector state = identity();
    state.plane[kWeight] = weight;
    state.plane[0] = splat(1.0);
    const auto kept = zero_unless(weight > splat(0.0), splat(1.0));
    TENFOLD_UNROLL
    for (std::size_t k = 0; k < kOperands; ++k) {
      state.plane[kMeans + k] = kWeighted ? operands[k].high * kept : operands[k].high;
      state.plane[kLows + k] = kWeighted ? operands[k].low * kept : operands[k].low;
    }
    return state;
  }

  static TENFOLD_INLINE Vec<double> one_if_zero(Vec<double> weight) {
    return choose(weight == splat(0.0), splat(1.0), weight);
  }
  static TENFOLD_INLINE void set_mean(Vector& state, std::size_t operand, Vec<double> start,
                                      Vec<double> step) {
    const auto mean = start + step;
    state.plane[kMeans + operand] = mean;
    state.plane[kLows + operand] = step - (mean - start);
  }

  /// Chan's formula. A mean moves from that of the heavier part, so that an error in the step is
  /// small beside the spread.
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    Vector state;
    state.plane[0] = a.plane[0] + b.plane[0];
    const auto all = state.plane[kWeight] = a.plane[kWeight] + b.plane[kWeight];
    const auto from_b = b.plane[kWeight] > a.plane[kWeight];
    const auto lighter = choose(from_b, a.plane[kWeight], b.plane[kWeight]) / one_if_zero(all);
    const auto pairs = choose(from_b, b.plane[kWeight], a.plane[kWeight]) * lighter;
    Vec<double> gaps[kOperands];
    TENFOLD_UNROLL
    for (std::size_t k = 0; k < kOperands; ++k) {
      gaps[k] =
          (b.plane[kMeans + k] - a.plane[kMeans + k]) + (b.plane[kLows + k] - a.plane[kLows + k]);
      set_mean(state, k, choose(from_b, b.plane[kMeans + k], a.plane[kMeans + k]),
               mul_add(gaps[k], choose(from_b, negated(lighter), lighter),
                       choose(from_b, b.plane[kLows + k], a.plane[kLows + k])));
    }
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kProductCount; ++p) {
      // The weight comes first: beside an empty part it is 0, and the gap may be huge.
      state.plane[kProducts + p] =
          a.plane[kProducts + p] +
          mul_add(gaps[left_of(p)] * pairs, gaps[right_of(p)], b.plane[kProducts + p]);
    }
    return state;
  }
};

/// The planes of every kind of co-moments, of which the others leave some out.
using AllCoMoments = CoMoments<2, true>;

template <class State>
TENFOLD_INLINE AllCoMoments::Vector with_all_planes(const typename State::Vector& state) {
  AllCoMoments::Vector all = AllCoMoments::identity();
  all.plane[0] = state.plane[0];
  all.plane[AllCoMoments::kWeight] = state.plane[State::kWeight];
  TENFOLD_UNROLL
  for (std::size_t k = 0; k < State::kOperands; ++k) {
    all.plane[AllCoMoments::kMeans + k] = state.plane[State::kMeans + k];
    all.plane[AllCoMoments::kLows + k] = state.plane[State::kLows + k];
  }
  TENFOLD_UNROLL
  for (std::size_t p = 0; p < State::kProductCount; ++p)
    all.plane[AllCoMoments::kProducts + p] = state.plane[State::kProducts + p];
  return all;
}

/// x times 2 to an even exponent, which may be past the range of one double.
TENFOLD_INLINE Vec<double> times_power(Vec<double> x, Vec<double> exponent) {
  const auto half =
      power_of_two(lesser(greater(exponent * splat(0.5), splat(-1022.0)), splat(1022.0)));
  return x * half * half;
}

/// The exponents by which x, y and the weights have been scaled.
using CoExponents = Planes<double, 3>;

template <bool kScales>
TENFOLD_INLINE Vec<double> finish_co_moments(const AllCoMoments::Vector& state,
                                             const CoExponents& exponents,
                                             const Settings& settings) {
  const auto scaled = [](Vec<double> value, Vec<double> exponent)
                          TENFOLD_LAMBDA { return kScales ? times_power(value, exponent) : value; };
  const auto mean = [&](std::size_t k) TENFOLD_LAMBDA {
    return state.plane[AllCoMoments::kMeans + k] + state.plane[AllCoMoments::kLows + k];
  };
  const auto& [of_x, of_y, of_weights] = exponents.plane;
  const auto weight = state.plane[AllCoMoments::kWeight];
  const auto xx = state.plane[AllCoMoments::kProducts];
  const auto yy = state.plane[AllCoMoments::kProducts + 1];
  const auto xy = state.plane[AllCoMoments::kProducts + 2];
  const auto zero = splat(0.0);
  const auto nan = splat(kNaN<double>);
  switch (settings.finisher) {
    case Finisher::divide_by_count:
      return canonical(choose(both(weight > zero, is_finite(xx)), scaled(mean(0), of_x), nan));
    case Finisher::correlation: {
      // One root makes the correlation of a series with itself exactly 1.
      auto spreads = square_root(xx * yy);
      if constexpr (kScales)
        spreads = choose(spreads < splat(0x1p-511), square_root(xx) * square_root(yy), spreads);
      return canonical(clamp_keeping_nan(xy / spreads, splat(-1.0), splat(1.0)));
    }
    case Finisher::slope:
      return canonical(scaled(xy / xx, of_y - of_x));
    case Finisher::intercept:
      return canonical(scaled(neg_mul_add(xy / xx, mean(0), mean(1)), of_y));
    default:
      break;
  }
  const auto freedom = weight - scaled(splat(settings.correction), negated(of_weights));
  if (settings.finisher == Finisher::has_weight) {
    // A result of bools is written as the bits of an integer.
    return choose(either(freedom <= zero, weight == zero), zero, splat_bits<double>(1));
  }
  Settings corrected = settings;
  corrected.correction = 0;
  const bool is_of_both = settings.finisher == Finisher::covariance;
  const auto spread =
      choose(weight > zero, over_freedom(is_of_both ? xy : xx, freedom, corrected), nan);
  return canonical(settings.finisher == Finisher::deviation
                       ? scaled(square_root(spread), of_x)
                       : scaled(spread, of_x + (is_of_both ? of_y : of_x)));
}

/// It reads float32 or float64. cpu/loops/fold_blocks.hpp has a faster way to its states.
template <std::size_t kOperands, bool kWeighted>
struct CoMomentFold {
  using State = CoMoments<kOperands, kWeighted>;
  using Element = double;
  static constexpr bool kCommutes = true;
  static constexpr bool kReadsSecond = kOperands == 2;
  static constexpr bool kReadsWeight = kWeighted;
  static constexpr bool kHasBlocks = true;

  static TENFOLD_INLINE Mask<double> has_values(const Item<double>& item,
                                                const FoldSettings& /*settings*/) {
    return both(item.x == item.x, item.second == item.second);  // NOLINT(misc-redundant-expression)
  }
  static TENFOLD_INLINE typename State::Vector lift(const Item<double>& item,
                                                    const FoldSettings& settings) {
    const TwoDoubles first = {item.x, splat(0.0)};
    const TwoDoubles second = {item.second, splat(0.0)};
    return kOperands == 2 && settings.operands_exchanged ? State::of({second, first}, item.weight)
                                                         : State::of({first, second}, item.weight);
  }
  static TENFOLD_INLINE Vec<double> weight_of(const typename State::Vector& state) {
    return state.plane[State::kWeight];
  }
  static TENFOLD_INLINE Vec<double> finish(const typename State::Vector& state,
                                           Vec<double> /*count*/, const FoldSettings& settings) {
    return finish_co_moments<false>(with_all_planes<State>(state),
                                    {splat(0.0), splat(0.0), splat(0.0)}, settings);
  }
};

/// `AllCoMoments` of values that have been scaled to near 1, and then their `CoExponents`. No
/// product of two such deviations and a weight leaves the range. A merge takes the larger
/// exponents.
struct ScaledCoMoments {
  using Inner = AllCoMoments;
  using Lane = double;
  static constexpr std::size_t kExponents = Inner::Vector::kPlanes;
  using Vector = Planes<double, kExponents + 3>;

  static TENFOLD_INLINE CoExponents exponents_of(const Vector& state) {
    return {state.plane[kExponents], state.plane[kExponents + 1], state.plane[kExponents + 2]};
  }
  static TENFOLD_INLINE Vector identity() {
    const auto lowest = coarse_exponent_of(splat(0.0));
    return joined(Inner::identity(), CoExponents{lowest, lowest, lowest});
  }
  static TENFOLD_INLINE Vec<double> count(const Vector& state) { return Inner::count(state); }

  static TENFOLD_NOINLINE Vector merge(const Vector a, const Vector b) {
    CoExponents common;
    bool are_equal = true;
    TENFOLD_UNROLL
    for (std::size_t k = 0; k < 3; ++k) {
      common.plane[k] = greater(a.plane[kExponents + k], b.plane[kExponents + k]);
      are_equal &= in_all_lanes<double>(a.plane[kExponents + k] == b.plane[kExponents + k]);
    }
    if (are_equal) return joined(Inner::merge(part_of<Inner>(a), part_of<Inner>(b)), common);
    return joined(Inner::merge(rescaled(a, common), rescaled(b, common)), common);
  }

  /// The exponents follow from the sizes of the means, the spreads and the weight.
  static TENFOLD_NOINLINE Vector of(const Inner::Vector state) {
    const auto weight = state.plane[Inner::kWeight];
    CoExponents wanted;
    wanted.plane[2] = coarse_exponent_of(weight);
    TENFOLD_UNROLL
    for (std::size_t k = 0; k < 2; ++k) {
      const auto spread =
          square_root(state.plane[Inner::kProducts + k]) / square_root(Inner::one_if_zero(weight));
      wanted.plane[k] =
          coarse_exponent_of(greater_number(spread, magnitude(state.plane[Inner::kMeans + k])));
    }
    const auto zero = splat(0.0);
    return joined(rescaled(joined(state, CoExponents{zero, zero, zero}), wanted), wanted);
  }

 private:
  static TENFOLD_NOINLINE Inner::Vector rescaled(const Vector& scaled, const CoExponents& to) {
    Inner::Vector state = part_of<Inner>(scaled);
    const auto shift = [&](std::size_t k)
                           TENFOLD_LAMBDA { return scaled.plane[kExponents + k] - to.plane[k]; };
    state.plane[Inner::kWeight] = times_power(state.plane[Inner::kWeight], shift(2));
    TENFOLD_UNROLL
    for (std::size_t k = 0; k < 4; ++k)
      state.plane[Inner::kMeans + k] = times_power(state.plane[Inner::kMeans + k], shift(k % 2));
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < Inner::kProductCount; ++p) {
      state.plane[Inner::kProducts + p] =
          times_power(state.plane[Inner::kProducts + p],
                      shift(Inner::left_of(p)) + shift(Inner::right_of(p)) + shift(2));
    }
    return state;
  }
};

TENFOLD_INLINE TwoDoubles value_held(Vec<double> bits, Held held) {
  if (held == Held::real) return {bits, splat(0.0)};
  return as_two_doubles(as<Word>(bits), held == Held::signed_integer ? Word{1} << 63U : 0);
}

/// It is right for any elements, 64-bit integers included. It reads a second operand and weights
/// where the call has them, so every stream of co-moments holds this one state.
struct ScaledCoMomentFold {
  using State = ScaledCoMoments;
  using Element = double;
  static constexpr bool kCommutes = true;
  static constexpr bool kReadsSecond = true;
  static constexpr bool kReadsWeight = true;

  static TENFOLD_INLINE Mask<double> has_values(const Item<double>& item,
                                                const FoldSettings& settings) {
    const auto x = settings.held[0] == Held::real ? item.x : splat(0.0);
    const auto y = settings.held[1] == Held::real ? item.second : splat(0.0);
    return both(x == x, y == y);  // NOLINT(misc-redundant-expression)
  }
  static TENFOLD_INLINE State::Vector lift(const Item<double>& item, const FoldSettings& settings) {
    const TwoDoubles first = value_held(item.x, settings.held[0]);
    const TwoDoubles second = value_held(item.second, settings.held[1]);
    return State::of(settings.operands_exchanged ? AllCoMoments::of({second, first}, item.weight)
                                                 : AllCoMoments::of({first, second}, item.weight));
  }
  template <std::size_t kPlanes>
  static TENFOLD_INLINE State::Vector from_plain(const Planes<double, kPlanes>& state) {
    using Plain =
        std::conditional_t<kPlanes == CoMoments<1, true>::Vector::kPlanes, CoMoments<1, true>,
                           CoMoments<2, kPlanes == AllCoMoments::Vector::kPlanes>>;
    return State::of(with_all_planes<Plain>(state));
  }
  static TENFOLD_INLINE Vec<double> weight_of(const State::Vector& state) {
    return times_power(state.plane[AllCoMoments::kWeight], State::exponents_of(state).plane[2]);
  }
  static TENFOLD_INLINE Vec<double> finish(const State::Vector& state, Vec<double> /*count*/,
                                           const FoldSettings& settings) {
    return finish_co_moments<true>(part_of<AllCoMoments>(state), State::exponents_of(state),
                                   settings);
  }
};

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
