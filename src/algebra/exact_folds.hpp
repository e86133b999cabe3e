#pragma once

// The folds of the sums and means that are rounded once: over groups, segments and whole series.

#include "algebra/certified_total.hpp"
#include "algebra/folds.hpp"

TENFOLD_BEFORE_LANES();
// NOLINTNEXTLINE(modernize-concat-nested-namespaces): the macro may name two.
namespace tenfold::TENFOLD_LANES {

TENFOLD_INLINE CertifiedTotal::Vector certified_integer(Vec<Word> x, Word sign_bit) {
  const TwoDoubles sum = as_two_doubles(x, sign_bit);
  return {sum.high, sum.low, splat(0.0)};
}

/// It is right for any elements. T is double or int64.
template <class T>
struct CertifiedFold {
  using State = CertifiedTotal;
  using Element = T;
  static constexpr bool kCommutes = true;
  static constexpr Sliding kSlides = Sliding::never;

  static TENFOLD_INLINE State::Vector with(const State::Vector& state, const Item<T>& item,
                                           const FoldSettings& settings) {
    if constexpr (kIsFloat<T>) {
      return State::plus(state, with_value_bits(item.x, settings));
    } else {
      const auto x = as<Word>(item.x);
      return State::merge(state, settings.map == Map::absolute
                                     ? certified_integer(magnitude_of(x, settings.sign_bit), 0)
                                     : certified_integer(x, settings.sign_bit));
    }
  }
  /// `initial` is a double, whatever the elements are.
  static TENFOLD_INLINE Vec<double> finish(State::Vector state, Vec<double> count,
                                           const FoldSettings& settings) {
    if (settings.has_initial_term) state = State::plus(state, splat_bits<double>(settings.initial));
    return round_once(state, count, settings);
  }
};

/// Planes that are merged by adding them.
template <std::size_t kParts>
struct SplitTotal {
  using Lane = double;
  using Vector = Planes<double, kParts>;

  static TENFOLD_INLINE Vector identity() {
    Vector state;
    for (auto& part : state.plane) part = splat(0.0);
    return state;
  }
  static TENFOLD_INLINE Vector merge(Vector a, const Vector& b) {
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kParts; ++p) a.plane[p] = a.plane[p] + b.plane[p];
    return a;
  }
};

/// The fast fold, which is right only if nothing but its finish raises the flag for rounding. It
/// multiplies each element by `split_scale`, and cuts it into a whole number and a fraction. The
/// fraction of a float64 is cut once more. Parts of one kind have their bits in the same places, so
/// their sums seldom round.
template <class T>
struct SplitFold {
  static constexpr std::size_t kParts = sizeof(T) == 8 ? 3 : 2;
  using State = SplitTotal<kParts>;
  using Element = T;
  static constexpr bool kCommutes = true;
  static constexpr bool kMustNotRound = true;
  static constexpr Sliding kSlides = Sliding::never;

  static TENFOLD_INLINE typename State::Vector lift(const Item<double>& item,
                                                    const FoldSettings& settings) {
    const auto x = with_value_bits(item.x, settings) * splat(settings.split_scale);
    const auto whole = rounded(x);
    if constexpr (kParts == 2) {
      return {whole, x - whole};
    } else {
      const auto fraction = (x - whole) * splat(kSecondScale);
      const auto middle = rounded(fraction);
      return {whole, middle, fraction - middle};
    }
  }
  static TENFOLD_INLINE CertifiedTotal::Vector certified(const typename State::Vector& state,
                                                         const FoldSettings& settings) {
    const auto whole = state.plane[0] * splat(settings.split_unit);
    if constexpr (kParts == 2) {
      return {whole, state.plane[1] * splat(settings.split_unit), splat(0.0)};
    } else {
      const auto unit = splat(settings.split_unit * (1 / kSecondScale));
      const TwoDoubles leading = two_sum(whole, state.plane[1] * unit);
      const TwoDoubles low = two_sum(leading.low, state.plane[2] * unit);
      return {choose(is_finite(whole), leading.high, whole), low.high, magnitude(low.low)};
    }
  }
  static TENFOLD_INLINE Vec<double> finish(const typename State::Vector& state, Vec<double> count,
                                           const FoldSettings& settings) {
    return CertifiedFold<double>::finish(certified(state, settings), count, settings);
  }

 private:
  /// The middle parts have either sign, so even 2^26 of them seldom add up to 2^53.
  static constexpr double kSecondScale = 0x1p40;
};

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
