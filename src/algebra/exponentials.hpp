#pragma once

// The state of `logsumexp`. Each element x has the term e^(x - c), where the shift c is the maximum
// m rounded toward zero to a multiple of 64. Unlike m itself, such a shift subtracts exactly from
// every element that counts, and it changes so seldom that sorted data is not rescaled, and
// rounded, at every merge.
//
// The largest term is held apart from the sum of the rest, whose digits it would hide. The result
// is then m + ln(1 + rest / largest), which is accurate even when it is near 0.

#include "algebra/math.hpp"

TENFOLD_BEFORE_LANES();
namespace tenfold::TENFOLD_LANES {

/// It is finite even for an infinite maximum.
template <class V>
TENFOLD_INLINE V shift_of(V maximum) {
  using T = LaneOf<V>;
  const V largest = splat(std::numeric_limits<T>::max());
  const V finite = clamp_keeping_nan(maximum, negated(largest), largest);
  return truncated(finite * splat<T>(1. / 64)) * splat<T>(64);
}

/// e^x, times a constant that keeps a term normal even where e^x is below the subnormals. A smaller
/// term is 0. Only +inf meets the ceiling.
template <class V>
TENFOLD_INLINE V term_of(V x) {
  using T = LaneOf<V>;
  constexpr int kBias = sizeof(T) == 4 ? 30 : 100;
  return biased_exp<kBias>(clamp_keeping_nan(x, splat(kExpFloor<T, kBias>), splat<T>(64)));
}

/// A NaN element shows in the rest; the maximum may miss it. With `kPrecise`, which is for float64,
/// a fifth plane has the rounding errors of the rest.
template <bool kPrecise>
struct ExpSum {
  using Lane = double;
  using Vector = Planes<double, kPrecise ? 5 : 4>;
  enum Plane : std::uint8_t { kMaximum, kShift, kLargest, kRest, kErrors };
  static constexpr std::size_t kCompensated = kRest;

  static TENFOLD_INLINE Vector of(Vec<double> maximum, Vec<double> shift, Vec<double> largest,
                                  Vec<double> rest) {
    Vector state = {{maximum, shift, largest, rest}};
    if constexpr (kPrecise) state.plane[kErrors] = splat(0.0);
    return state;
  }
  static TENFOLD_INLINE Vector identity() {
    return of(splat(-kInfinity<double>), splat(-0x1.fffffffffffffp1023), splat(0.0), splat(0.0));
  }

  static TENFOLD_INLINE Vector merge(Vector a, Vector b) {
    if (!in_all_lanes<double>(a.plane[kShift] == b.plane[kShift])) [[unlikely]] {
      // e^0 is exactly 1, so a lane's bits do not depend on its neighbours.
      const auto factor = exp_of_negative(negated(magnitude(a.plane[kShift] - b.plane[kShift])));
      const auto a_is_lower = a.plane[kShift] < b.plane[kShift];
      TENFOLD_UNROLL
      for (std::size_t p = kLargest; p < Vector::kPlanes; ++p) {
        a.plane[p] = choose(a_is_lower, a.plane[p] * factor, a.plane[p]);
        b.plane[p] = choose(a_is_lower, b.plane[p], b.plane[p] * factor);
      }
      a.plane[kShift] = greater(a.plane[kShift], b.plane[kShift]);
    }
    const auto second = lesser(a.plane[kLargest], b.plane[kLargest]);
    a.plane[kLargest] = greater(a.plane[kLargest], b.plane[kLargest]);
    a.plane[kMaximum] = greater(a.plane[kMaximum], b.plane[kMaximum]);
    if constexpr (kPrecise) {
      const TwoDoubles added = two_sum(b.plane[kRest], second);
      const TwoDoubles rest = two_sum(a.plane[kRest], added.high);
      a.plane[kRest] = rest.high;
      a.plane[kErrors] = (a.plane[kErrors] + b.plane[kErrors]) + (rest.low + added.low);
    } else {
      a.plane[kRest] = a.plane[kRest] + (b.plane[kRest] + second);
    }
    return a;
  }

  static TENFOLD_INLINE Vec<double> rest(const Vector& state) {
    if constexpr (kPrecise) return state.plane[kRest] + state.plane[kErrors];
    return state.plane[kRest];
  }
  /// The sum of e^(x - m) over all but one greatest element. The 0 / 0 of an empty set becomes 0.
  static TENFOLD_INLINE Vec<double> ratio(const Vector& state, const Settings& /*settings*/) {
    return rest(state) / greater(state.plane[kLargest], splat(0x1p-1022));
  }
  /// The inverse of `ratio`.
  static TENFOLD_INLINE Vector from_ratio(Vec<double> maximum, Vec<double> ratio) {
    maximum = greater_number(maximum, splat(-kInfinity<double>));
    const auto shift = shift_of(maximum);
    const auto largest = term_of(maximum - shift);
    return of(maximum, shift, largest, ratio * largest);
  }
};

/// It is exactly m when nothing else counts, and never below it.
template <bool kPrecise>
TENFOLD_INLINE Vec<double> finish_logsumexp(const typename ExpSum<kPrecise>::Vector& state,
                                            const Settings& settings) {
  using State = ExpSum<kPrecise>;
  const auto maximum = state.plane[State::kMaximum];
  Vec<double> value;
  if constexpr (kPrecise) {
    const TwoDoubles log = split_log_one_plus(State::ratio(state, settings));
    const TwoDoubles head = two_sum(maximum, log.high);
    value = head.high + (head.low + log.low);
  } else {
    value = maximum + rough_log_one_plus(State::rest(state), state.plane[State::kLargest]);
  }
  return choose(is_nan(state.plane[State::kRest]), splat(kNaN<double>),
                choose(is_finite(maximum), value, maximum));
}

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
