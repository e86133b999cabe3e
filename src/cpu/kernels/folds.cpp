// Reads a row of the op table, and picks the fold that serves it.

#include "cpu/loops/folds.hpp"

#include "algebra/higher_moments.hpp"
#include "cpu/kernels/families.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

template <template <class> class Fold>
FoldLoops of_reals_or_integers(const FoldRequest& request, bool as_reals) {
  return as_reals ? FoldRunner<Fold<double>>::loops(request)
                  : FoldRunner<Fold<std::int64_t>>::loops(request);
}

template <template <class> class Fold>
FoldLoops comparing_loops(const FoldRequest& request, bool as_floats) {
  FoldLoops loops = of_reals_or_integers<Fold>(request, as_floats);
  loops.constants.order_flip = order_flip_for(seeks_least(*request.row), loops.element);
  return loops;
}

FoldLoops extreme_loops(const FoldRequest& request) {
  if (!fits_float32(request.input))
    return comparing_loops<ExtremeFold>(request, is_float(request.output));
  FoldLoops loops = FoldRunner<ExtremeFold<float>>::loops(request);
  loops.constants.order_flip = order_flip_for(seeks_least(*request.row), DType::float64);
  return loops;
}

FoldLoops moment_loops(const FoldRequest& request) {
  if (is_wide_integer(request.input)) {
    FoldLoops loops = request.ticks != Ticks::none
                          ? FoldRunner<TickSpreadFold>::loops(request, true)
                          : FoldRunner<WideMomentFold>::loops(request, true);
    loops.constants.order_flip = request.input == DType::int64 ? Word{1} << 63U : 0;
    return loops;
  }
  if (request.is_rough()) return FoldRunner<MomentFold<float>>::loops(request, true);
  return loops_in_range<MomentFold<double>, MomentFold<double, true>>(
      request, request.input == DType::float64, true);
}

}  // namespace

FoldLoops fold_loops(const FoldRequest& request) {
  if (request.decays) return decay_loops(request);
  switch (request.row->accumulator) {
    case AccumulatorKind::sum:
      if (request.is_exact()) return exact_fold_loops(request);
      if (request.row->result != ResultRule::count) return total_fold_loops(request);
      [[fallthrough]];
    case AccumulatorKind::all:
    case AccumulatorKind::any:
      return of_reals_or_integers<TallyFold>(request, is_float(request.input));
    case AccumulatorKind::product:
      return is_float(request.output) ? FoldRunner<ProductFold>::loops(request)
                                      : FoldRunner<CheckedFold<CheckedProduct>>::loops(request);
    case AccumulatorKind::minimum:
    case AccumulatorKind::maximum:
      return extreme_loops(request);
    case AccumulatorKind::exp_sum:
      return request.is_rough() && request.output != DType::float64
                 ? FoldRunner<ExpFold<float>>::loops(request, true)
                 : FoldRunner<ExpFold<double>>::loops(request, true);
    case AccumulatorKind::moments:
      return moment_loops(request);
    case AccumulatorKind::higher_moments:
      if (is_wide_integer(request.input))
        return FoldRunner<ShapeFold<std::int64_t>>::loops(request, true);
      return loops_in_range<ShapeFold<double>, ShapeFold<double, true>>(
          request, request.input == DType::float64, true);
    case AccumulatorKind::co_moments:
      return co_moment_loops(request);
    case AccumulatorKind::first:
    case AccumulatorKind::last:
      return of_reals_or_integers<EndFold>(request, is_float(request.output));
    case AccumulatorKind::arg_minimum:
    case AccumulatorKind::arg_maximum:
    // An order statistic uses the selection loops instead.
    case AccumulatorKind::selection:
      break;
  }
  return comparing_loops<WinnerFold>(request, is_float(request.input));
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
