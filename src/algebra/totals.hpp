#pragma once

// The states of sums in floating point, and their finishes. A state that is the first part of a
// larger one is read in place, which is why the accessors take any `Vector`.

#include "algebra/math.hpp"

TENFOLD_BEFORE_LANES();
namespace tenfold::TENFOLD_LANES {

/// For inputs of up to 32 bits: their bound, 2^-36, allows a chain of 2^17 additions.
struct Total {
  using Lane = double;
  using Vector = Planes<double, 1>;
  static TENFOLD_INLINE Vector identity() { return {splat(0.0)}; }
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    return {a.plane[0] + b.plane[0]};
  }
  static TENFOLD_INLINE Vector of(Vec<double> sum) { return {sum}; }
  template <class Any>
  static TENFOLD_INLINE Vec<double> total(const Any& state) {
    return state.plane[0];
  }
};

/// A sum and the rounding errors of its merges, which therefore lose nothing that counts.
struct CompensatedTotal {
  using Lane = double;
  using Vector = Planes<double, 2>;
  /// The plane of a sum whose rounding errors are in the next.
  static constexpr std::size_t kCompensated = 0;

  static TENFOLD_INLINE Vector identity() { return {splat(0.0), splat(0.0)}; }
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    const TwoDoubles sum = two_sum(a.plane[0], b.plane[0]);
    return {sum.high, (a.plane[1] + b.plane[1]) + sum.low};
  }
  /// Adding -0 changes nothing, so the compiler drops that addition from the next merge.
  static TENFOLD_INLINE Vector of(Vec<double> sum) { return {sum, splat(-0.0)}; }
  template <class Any>
  static TENFOLD_INLINE Vec<double> total(const Any& state) {
    return corrected(state.plane[0], state.plane[1]);
  }
  /// `Scaled` rescales a state with `multiply`, and asks `is_in_range` whether it must.
  template <class Any>
  static TENFOLD_INLINE void multiply(Any& state, Vec<double> factor) {
    state.plane[0] = state.plane[0] * factor;
    state.plane[1] = state.plane[1] * factor;
  }
  template <class Any>
  static TENFOLD_INLINE Mask<double> is_in_range(const Any& state) {
    return is_finite(state.plane[0] + state.plane[1]);
  }
};

/// The same two planes, for a chain of any length whose every step is a result. The first plane is
/// always the rounded value of the whole, so it cannot fall when something that is not negative is
/// merged in. The second operand is rounded once on the way.
struct RunningTotal : CompensatedTotal {
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    const TwoDoubles sum = two_sum(a.plane[0], a.plane[1] + b.plane[0]);
    return {sum.high, zero_unless(is_finite(sum.high), sum.low)};
  }
  template <class Any>
  static TENFOLD_INLINE Vec<double> total(const Any& state) {
    return state.plane[0];
  }
};

/// The same value with a low part under half an ulp. Beside a sum that is not finite, that is 0.
TENFOLD_INLINE TwoDoubles tidied(const TwoDoubles& sum) {
  const TwoDoubles tidy = two_sum(sum.high, sum.low);
  return {choose(is_finite(tidy.high), tidy.high, sum.high),
          zero_unless(is_finite(tidy.high), tidy.low)};
}

/// Moves a sum's rounding errors back into it after each merge. Otherwise they would grow with the
/// number of merges, and in the end be rounded themselves.
template <class State>
struct Tidied : State {
  using Vector = typename State::Vector;

  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    Vector merged = State::merge(a, b);
    if constexpr (requires { State::kCompensated; }) {
      auto* sum = &merged.plane[State::kCompensated];
      const TwoDoubles tidy = tidied({sum[0], sum[1]});
      sum[0] = tidy.high;
      sum[1] = tidy.low;
    }
    return merged;
  }
};

template <class T>
using TotalFor = std::conditional_t<sizeof(T) == 8, CompensatedTotal, Total>;

/// A total of terms, and then one of their weights.
template <class Terms, class Weights = Terms>
struct WeightedTotal : Terms {
  static constexpr std::size_t kWeights = Terms::Vector::kPlanes;
  using Vector = Planes<double, kWeights + Weights::Vector::kPlanes>;

  static TENFOLD_INLINE Vector identity() { return joined(Terms::identity(), Weights::identity()); }
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    return joined(Terms::merge(part_of<Terms>(a), part_of<Terms>(b)),
                  Weights::merge(part_of<Weights, kWeights>(a), part_of<Weights, kWeights>(b)));
  }
  static TENFOLD_INLINE Vector of(Vec<double> terms, Vec<double> weights) {
    return joined(Terms::of(terms), Weights::of(weights));
  }
  template <class Any>
  static TENFOLD_INLINE Vec<double> weight(const Any& state) {
    return Weights::total(part_of<Weights, kWeights>(state));
  }
  static TENFOLD_INLINE Mask<double> is_empty(const Vector& state) {
    return weight(state) == splat(0.0);
  }
};

/// A total, and the number of its terms.
template <class Terms>
struct CountedTotal : WeightedTotal<Terms, Total> {
  template <class Any>
  static TENFOLD_INLINE Vec<double> count(const Any& state) {
    return CountedTotal::weight(state);
  }
};

/// Applies `settings.finisher` to the total of `count` elements that were scaled by 2^-exponent.
TENFOLD_INLINE Vec<double> finish_real(Vec<double> total, Vec<double> count, Vec<double> exponent,
                                       const Settings& settings) {
  bool of_squares = settings.squares;
  switch (settings.finisher) {
    case Finisher::logarithm:
      return canonical(scaled_log(total, exponent));
    case Finisher::divide_by_count:
      total = total / count;
      break;
    case Finisher::square_root:
      total = square_root(total);
      of_squares = false;
      break;
    // The other finishers belong to other states.
    default:
      break;
  }
  if (in_all_lanes<double>(exponent == splat(0.0))) [[likely]]
    return canonical(total);
  const auto factor = power_of_two(exponent);
  if (of_squares) total = total * factor;
  // A result within its error bound of the largest double may be one that fits.
  const auto may_fit = is_finite(total * splat(1 - 0x1p-50) * factor);
  const auto largest = splat(0x1.fffffffffffffp1023);
  const auto result = total * factor;
  return canonical(choose(may_fit, clamp_keeping_nan(result, negated(largest), largest), result));
}

template <class State>
TENFOLD_INLINE Vec<double> finish_total(const typename State::Vector& state,
                                        const Settings& settings) {
  return finish_real(State::total(state), count_of<State>(state, settings),
                     exponent_of<State>(state, settings), settings);
}

template <class State>
TENFOLD_INLINE Vec<double> finish_weighted_mean(const typename State::Vector& state,
                                                const Settings& /*settings*/) {
  return canonical(State::total(state) / State::weight(state));
}

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
