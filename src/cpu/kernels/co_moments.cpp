// The folds of two series, and those of weighted variances.

#include "algebra/co_moments.hpp"

#include "cpu/kernels/families.hpp"
#include "cpu/loops/folds.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

template <std::size_t kOperands, bool kWeighted>
FoldLoops plain_or_scaled(const FoldRequest& request) {
  return loops_in_range<CoMomentFold<kOperands, kWeighted>, ScaledCoMomentFold>(request, true,
                                                                                true);
}

}  // namespace

FoldLoops co_moment_loops(const FoldRequest& request) {
  FoldLoops loops = !request.second   ? plain_or_scaled<1, true>(request)
                    : request.weights ? plain_or_scaled<2, true>(request)
                                      : plain_or_scaled<2, false>(request);
  loops.flags_wide_integers = true;
  FoldConstants& constants = loops.constants;
  const DType operands[] = {request.first, request.second.value_or(DType::float64)};
  DType* elements[] = {&loops.element, &loops.second_element};
  for (std::size_t k = 0; k < 2; ++k) {
    if (request.scales && is_wide_integer(operands[k])) {
      *elements[k] = operands[k];
      constants.held[k] = held_as(operands[k]);
    } else if (!request.scales && fits_float32(operands[0]) && fits_float32(operands[k])) {
      *elements[k] = DType::float32;
      constants.is_narrow[k] = true;
    }
  }
  constants.is_narrow[2] = !request.second && constants.is_narrow[0] &&
                           fits_float32(request.weights.value_or(DType::float64));
  // Windows and prefixes are cut by the number of threads, so they keep the bits of the scaled
  // fold.
  constants.reads_blocks = !request.scales && !request.slides;
  return loops;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
