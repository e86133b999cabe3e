// Sums that pass over some elements, and count the rest.

#include "cpu/kernels/sums.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// It passes over each element beside which lies a NaN. With no mask, that is the element itself.
/// Float32 terms are widened, and float64 ones added 8 at a time, as in a plain sum.
template <class T, bool kSquares, bool kScaled = false>
struct CountedSum : PairedReader {
  using State = CountedTotal<TotalFor<T>>;
  using Element = T;
  static constexpr std::size_t kLanes = kLanesOf<T>;
  static constexpr std::size_t kParts = kLanes / kLanesOf<double>;
  static constexpr std::size_t kMaxSteps = sizeof(T) == 8 ? 8 : kLongestRun;
  static constexpr std::size_t kShortRowSteps = 4;
  static constexpr bool kRounds = true;
  struct Filtered {
    Vec<T> terms;
    Mask<T> skipped;
  };
  struct Run {
    Vec<double> sums[kParts];
    Vec<Signed<T>> skipped;
    std::size_t steps;
  };

  explicit CountedSum(const Constants& constants) : scale(scale_of(constants)) {}

  [[nodiscard]] HWY_INLINE Filtered read(const std::byte* from, const std::byte* beside) const {
    const Vec<T> x = load<T>(from);
    const auto skipped = is_nan(load<T>(beside));
    if constexpr (kScaled) return {x * scale, skipped};
    return {x, skipped};
  }
  [[nodiscard]] HWY_INLINE Filtered without_first(const Filtered& x, std::size_t lanes) const {
    return {x.terms, hn::Or(x.skipped, first_lanes<T>(lanes))};
  }
  [[nodiscard]] HWY_INLINE Run start() const {
    Run run = {{}, splat(Signed<T>{0}), 0};
    for (auto& sum : run.sums) sum = splat(0.0);
    return run;
  }
  HWY_INLINE void absorb(Run& run, const Filtered& x, std::size_t step) const {
    Vec<double> terms[kParts];
    widen_all<double>(hn::IfThenZeroElse(x.skipped, x.terms), terms);
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kParts; ++p)
      run.sums[p] = kSquares ? mul_add(terms[p], terms[p], run.sums[p]) : run.sums[p] + terms[p];
    run.skipped = hn::Sub(run.skipped, as<Signed<T>>(hn::VecFromMask(Tag<T>(), x.skipped)));
    run.steps = step + 1;
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/,
                        typename State::Vector* parts) const {
    Vec<double> counts[kParts];
    widen_all<double>(
        small_to_float<T>(hn::Sub(splat(static_cast<Signed<T>>(run.steps)), run.skipped)), counts);
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kParts; ++p) parts[p] = State::of(run.sums[p], counts[p]);
  }

  Vec<double> scale;
};

template <class T, bool kSquares>
Kernels kernels_for_map(DType input, const Request& request) {
  using State = CountedTotal<TotalFor<T>>;
  Kernels kernels = kernels_of<CountedSum<T, kSquares>>(input, request);
  add_results_of_total<State>(kernels, request);
  kernels.any_too_few = &any_too_few<State>;
  follow_filter(kernels, request);
  if constexpr (sizeof(T) == 8)
    rescale_when_out_of_range<CountedSum<T, kSquares, true>>(kernels, request);
  return kernels;
}

}  // namespace

Kernels counted_sum_kernels(const Request& request) {
  // Only the squares of float64 come here. Its plain sums are exact ones.
  if (!fits_float32(request.input)) return kernels_for_map<double, true>(DType::float64, request);
  return request.row->map == Map::square ? kernels_for_map<float, true>(DType::float32, request)
                                         : kernels_for_map<float, false>(DType::float32, request);
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
