// The folds whose weights fade.

#include "algebra/decays.hpp"

#include "cpu/kernels/families.hpp"
#include "cpu/loops/folds.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

template <std::size_t kSpreads>
inline constexpr bool kIsCommon<DecayedMomentFold<kSpreads>> = HWY_NATIVE_FMA && kSpreads < 2;

namespace {

/// The total of a stretch of elements that are scaled by this cannot overflow.
constexpr double kSafeScale = 0x1p-12;
static_assert(tuning::kStretch * kSafeScale < 1);

FoldLoops rooted_loops(const FoldRequest& request) {
  FoldLoops loops = FoldRunner<DecayedMomentFold<2, true>>::loops(request);
  const DType operands[] = {request.first, request.second.value_or(DType::float64)};
  DType* elements[] = {&loops.element, &loops.second_element};
  for (std::size_t k = 0; k < 2; ++k) {
    if (!is_wide_integer(operands[k])) continue;
    *elements[k] = operands[k];
    loops.constants.held[k] = held_as(operands[k]);
  }
  return loops;
}

}  // namespace

FoldLoops decay_loops(const FoldRequest& request) {
  const OpRow& row = *request.row;
  FoldLoops loops = row.finisher == Finisher::identity ? FoldRunner<DecayedSumFold>::loops(request)
                    : request.scales                   ? rooted_loops(request)
                    : request.second ? FoldRunner<DecayedMomentFold<2>>::loops(request)
                    : row.accumulator == AccumulatorKind::sum
                        ? FoldRunner<DecayedMomentFold<0>>::loops(request)
                        : FoldRunner<DecayedMomentFold<1>>::loops(request);
  loops.may_leave_range = !request.scales;
  loops.may_underflow = row.accumulator == AccumulatorKind::sum;
  loops.flags_wide_integers = !loops.may_underflow;
  loops.constants.split_scale = request.scales ? kSafeScale : 1;
  loops.constants.split_unit = 1 / loops.constants.split_scale;
  return loops;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
