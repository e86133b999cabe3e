#pragma once

#include "algebra/integers.hpp"
#include "algebra/moments.hpp"

TENFOLD_BEFORE_LANES();
namespace tenfold::TENFOLD_LANES {

/// The moments of 64-bit integers, which a float64 cannot hold. The planes are the count, the sum
/// in three digits of base 2^32, and the sum of squares in five. A digit may exceed its base, and
/// merging carries. A signed element is first made unsigned by adding 2^63, which moves only the
/// mean.
template <bool kSigned>
struct ExactMoments {
  using Lane = Word;
  using Vector = Planes<Word, 9>;
  static constexpr std::size_t kSum = 1;
  static constexpr std::size_t kSquares = 4;
  static constexpr Word kBias = kSigned ? Word{1} << 63U : 0;

  static TENFOLD_INLINE Vector identity() {
    Vector state;
    for (auto& plane : state.plane) plane = splat(Word{0});
    return state;
  }
  static TENFOLD_INLINE Vector merge(Vector a, const Vector& b) {
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < Vector::kPlanes; ++p) {
      a.plane[p] = a.plane[p] + b.plane[p];
      if (p <= kSum || p == kSquares) continue;
      a.plane[p] = a.plane[p] + high_half(a.plane[p - 1]);
      a.plane[p - 1] = low_half(a.plane[p - 1]);
    }
    return a;
  }

  static TENFOLD_INLINE Vec<double> count(const Vector& state) {
    return to_double(as<std::int64_t>(state.plane[0]));
  }
  static TENFOLD_NOINLINE Summary summary(const Vector& state) {
    const auto fields = lane_by_lane<double, 4>(state, &summarize);
    return {count(state), {fields.plane[0], fields.plane[1], fields.plane[2]}, fields.plane[3]};
  }

 private:
  /// Writes the three parts of the mean, and the squared deviations.
  /// With the mean as m + r / n, the squared deviations are sum((x - m)^2) - r + r (n - r) / n.
  static TENFOLD_NOINLINE void summarize(const Word* digits, double* fields) {
    const Word n = digits[0];
    if (n == 0) return void(std::fill_n(fields, 4, 0.0));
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
    const Int128 whole = Int128{m} - kBias + (rounds_up ? 1 : 0);
    fields[0] = real(whole);
    fields[1] = real(whole - static_cast<Int128>(real(whole)));
    fields[2] = (rounds_up ? -real(n - r) : real(r)) / real(n);
    fields[3] = squares;
  }
};

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
