// The moments of 64-bit integers, from their exact sum and sum of squares. A signed element is
// first made unsigned by adding 2^63, which moves only the mean.

#include "cpu/kernels/loops.hpp"
#include "cpu/kernels/moment_finishers.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

using Word = std::uint64_t;

HWY_INLINE Vec<Word> low_half(Vec<Word> x) { return hn::And(x, splat(Word{0xFFFFFFFF})); }
HWY_INLINE Vec<Word> high_half(Vec<Word> x) { return hn::ShiftRight<32>(x); }

/// The count; the sum in three digits of base 2^32; and the squares in five. A digit may exceed its
/// base, and merging carries.
constexpr std::size_t kSum = 1;
constexpr std::size_t kSquares = 4;
constexpr std::size_t kPlanes = 9;

struct ExactSummary {
  double mean[3];
  double squares;
};

/// With the mean as m + r / n, the squared deviations are sum((x - m)^2) - r + r (n - r) / n.
ExactSummary summarize(const Word (&digits)[kPlanes], Word bias) {
  const Word n = digits[0];
  if (n == 0) return {};
  const UInt128 sum =
      digits[kSum] + (UInt128{digits[kSum + 1]} << 32U) + (UInt128{digits[kSum + 2]} << 64U);
  const auto m = static_cast<Word>(sum / n);
  const auto r = static_cast<Word>(sum % n);

  // The squares less m (sum + r) + r, as high * 2^64 + low.
  const UInt128 factor = sum + r;
  const UInt128 taken = UInt128{m} * static_cast<Word>(factor) + r;
  const UInt128 held = digits[kSquares] + (UInt128{digits[kSquares + 1]} << 32U);
  UInt128 high = (held >> 64U) + digits[kSquares + 2] + (UInt128{digits[kSquares + 3]} << 32U) +
                 (UInt128{digits[kSquares + 4]} << 64U);
  high -= (taken >> 64U) + m * (factor >> 64U) +
          (static_cast<Word>(held) < static_cast<Word>(taken) ? 1 : 0);
  const Word low = static_cast<Word>(held) - static_cast<Word>(taken);
  const auto real = [](auto integer) { return static_cast<double>(integer); };
  const double squares = real(high) * 0x1p64 + real(low) + real(r) * real(n - r) / real(n);

  // The nearest integer, so that a mean near 0 does not cancel.
  const bool rounds_up = r > n - r;
  const Int128 whole = Int128{m} - bias + (rounds_up ? 1 : 0);
  return {{real(whole), real(whole - static_cast<Int128>(real(whole))),
           (rounds_up ? -real(n - r) : real(r)) / real(n)},
          squares};
}

template <bool kSigned>
struct ExactMoments {
  using Lane = Word;
  using Vector = Planes<Word, kPlanes>;
  static constexpr Word kBias = kSigned ? Word{1} << 63U : 0;

  static HWY_INLINE Vector identity() {
    Vector state;
    for (auto& plane : state.plane) plane = splat(Word{0});
    return state;
  }
  static HWY_INLINE Vector merge(Vector a, const Vector& b) {
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kPlanes; ++p) {
      a.plane[p] = a.plane[p] + b.plane[p];
      if (p <= kSum || p == kSquares) continue;
      a.plane[p] = a.plane[p] + high_half(a.plane[p - 1]);
      a.plane[p - 1] = low_half(a.plane[p - 1]);
    }
    return a;
  }

  static HWY_INLINE Vec<double> count(const Vector& state) {
    return hn::ConvertTo(Tag<double>(), as<std::int64_t>(state.plane[0]));
  }
  static HWY_NOINLINE Summary summary(const Vector& state) {
    constexpr std::size_t kLanes = kLanesOf<Word>;
    Word planes[kPlanes][kLanes];
    for (std::size_t p = 0; p < kPlanes; ++p) hn::StoreU(state.plane[p], Tag<Word>(), planes[p]);
    double fields[4][kLanes];
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      Word digits[kPlanes];
      for (std::size_t p = 0; p < kPlanes; ++p) digits[p] = planes[p][lane];
      const ExactSummary exact = summarize(digits, kBias);
      for (std::size_t part = 0; part < 3; ++part) fields[part][lane] = exact.mean[part];
      fields[3][lane] = exact.squares;
    }
    const Tag<double> doubles;
    return {count(state),
            {hn::LoadU(doubles, fields[0]), hn::LoadU(doubles, fields[1]),
             hn::LoadU(doubles, fields[2])},
            hn::LoadU(doubles, fields[3])};
  }
};

/// Passes over the elements beside which a mask has set all bits; `Constants::keep` is 0 without
/// one.
template <bool kSigned>
struct ExactMomentReader : PairedReader {
  using State = ExactMoments<kSigned>;
  using Element = Word;
  using Run = typename State::Vector;
  /// The elements, and all ones where they do not count.
  using Some = Planes<Word, 2>;
  static constexpr std::size_t kLanes = kLanesOf<Word>;
  static constexpr std::size_t kMaxSteps = 1U << 14U;
  static constexpr std::size_t kShortRowSteps = 8;

  explicit ExactMomentReader(const Constants& constants)
      : PairedReader(constants), keep(splat(constants.keep)) {}

  [[nodiscard]] HWY_INLINE Some read(const std::byte* from) const {
    return {hn::Xor(load<Word>(from), splat(State::kBias)),
            hn::And(load<Word>(beside(from)), keep)};
  }
  [[nodiscard]] HWY_INLINE Some without_first(const Some& some, std::size_t lanes) const {
    return {some.plane[0],
            hn::Or(some.plane[1], hn::VecFromMask(Tag<Word>(), first_lanes<Word>(lanes)))};
  }
  [[nodiscard]] HWY_INLINE Run start() const { return State::identity(); }
  HWY_INLINE void absorb(Run& run, const Some& some, std::size_t /*step*/) const {
    const auto x = hn::AndNot(some.plane[1], some.plane[0]);
    const auto high = high_half(x);
    const auto lows = multiply_low_words(x, x);
    const auto cross = multiply_low_words(x, high);
    const auto highs = multiply_low_words(high, high);
    auto* digit = run.plane;
    digit[0] = digit[0] + hn::AndNot(some.plane[1], splat(Word{1}));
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

  Vec<Word> keep;
};

template <bool kSigned>
Kernels kernels_for(const Request& request) {
  Kernels kernels = kernels_of<ExactMomentReader<kSigned>>(request.input, DType::float64);
  finish_moments<ExactMoments<kSigned>>(kernels, request);
  if (!request.masked) kernels.constants.keep = 0;
  kernels.cost = 2;
  return kernels;
}

}  // namespace

Kernels wide_moment_kernels(const Request& request) {
  return request.input == DType::int64 ? kernels_for<true>(request) : kernels_for<false>(request);
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
