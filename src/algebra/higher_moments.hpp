#pragma once

// Skewness and kurtosis.

#include "algebra/folds.hpp"

TENFOLD_BEFORE_LANES();
// NOLINTNEXTLINE(modernize-concat-nested-namespaces): the macro may name two.
namespace tenfold::TENFOLD_LANES {

/// `Moments`, and the sums of the deviations' cubes and fourth powers. They merge by Pébay's
/// formulas, which never take powers of the elements themselves.
struct HigherMoments {
  using Lower = Moments<false>;
  using Lane = double;
  enum Plane : std::uint8_t { kSquares = Lower::kSquares, kCubes, kFourths };
  using Vector = Planes<double, kFourths + 1>;

  static TENFOLD_INLINE Vector of(const Lower::Vector& lower, Vec<double> cubes,
                                  Vec<double> fourths) {
    return joined(lower, Planes<double, 2>{cubes, fourths});
  }
  static TENFOLD_INLINE Vector identity() { return of(Lower::identity(), splat(0.0), splat(0.0)); }
  template <class Any>
  static TENFOLD_INLINE Vec<double> count(const Any& state) {
    return Lower::count(state);
  }

  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    const auto share = splat(1.0) / greater(count(a) + count(b), splat(1.0));
    const auto pairs = count(a) * count(b) * share;
    // Beside an empty part the gap means nothing, and its powers might overflow.
    const auto gap = zero_unless(pairs > splat(0.0), Lower::gap(a, b));
    // How far each part's mean lies from that of the whole.
    const auto from_a = negated(gap * count(b) * share);
    const auto from_b = gap * count(a) * share;
    const auto [cubes_a, fourths_a] = moved(a, from_a);
    const auto [cubes_b, fourths_b] = moved(b, from_b);
    return of(Lower::merge(part_of<Lower>(a), part_of<Lower>(b)), cubes_a + cubes_b,
              fourths_a + fourths_b);
  }

  /// `Scaled` rescales a state with `multiply`, and asks `is_in_range` whether it must.
  static TENFOLD_INLINE void multiply(Vector& state, Vec<double> factor) {
    TENFOLD_UNROLL
    for (std::size_t p = Lower::kMean; p <= kFourths; ++p) {
      const std::size_t power = p < kSquares ? 1 : p - kSquares + 2;
      for (std::size_t i = 0; i < power; ++i) state.plane[p] = state.plane[p] * factor;
    }
  }
  static TENFOLD_INLINE Mask<double> is_in_range(const Vector& state) {
    return is_finite(state.plane[kFourths]);
  }

  /// The sums of cubes and of fourth powers, once d is added to each deviation.
  static TENFOLD_INLINE TwoDoubles moved(const Vector& state, Vec<double> d) {
    const auto spread = count(state) * d * d;
    const auto squares = state.plane[kSquares];
    const auto cubes = state.plane[kCubes];
    const auto slope = mul_add(mul_add(splat(6.0), squares, spread), d, splat(4.0) * cubes);
    return {mul_add(mul_add(splat(3.0), squares, spread), d, cubes),
            mul_add(slope, d, state.plane[kFourths])};
  }
};

/// With `kScales`, elements are scaled by a power of 2^256, to within 2^128 of 1. That keeps the
/// fourth power of any deviation normal. The results do not depend on the scale.
template <class T, bool kScales = false>
struct ShapeFold {
  using State = std::conditional_t<kScales, Scaled<HigherMoments, kCoarseStep>, HigherMoments>;
  using Element = T;
  static constexpr bool kCommutes = true;

  static TENFOLD_INLINE typename State::Vector lift(const Item<T>& item,
                                                    const FoldSettings& settings) {
    const auto zero = splat(0.0);
    TwoDoubles x = {as<double>(item.x), zero};
    if constexpr (!kIsFloat<T>) x = as_two_doubles(as<Word>(item.x), settings.sign_bit);
    const auto plain =
        HigherMoments::of(HigherMoments::Lower::of(splat(1.0), x.high, x.low, zero), zero, zero);
    if constexpr (kScales) {
      return from_plain(plain);
    } else {
      return plain;
    }
  }

  static TENFOLD_INLINE typename State::Vector from_plain(HigherMoments::Vector state) {
    const auto size = magnitude(state.plane[HigherMoments::Lower::kMean]) +
                      square_root(state.plane[HigherMoments::kSquares]);
    const auto exponent = coarse_exponent_of(size);
    HigherMoments::multiply(state, power_of_two(negated(exponent)));
    return State::at(state, exponent);
  }

  /// As in SciPy, a set that is too small for the correction goes without it.
  static TENFOLD_INLINE Vec<double> finish(const typename State::Vector& state, Vec<double> n,
                                           const Settings& settings) {
    const auto less = [n](double amount) TENFOLD_LAMBDA { return n - splat(amount); };
    const auto squares = state.plane[HigherMoments::kSquares];
    const auto variance = squares / n;
    if (settings.finisher == Finisher::skewness) {
      const auto skew = state.plane[HigherMoments::kCubes] / squares / square_root(variance);
      if (!settings.unbiased) return canonical(skew);
      return canonical(choose(n > splat(2.0), skew * square_root(n * less(1)) / less(2), skew));
    }
    const auto kurtosis = state.plane[HigherMoments::kFourths] / squares / variance;
    const auto normal = splat(settings.pearson ? 3.0 : 0.0);
    const auto biased = settings.pearson ? kurtosis : kurtosis - splat(3.0);
    if (!settings.unbiased) return canonical(biased);
    const auto excess =
        (less(-1) * kurtosis - splat(3.0) * less(1)) * less(1) / (less(2) * less(3));
    return canonical(choose(n > splat(3.0), excess + normal, biased));
  }
};

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
