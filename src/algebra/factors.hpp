#pragma once

// The finishes for normalisations: what an epilogue needs to know of each set.

#include <algorithm>

#include "algebra/exponentials.hpp"
#include "algebra/moments.hpp"

TENFOLD_BEFORE_LANES();
namespace tenfold::TENFOLD_LANES {

/// How a norm allows for a state whose elements were scaled. Those that were scaled up are scaled
/// back if epsilon, which might then overflow, outweighs their squares anyway. Those that were
/// scaled down are now scaled only so far that their differences fit, or small ones would vanish.
struct NormScaling {
  TENFOLD_INLINE explicit NormScaling(const Settings& settings) {
    // Without a branch, all this is lifted out of the loop over the states.
    const int undone = static_cast<int>(settings.epsilon >= 0x1p-900);
    const int kept = settings.exponent - undone * std::min(settings.exponent, 0);
    const int applied = std::min(kept, 64);
    elements = power(-applied);
    to_elements = power(settings.exponent - applied);
    to_roots = power(settings.exponent - kept);
    epsilon = splat(settings.epsilon) * power(-kept);
    squared_epsilon = epsilon * power(-kept);
    numerator = power(applied - kept);
  }
  static TENFOLD_INLINE Vec<double> power(int exponent) {
    return power_of_two(splat<double>(exponent));
  }

  /// The factor that the formula of a float64 norm applies to each element first.
  Vec<double> elements;
  /// From the state's scale to that of those elements, and to that in which roots are taken.
  Vec<double> to_elements;
  Vec<double> to_roots;
  /// Scaled as a root is, and as a square is.
  Vec<double> epsilon;
  Vec<double> squared_epsilon;
  Vec<double> numerator;
};

template <class State>
TENFOLD_INLINE Vec<double> finish_element_scale(const typename State::Vector& /*state*/,
                                                const Settings& settings) {
  return NormScaling(settings).elements;
}

/// 1 / sqrt(squares / count + epsilon)
TENFOLD_INLINE Vec<double> inverse_root(Vec<double> squares, Vec<double> count,
                                        const Settings& settings) {
  const NormScaling scaling(settings);
  const auto mean_square = squares * (splat(1.0) / count) * scaling.to_roots * scaling.to_roots;
  return scaling.numerator / square_root(mean_square + scaling.squared_epsilon);
}

template <class State>
TENFOLD_INLINE Vec<double> finish_inverse_rms(const typename State::Vector& state,
                                              const Settings& settings) {
  return inverse_root(State::total(state), count_of<State>(state, settings), settings);
}

/// 1 / max(sqrt(squares), epsilon)
template <class State>
TENFOLD_INLINE Vec<double> finish_inverse_norm(const typename State::Vector& state,
                                               const Settings& settings) {
  const NormScaling scaling(settings);
  return scaling.numerator /
         greater_number(scaling.epsilon, square_root(State::total(state)) * scaling.to_roots);
}

/// Unless `kMasked`, every set has the same count, and one division serves them all.
template <class State, bool kMasked>
TENFOLD_INLINE Vec<double> finish_inverse_deviation(const typename State::Vector& state,
                                                    const Settings& settings) {
  const Summary summary = State::summary(state);
  const auto count = kMasked ? summary.count : splat(static_cast<double>(settings.set_size));
  return choose(is_finite(summary.squares), inverse_root(summary.squares, count, settings),
                splat(kNaN<double>));
}

/// The mean's high part, its low part, or their sum.
template <class State, bool kHigh, bool kLow>
TENFOLD_INLINE Vec<double> finish_centre(const typename State::Vector& state,
                                         const Settings& settings) {
  const Summary summary = State::summary(state);
  return (kHigh && kLow ? summary.mean[0] + summary.mean[1] : summary.mean[kHigh ? 0 : 1]) *
         NormScaling(settings).to_elements;
}

/// The sum of e^(x - maximum), or its logarithm. It is NaN unless the maximum is finite.
template <bool kPrecise, bool kLogarithm>
TENFOLD_INLINE Vec<double> finish_denominator(const typename ExpSum<kPrecise>::Vector& state,
                                              const Settings& settings) {
  using State = ExpSum<kPrecise>;
  Vec<double> value;
  if constexpr (!kLogarithm) {
    value = splat(1.0) + State::ratio(state, settings);
  } else if constexpr (kPrecise) {
    const TwoDoubles log = split_log_one_plus(State::ratio(state, settings));
    value = log.high + log.low;
  } else {
    value = rough_log_one_plus(State::rest(state), state.plane[State::kLargest]);
  }
  return choose(both(is_finite(state.plane[State::kMaximum]), is_finite(State::rest(state))), value,
                splat(kNaN<double>));
}

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
