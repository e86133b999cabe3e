// The folds of the statistics that accumulate a sum.

#include "algebra/pair_folds.hpp"
#include "cpu/kernels/families.hpp"
#include "cpu/loops/folds.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

FoldLoops total_fold_loops(const FoldRequest& request) {
  using Precise = TotalFold<RunningTotal, double>;
  const OpRow& row = *request.row;
  if (row.second == SecondOperand::partner && !is_float(request.output))
    return FoldRunner<CheckedPairFold>::loops(request);
  if (operands_of(row) == 2)
    return loops_in_range<PairFold<false>, PairFold<true>>(request, true, true);
  if (request.ticks != Ticks::none) return FoldRunner<TickFold>::loops(request);
  if (!is_float(request.output)) {
    if (request.scales) return FoldRunner<CheckedFold<CheckedTotal>>::loops(request);
    FoldLoops loops = FoldRunner<WrappingFold>::loops(request);
    // No uint64 is negative, though the loops read it as signed.
    if (request.input == DType::uint64) loops.constants.map = Map::identity;
    return loops;
  }
  if (request.is_rough()) return FoldRunner<TotalFold<Total, float>>::loops(request);
  const bool is_wide = request.input == DType::float64;
  if (row.finisher == Finisher::divide_by_count) {
    if (request.longest_chain > kLongestUntidyChain)
      return FoldRunner<SlidingMeanFold<Tidied<CompensatedTotal>, true>>::loops(request);
    return loops_in_range<SlidingMeanFold<CompensatedTotal, false>,
                          SlidingMeanFold<CompensatedTotal, true>>(request, is_wide, false);
  }
  return row.map == Map::square
             ? loops_in_range<Precise, TotalFold<RunningTotal, double, 2>>(request, is_wide, false)
             : loops_in_range<Precise, TotalFold<RunningTotal, double, 1>>(request, is_wide, false);
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
