// What becomes of a plain sum that is not itself the result.

#include "cpu/kernels/families.hpp"
#include "cpu/kernels/finishers.hpp"
#include "cpu/kernels/totals.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

struct SetSize {
  explicit SetSize(const Constants& constants)
      : count(splat(static_cast<double>(constants.set_size))) {}

  template <class Vector>
  HWY_INLINE Vec<double> operator()(const Vector& /*state*/) const {
    return count;
  }

  Vec<double> count;
};

template <class State>
struct InverseRootMeanSquare : NormScaling {
  explicit InverseRootMeanSquare(const Constants& constants)
      : NormScaling(constants), share(splat(1 / static_cast<double>(constants.set_size))) {}

  HWY_INLINE Vec<double> operator()(const typename State::Vector& state) const {
    return inverse_root(State::total(state) * share);
  }

  Vec<double> share;
};

template <class State>
struct InverseNorm : NormScaling {
  explicit InverseNorm(const Constants& constants) : NormScaling(constants) {}

  HWY_INLINE Vec<double> operator()(const typename State::Vector& state) const {
    return inverse_norm(State::total(state));
  }
};

template <class State>
constexpr FurtherResult kRestOfPartial[] = {{DType::float64, kFinishWith<State, PassExponent>},
                                            {DType::float64, kFinishWith<State, SetSize>}};

constexpr FurtherResult kElementScale[] = {
    {DType::float64, kFinishWith<CompensatedTotal, ElementScale>}};

template <class State>
void set_finish(Kernels& kernels, const Request& request) {
  if (request.partial) {
    kernels.finish = kFinishWith<State, RawTotal<State>>;
    kernels.further = kRestOfPartial<State>;
    return;
  }
  kernels.finish = request.row->finisher == Finisher::square_root
                       ? kFinishWith<State, InverseNorm<State>>
                       : kFinishWith<State, InverseRootMeanSquare<State>>;
  if (std::is_same_v<State, CompensatedTotal>) kernels.further = kElementScale;
}

}  // namespace

Kernels inner_sum_kernels(const Request& request) {
  Kernels kernels = float_sum_kernels(request);
  (kernels.input == DType::float64 ? set_finish<CompensatedTotal> : set_finish<Total>)(kernels,
                                                                                       request);
  return kernels;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
