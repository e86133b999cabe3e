#pragma once

// The results that come of moments. `State::summary(vector)` gives a state as `Summary`.

#include "cpu/kernels/finishers.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

struct Summary {
  Vec<double> count;
  /// The mean is their sum.
  Vec<double> mean[3];
  /// Of the deviations. After a second pass, a set with an element that is not finite has the sum
  /// of such elements here, which is its mean.
  Vec<double> squares;
};

enum class Moment { mean, variance, deviation };

/// `Constants::flip` is set for an op that gives NaN, not infinity, without a degree of freedom.
template <class State, Moment kMoment>
class TakeMoment {
 public:
  explicit TakeMoment(const Constants& constants)
      : scale_(power_of_two(splat<std::int64_t>(constants.exponent))),
        correction_(splat(constants.correction)),
        no_freedom_(splat(constants.flip != 0 ? std::numeric_limits<double>::quiet_NaN() : 0)) {}

  HWY_INLINE Vec<double> operator()(const typename State::Vector& state) const {
    const Summary summary = State::summary(state);
    const auto zero = splat(0.0);
    const auto nan = splat(std::numeric_limits<double>::quiet_NaN());
    Vec<double> value;
    if constexpr (kMoment == Moment::mean) {
      const auto mean = (summary.mean[0] + (summary.mean[1] + summary.mean[2])) * scale_;
      value = hn::IfThenElse(is_finite(summary.squares), mean, summary.squares);
    } else {
      const auto freedom = summary.count - correction_;
      const auto variance =
          summary.squares / hn::IfThenElse(hn::Gt(freedom, zero), freedom, no_freedom_);
      value = (kMoment == Moment::variance ? variance * scale_ : hn::Sqrt(variance)) * scale_;
      value = hn::IfThenElse(is_finite(summary.squares), value, nan);
    }
    return canonical(hn::IfThenElse(hn::Eq(summary.count, zero), nan, value));
  }

 private:
  Vec<double> scale_;
  Vec<double> correction_;
  Vec<double> no_freedom_;
};

/// One field of the summary, for a partial state: the parts of the mean, the squares, the count.
template <class State, std::size_t kField>
struct TakeField {
  explicit TakeField(const Constants& /*constants*/) {}

  HWY_INLINE Vec<double> operator()(const typename State::Vector& state) const {
    const Summary summary = State::summary(state);
    if constexpr (kField < 3) return summary.mean[kField];
    return kField == 3 ? summary.squares : summary.count;
  }
};

template <class State>
bool any_without_freedom(States states, std::size_t count, const Constants& constants) {
  const auto least = splat(std::max(constants.correction, 0.0));
  return any_state<State>(states, count, [&](const auto& state) HWY_ATTR {
    return hn::Le(State::count(state), least);
  });
}

template <class State>
inline constexpr FurtherResult kVariance[] = {
    {DType::float64, kFinishWith<State, TakeMoment<State, Moment::variance>>}};

template <class State>
inline constexpr FurtherResult kRestOfMoments[] = {
    {DType::float64, kFinishWith<State, TakeField<State, 1>>},
    {DType::float64, kFinishWith<State, TakeField<State, 2>>},
    {DType::float64, kFinishWith<State, TakeField<State, 3>>},
    {DType::float64, kFinishWith<State, PassExponent>},
    {DType::float64, kFinishWith<State, TakeField<State, 4>>}};

template <class State>
void finish_moments(Kernels& kernels, const Request& request) {
  const OpRow& row = *request.row;
  if (request.partial) {
    kernels.finish = kFinishWith<State, TakeField<State, 0>>;
    kernels.further = kRestOfMoments<State>;
  } else if (row.form == Form::two_results) {
    kernels.finish = kFinishWith<State, TakeMoment<State, Moment::mean>>;
    kernels.further = kVariance<State>;
  } else {
    kernels.finish = row.finisher == Finisher::variance
                         ? kVariance<State>[0].finish
                         : kFinishWith<State, TakeMoment<State, Moment::deviation>>;
  }
  if (request.masked || request.skips_nan()) kernels.starved = &any_without_freedom<State>;
  if (request.masked && !request.skips_nan()) kernels.pairing = Pairing::marks;
  kernels.constants.flip = request.skips_nan() ? 1 : 0;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
