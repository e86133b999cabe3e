// `all` and `any`: a search for one witness, a zero or a non-zero.

#include "cpu/kernels/loops.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// Non-zero once a witness has been seen.
template <class T>
struct Witnessed {
  using Lane = T;
  using Vector = Planes<T, 1>;
  static HWY_INLINE Vector identity() { return {splat(T{0})}; }
  static HWY_INLINE Vector merge(const Vector& a, const Vector& b) {
    return {hn::Or(a.plane[0], b.plane[0])};
  }
  static HWY_INLINE Mask<T> unseen(const Vector& state) {
    return hn::Eq(state.plane[0], splat(T{0}));
  }
  static HWY_INLINE bool settled(const Vector& row) { return !hn::AllTrue(Tag<T>(), unseen(row)); }
};

template <class T>
bool all_settled(States states, std::size_t count) {
  for (std::size_t i = 0; i < count; i += kLanesOf<T>) {
    const auto unseen = Witnessed<T>::unseen(load_states<Witnessed<T>>(states, i));
    const auto real = first_lanes<T>(std::min(count - i, kLanesOf<T>));
    if (!hn::AllFalse(Tag<T>(), hn::And(unseen, real))) return false;
  }
  return true;
}

template <class T, bool kSeeksZero>
struct ToTruth {
  explicit ToTruth(const Constants& /*constants*/) {}

  HWY_INLINE Vec<T> operator()(const typename Witnessed<T>::Vector& state) const {
    const auto unseen = Witnessed<T>::unseen(state);
    return hn::IfThenElseZero(kSeeksZero ? unseen : hn::Not(unseen), splat(T{1}));
  }
};

template <class T, bool kSeeksZero>
struct WitnessSearch : ReaderDefaults {
  using State = Witnessed<T>;
  using Element = T;
  using Run = Vec<T>;
  static constexpr std::size_t kLanes = kLanesOf<T>;
  /// Short, since a row is only left between runs.
  static constexpr std::size_t kMaxSteps = 8;
  static constexpr bool kSettles = true;

  explicit WitnessSearch(const Constants& constants) : keep(splat_bits<T>(constants.keep)) {}

  [[nodiscard]] HWY_INLINE Run read(const std::byte* from) const {
    const Run x = hn::And(load<T>(from), keep);
    return kSeeksZero ? hn::VecFromMask(Tag<T>(), hn::Eq(x, start())) : x;
  }
  [[nodiscard]] HWY_INLINE Run start() const { return splat(T{0}); }
  HWY_INLINE void absorb(Run& run, Run x, std::size_t /*step*/) const { run = hn::Or(run, x); }
  HWY_INLINE void close(Run run, const Positions& /*at*/, typename State::Vector* parts) const {
    parts[0] = {run};
  }

  Run keep;
};

template <class T, bool kSeeksZero>
Kernels kernels_for(DType input) {
  constexpr DType kResult = sizeof(T) == 1   ? DType::boolean
                            : sizeof(T) == 2 ? DType::uint16
                            : sizeof(T) == 4 ? DType::uint32
                                             : DType::uint64;
  using Reader = WitnessSearch<T, kSeeksZero>;
  using Finish = Stored<Witnessed<T>, ToTruth<T, kSeeksZero>>;
  Kernels kernels = fused_if < sizeof(T) == 1, Finish, Reader > (input, kResult);
  kernels.settled = &all_settled<T>;
  // Without its sign, -0 is zero, and NaN is not.
  if (is_float(input)) kernels.constants.keep = std::numeric_limits<Signed<T>>::max();
  return kernels;
}

}  // namespace

Kernels truth_kernels(const Request& request) {
  const AccumulatorKind accumulator = request.row->accumulator;
  const bool seeks_zero =
      accumulator == AccumulatorKind::all || accumulator == AccumulatorKind::minimum;
  return visit_dtype(request.input, [&]<class T>() {
    return seeks_zero ? kernels_for<Unsigned<T>, true>(request.input)
                      : kernels_for<Unsigned<T>, false>(request.input);
  });
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
