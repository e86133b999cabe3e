#pragma once

// The count, the mean and the sum of squared deviations of floats, and the finishes of moments.

#include "algebra/math.hpp"

TENFOLD_BEFORE_LANES();
// NOLINTNEXTLINE(modernize-concat-nested-namespaces): the macro may name two.
namespace tenfold::TENFOLD_LANES {

/// What a finish reads of any kind of moments.
struct Summary {
  Vec<double> count;
  /// The mean is their sum.
  Vec<double> mean[3];
  /// Of the deviations. A reader that is asked for the mean of a set with elements that are not
  /// finite leaves the sum of those here, since that is their mean.
  Vec<double> squares;
};

/// States merge by Chan's formula, with the mean held as two doubles. With `kPrecise`, which is for
/// float64, a fifth plane has the rounding errors of the squares.
template <bool kPrecise>
struct Moments {
  using Lane = double;
  using Vector = Planes<double, kPrecise ? 5 : 4>;
  enum Plane : std::uint8_t { kCount, kMean, kMeanLow, kSquares, kErrors };
  static constexpr std::size_t kCompensated = kSquares;

  static TENFOLD_INLINE Vector of(Vec<double> count, Vec<double> mean, Vec<double> mean_low,
                                  Vec<double> squares) {
    Vector state = {{count, mean, mean_low, squares}};
    if constexpr (kPrecise) state.plane[kErrors] = splat(-0.0);
    return state;
  }
  static TENFOLD_INLINE Vector identity() {
    return of(splat(0.0), splat(0.0), splat(0.0), splat(0.0));
  }

  /// From the first mean to the second.
  template <class Any>
  static TENFOLD_INLINE Vec<double> gap(const Any& a, const Any& b) {
    return (b.plane[kMean] - a.plane[kMean]) + (b.plane[kMeanLow] - a.plane[kMeanLow]);
  }

  /// The mean moves from that of the larger part, so that an error in the step is small beside it.
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    const auto all = count(a) + count(b);
    const auto share = splat(1.0) / greater(all, splat(1.0));
    const auto gap = Moments::gap(a, b);
    const auto from_b = count(b) > count(a);
    const auto start = choose(from_b, b.plane[kMean], a.plane[kMean]);
    const auto step = mul_add(gap, choose(from_b, negated(count(a)), count(b)) * share,
                              choose(from_b, b.plane[kMeanLow], a.plane[kMeanLow]));
    const auto mean = start + step;
    // The weight comes first: beside an empty part it is 0, and the gap may be huge.
    const auto added = mul_add(gap * (count(a) * count(b) * share), gap, b.plane[kSquares]);
    Vector state = of(all, mean, step - (mean - start), a.plane[kSquares] + added);
    if constexpr (kPrecise) {
      state.plane[kErrors] =
          a.plane[kErrors] + b.plane[kErrors] + two_sum(a.plane[kSquares], added).low;
    }
    return state;
  }

  template <class Any>
  static TENFOLD_INLINE Vec<double> count(const Any& state) {
    return state.plane[kCount];
  }
  template <class Any>
  static TENFOLD_INLINE Summary summary(const Any& state) {
    auto squares = state.plane[kSquares];
    if constexpr (kPrecise) squares = corrected(squares, state.plane[kErrors]);
    return {count(state), {state.plane[kMean], state.plane[kMeanLow], splat(-0.0)}, squares};
  }

  /// `Scaled` rescales a state with `multiply`, and asks `is_in_range` whether it must.
  static TENFOLD_INLINE void multiply(Vector& state, Vec<double> factor) {
    TENFOLD_UNROLL
    for (std::size_t p = kMean; p < Vector::kPlanes; ++p)
      state.plane[p] = (p < kSquares ? state.plane[p] : state.plane[p] * factor) * factor;
  }
  static TENFOLD_INLINE Mask<double> is_in_range(const Vector& state) {
    return is_finite(summary(state).squares);
  }
};

/// The state that keeps the bound for float32 or float64 elements.
template <class Element>
using MomentsOf = Moments<sizeof(Element) == 8>;

template <class State>
TENFOLD_INLINE Vec<double> finish_mean(const typename State::Vector& state,
                                       const Settings& settings) {
  const Summary summary = State::summary(state);
  const auto mean = (summary.mean[0] + (summary.mean[1] + summary.mean[2])) *
                    power_of_two(exponent_of<State>(state, settings));
  return canonical(choose(summary.count == splat(0.0), splat(kNaN<double>),
                          choose(is_finite(summary.squares), mean, summary.squares)));
}

/// As in NumPy, a set with no degree of freedom is divided by 0, but gives NaN in an op that passes
/// over NaN.
TENFOLD_INLINE Vec<double> over_freedom(Vec<double> squares, Vec<double> count,
                                        const Settings& settings) {
  const auto freedom = count - splat(settings.correction);
  return squares /
         choose(freedom > splat(0.0), freedom, splat(settings.skips_nan ? kNaN<double> : 0));
}

/// With `kRoot`, the standard deviation.
template <class State, bool kRoot>
TENFOLD_INLINE Vec<double> finish_variance(const typename State::Vector& state,
                                           const Settings& settings) {
  const Summary summary = State::summary(state);
  const auto zero = splat(0.0);
  const auto variance = over_freedom(summary.squares, summary.count, settings);
  const auto factor = power_of_two(exponent_of<State>(state, settings));
  const auto value = (kRoot ? square_root(variance) : variance * factor) * factor;
  return canonical(
      choose(both(is_finite(summary.squares), summary.count > zero), value, splat(kNaN<double>)));
}

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
