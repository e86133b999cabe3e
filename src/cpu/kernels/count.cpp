// `count` and `count_nonzero`, which both count the elements whose bits lie in a range.

#include "algebra/integers.hpp"
#include "cpu/kernels/assembly.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// Counts in lanes of the elements' own width. It tests what lies beside each element, which is the
/// element itself unless there are marks. A row need not keep its lanes apart.
template <class T, bool kInRow>
struct RangeCount : PairedReader {
  using State = WrappingTotal;
  using Element = T;
  struct Run {
    Vec<T> left_out;
    std::size_t steps;
  };
  static constexpr std::size_t kLanes = kLanesOf<T>;
  static constexpr std::size_t kMaxSteps = sizeof(T) == 1 ? 128 : kLongestRun;
  static constexpr std::uint64_t kTopBit = std::uint64_t{1} << (8 * sizeof(T) - 1);

  /// The offset moves the range to the bottom of the signed integers, so one comparison tests it.
  explicit RangeCount(const Constants& constants)
      : value_bits(splat_bits<T>(constants.value_bits)),
        offset(splat_bits<T>(kTopBit - constants.lowest_counted)),
        highest(splat_bits<Signed<T>>(kTopBit + constants.highest_counted -
                                      constants.lowest_counted)) {}

  /// True where an element does not count.
  [[nodiscard]] HWY_INLINE Mask<T> read(const std::byte* /*from*/, const std::byte* beside) const {
    return mask_for<T>(as<Signed<T>>((load<T>(beside) & value_bits) + offset) > highest);
  }
  [[nodiscard]] HWY_INLINE Mask<T> without_first(Mask<T> left_out, std::size_t lanes) const {
    return either(left_out, first_lanes<T>(lanes));
  }
  [[nodiscard]] HWY_INLINE Run start() const { return {splat(T{0}), 0}; }
  HWY_INLINE void absorb(Run& run, Mask<T> left_out, std::size_t step) const {
    run = {run.left_out - hn::VecFromMask(Tag<T>(), left_out), step + 1};
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/, State::Vector* parts) const {
    constexpr std::size_t kParts = kPartsOf<RangeCount>;
    const auto counted = splat(static_cast<T>(run.steps)) - run.left_out;
    Vec<std::uint64_t> wide[kParts];
    if constexpr (kInRow && sizeof(T) == 1) {
      for (auto& part : wide) part = splat(std::uint64_t{0});
      wide[0] = hn::SumsOf8(counted);
    } else {
      widen_all<std::uint64_t>(counted, wide);
    }
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kParts; ++p) parts[p] = {wide[p]};
  }

  Vec<T> value_bits;
  Vec<T> offset;
  Vec<Signed<T>> highest;
};

}  // namespace

Kernels count_kernels(const Request& request) {
  return visit_dtype(request.input, [&]<class T>() {
    using Bits = Unsigned<T>;
    Kernels kernels = kernels_of<RangeCount<Bits, sizeof(T) == 1>, RangeCount<Bits, false>>(
        request.input, request);
    kernels.add_result(DType::int64, &copy_plane);
    Constants& constants = kernels.constants;
    // Without its sign, -0 is zero, and NaN is above infinity.
    constants.value_bits = std::numeric_limits<Bits>::max() >> (kIsFloat<T> ? 1 : 0);
    if (request.row->map == Map::nonzero) {
      constants.lowest_counted = 1;
      constants.highest_counted = constants.value_bits;
    } else {
      follow_filter(kernels, request);
      // Only 0 counts among marks, and without any the bits of an integer are all ignored.
      constants.value_bits &= constants.mark_bits;
      if (kernels.skips_nan) constants.highest_counted = bits_of_infinity(request.input);
    }
    return kernels;
  });
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
