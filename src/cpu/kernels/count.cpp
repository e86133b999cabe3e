// `count_nonzero`.

#include "cpu/kernels/loops.hpp"
#include "cpu/kernels/totals.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// Counts the zeros in lanes of the elements' own width. A row need not keep its lanes apart.
template <class T, bool kInRow>
struct ZeroCount : ReaderDefaults {
  using State = WrappingTotal;
  using Element = T;
  struct Run {
    Vec<T> zeros;
    std::size_t steps;
  };
  static constexpr std::size_t kLanes = kLanesOf<T>;
  static constexpr std::size_t kMaxSteps = sizeof(T) == 1 ? 128 : 1U << 14U;

  explicit ZeroCount(const Constants& constants) : keep(splat_bits<T>(constants.keep)) {}

  [[nodiscard]] HWY_INLINE Vec<T> read(const std::byte* from) const {
    return hn::And(load<T>(from), keep);
  }
  [[nodiscard]] HWY_INLINE Vec<T> without_first(Vec<T> x, std::size_t lanes) const {
    return hn::IfThenZeroElse(first_lanes<T>(lanes), x);
  }
  [[nodiscard]] HWY_INLINE Run start() const { return {splat(T{0}), 0}; }
  HWY_INLINE void absorb(Run& run, Vec<T> x, std::size_t step) const {
    run = {hn::Sub(run.zeros, hn::VecFromMask(Tag<T>(), hn::Eq(x, splat(T{0})))), step + 1};
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/, State::Vector* parts) const {
    constexpr std::size_t kParts = kPartsOf<ZeroCount>;
    const auto others = hn::Sub(splat(static_cast<T>(run.steps)), run.zeros);
    Vec<std::uint64_t> wide[kParts];
    if constexpr (kInRow && sizeof(T) == 1) {
      for (auto& part : wide) part = splat(std::uint64_t{0});
      wide[0] = hn::SumsOf8(others);
    } else {
      widen_all<std::uint64_t>(others, wide);
    }
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kParts; ++p) parts[p] = {wide[p]};
  }

  Vec<T> keep;
};

}  // namespace

Kernels count_kernels(const Request& request) {
  return visit_dtype(request.input, [&]<class T>() {
    using Bits = Unsigned<T>;
    Kernels kernels = kernels_of<ZeroCount<Bits, sizeof(T) == 1>, ZeroCount<Bits, false>>(
        request.input, DType::int64);
    // Without its sign, -0 is zero, and NaN is not.
    if (kIsFloat<T>) kernels.constants.keep = std::numeric_limits<Signed<T>>::max();
    return kernels;
  });
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
