// The moments of 64-bit integers, from their exact sum and sum of squares.

#include "algebra/exact_moments.hpp"
#include "cpu/kernels/assembly.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

template <bool kSigned>
struct ExactMomentReader : PairedReader {
  using State = ExactMoments<kSigned>;
  using Element = Word;
  using Run = typename State::Vector;
  /// The elements, and all ones where they do not count.
  using Filtered = Planes<Word, 2>;
  static constexpr std::size_t kSum = State::kSum;
  static constexpr std::size_t kSquares = State::kSquares;
  static constexpr std::size_t kLanes = kLanesOf<Word>;
  static constexpr std::size_t kShortRowSteps = 8;

  explicit ExactMomentReader(const Constants& constants) : mark_bits(splat(constants.mark_bits)) {}

  [[nodiscard]] HWY_INLINE Filtered read(const std::byte* from, const std::byte* beside) const {
    return {hn::Xor(load<Word>(from), splat(State::kBias)), hn::And(load<Word>(beside), mark_bits)};
  }
  [[nodiscard]] HWY_INLINE Filtered without_first(const Filtered& given, std::size_t lanes) const {
    return {given.plane[0],
            hn::Or(given.plane[1], hn::VecFromMask(Tag<Word>(), first_lanes<Word>(lanes)))};
  }
  [[nodiscard]] HWY_INLINE Run start() const { return State::identity(); }
  HWY_INLINE void absorb(Run& run, const Filtered& given, std::size_t /*step*/) const {
    const auto x = hn::AndNot(given.plane[1], given.plane[0]);
    const auto high = high_half(x);
    const auto lows = multiply_low_words(x, x);
    const auto cross = multiply_low_words(x, high);
    const auto highs = multiply_low_words(high, high);
    auto* digit = run.plane;
    digit[0] = digit[0] + hn::AndNot(given.plane[1], splat(Word{1}));
    digit[kSum] = digit[kSum] + low_half(x);
    digit[kSum + 1] = digit[kSum + 1] + high;
    digit[kSquares] = digit[kSquares] + low_half(lows);
    digit[kSquares + 1] = digit[kSquares + 1] + high_half(lows) + hn::ShiftLeft<1>(low_half(cross));
    digit[kSquares + 2] =
        digit[kSquares + 2] + low_half(highs) + hn::ShiftLeft<1>(high_half(cross));
    digit[kSquares + 3] = digit[kSquares + 3] + high_half(highs);
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/, Run* parts) const {
    parts[0] = run;
  }

  Vec<Word> mark_bits;
};

template <bool kSigned>
Kernels wide_moment_kernels_for(const Request& request) {
  using State = ExactMoments<kSigned>;
  Kernels kernels = kernels_of<ExactMomentReader<kSigned>>(request.input, request);
  request.yield == Yield::state ? add_planes(kernels)
                                : add_results_of_moments<State>(kernels, request);
  follow_filter(kernels, request);
  if (request.masked) kernels.any_too_few = &any_too_few<State>;
  kernels.cost = 2;
  return kernels;
}

}  // namespace

Kernels wide_moment_kernels(const Request& request) {
  return request.input == DType::int64 ? wide_moment_kernels_for<true>(request)
                                       : wide_moment_kernels_for<false>(request);
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
