// `all` and `any`: a search for one witness, a zero or a non-zero.

#include "algebra/extremes.hpp"
#include "cpu/kernels/assembly.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

template <class T>
bool all_settled(States states, std::size_t count) {
  return !any_state<Witnessed<T>>(
      states, count, [](const auto& state) HWY_ATTR { return Witnessed<T>::is_open(state); });
}

template <class T, bool kSeeksZero>
struct WitnessSearch : ReaderDefaults {
  using State = Witnessed<T>;
  using Element = T;
  using Run = Vec<T>;
  static constexpr std::size_t kLanes = kLanesOf<T>;
  /// Short, since a row is only left between runs.
  static constexpr std::size_t kMaxSteps = 8;
  static constexpr bool kSettles = true;

  explicit WitnessSearch(const Constants& constants)
      : value_bits(splat_bits<T>(constants.value_bits)) {}

  [[nodiscard]] HWY_INLINE Run read(const std::byte* from) const {
    const Run x = hn::And(load<T>(from), value_bits);
    return kSeeksZero ? hn::VecFromMask(Tag<T>(), hn::Eq(x, start())) : x;
  }
  [[nodiscard]] HWY_INLINE Run start() const { return splat(T{0}); }
  HWY_INLINE void absorb(Run& run, Run x, std::size_t /*step*/) const { run = hn::Or(run, x); }
  HWY_INLINE void close(Run run, const Positions& /*at*/, typename State::Vector* parts) const {
    parts[0] = {run};
  }
  static HWY_INLINE bool settled(const typename State::Vector& row) {
    return !in_all_lanes<T>(State::is_open(row));
  }

  Run value_bits;
};

template <class T, bool kSeeksZero>
Kernels truth_kernels_for(const Request& request) {
  using Reader = WitnessSearch<T, kSeeksZero>;
  Kernels kernels = kernels_of<Reader>(request.input, request);
  finish_with<sizeof(T) == 1, Stored<Witnessed<T>, finish_truth<T, kSeeksZero>>, Reader>(
      kernels, sizeof(T) == 1 ? DType::boolean : unsigned_dtype(sizeof(T)));
  kernels.settled = &all_settled<T>;
  // Without its sign, -0 is zero, and NaN is not.
  if (is_float(request.input)) kernels.constants.value_bits = std::numeric_limits<Signed<T>>::max();
  return kernels;
}

}  // namespace

Kernels truth_kernels(const Request& request) {
  return visit_dtype(request.input, [&]<class T>() {
    return seeks_least(*request.row) ? truth_kernels_for<Unsigned<T>, true>(request)
                                     : truth_kernels_for<Unsigned<T>, false>(request);
  });
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
