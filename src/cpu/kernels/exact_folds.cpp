// The folds of the sums and means that are rounded once.

#include "cpu/kernels/families.hpp"
#include "cpu/loops/folds.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

template <class Fold>
void certify_states(States from, std::size_t count, const FoldConstants& given, States to) {
  using Before = Counted<typename Fold::State>;
  using After = Counted<CertifiedTotal>;
  const FoldSettings settings = given;
  for (std::size_t i = 0; i < count; i += kLanesOf<double>) {
    const auto split = load_states<Before>(from, i);
    const auto total = Fold::certified(part_of<typename Fold::State>(split), settings);
    store_states<After>(After::of(total, Before::count(split)), to, i);
  }
}

template <class Fold>
FoldLoops split_loops(const FoldRequest& request) {
  // The baseline cannot round to a whole number without raising the flag.
  if constexpr (!kHasFusedMultiplyAdd) {
    return FoldRunner<CertifiedFold<double>>::loops(request);
  } else {
    FoldLoops loops = FoldRunner<Fold>::loops(request);
    loops.to_scaled = &certify_states<Fold>;
    return loops;
  }
}

}  // namespace

/// The fast fold reads any integer as a float64. A conversion that rounds raises the flag too.
FoldLoops exact_fold_loops(const FoldRequest& request) {
  const bool takes_care = request.scales || !kHasFusedMultiplyAdd;
  if (takes_care && is_wide_integer(request.input))
    return FoldRunner<CertifiedFold<std::int64_t>>::loops(request);
  if (takes_care) return FoldRunner<CertifiedFold<double>>::loops(request);
  return fits_float32(request.input) && !request.is_spread
             ? split_loops<SplitFold<float>>(request)
             : split_loops<SplitFold<double>>(request);
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
