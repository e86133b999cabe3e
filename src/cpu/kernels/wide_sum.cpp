// Exact sums of 64-bit integers and of their squares, for `mean`, `l2` and `log_sum` when they give
// integers.

#include "algebra/integers.hpp"
#include "cpu/kernels/assembly.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

template <Map kMap>
struct WideSum : ReaderDefaults {
  using State = WideTotal;
  using Element = std::uint64_t;
  using X = Vec<std::uint64_t>;
  using Run = WideTotal::Vector;
  static constexpr std::size_t kLanes = kLanesOf<std::uint64_t>;

  explicit WideSum(const Constants& constants) : flip(splat(constants.order_flip)) {}

  [[nodiscard]] HWY_INLINE X read(const std::byte* from) const {
    const X x = load<std::uint64_t>(from);
    if constexpr (kMap == Map::identity) return hn::Xor(x, flip);
    const X negative = as<std::uint64_t>(hn::BroadcastSignBit(as<std::int64_t>(hn::And(x, flip))));
    return hn::Sub(hn::Xor(x, negative), negative);
  }
  [[nodiscard]] HWY_INLINE X without_first(X x, std::size_t lanes) const {
    return with_zeros_first(x, lanes);
  }
  [[nodiscard]] HWY_INLINE Run start() const { return WideTotal::identity(); }
  HWY_INLINE void absorb(Run& run, X x, std::size_t /*step*/) const {
    if constexpr (kMap == Map::identity) {
      WideTotal::add(run, x);
    } else {
      WideTotal::add_square(run, x);
    }
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/, Run* parts) const {
    parts[0] = WideTotal::merge(run, WideTotal::identity());
  }

  /// The top bit for signed elements, and otherwise 0.
  X flip;
};

}  // namespace

Kernels wide_sum_kernels(const Request& request) {
  const DType input = widest_like(request.input);
  Kernels kernels = request.row->map == Map::square
                        ? kernels_of<WideSum<Map::square>>(input, request)
                        : kernels_of<WideSum<Map::identity>>(input, request);
  if (request.row->finisher == Finisher::logarithm) {
    kernels.add_result(DType::float64, kFinishWith<WideTotal, finish_wide_as_real>);
  } else {
    add_truncated_result(kernels, request, kFinishWith<WideTotal, finish_wide_as_integer>);
  }
  if (input == DType::int64) kernels.constants.order_flip = Word{1} << 63U;
  return kernels;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
