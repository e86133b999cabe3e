#include "algebra/long_total.hpp"

#include <bit>
#include <cmath>

namespace tenfold {
namespace {

/// A finite magnitude as an integer times 2^(`place` - 1074).
struct Unpacked {
  explicit Unpacked(double x) {
    const auto bits = std::bit_cast<std::uint64_t>(std::abs(x));
    place = std::max<std::uint64_t>(bits >> 52U, 1) - 1;
    integer = bits - (place << 52U);
  }

  std::uint64_t place;
  std::uint64_t integer;
};

}  // namespace

void LongTotal::add_product(double a, double b) {
  if (!std::isfinite(a) || !std::isfinite(b)) {
    not_finite_ += a * b;
    return;
  }
  const Unpacked x(a);
  const Unpacked y(b);
  const std::uint64_t place = x.place + y.place;
  const std::int64_t sign = (a < 0) == (b < 0) ? 1 : -1;
  const UInt128 product = UInt128{x.integer} * y.integer;
  std::int64_t* digit = &digits_[place / 32];
  *digit += sign * static_cast<std::uint32_t>(product << place % 32);
  for (UInt128 rest = product >> (32 - place % 32); rest != 0; rest >>= 32U)
    *++digit += sign * static_cast<std::uint32_t>(rest);
  // A term adds under 2^32 to a digit, so 2^30 of them cannot overflow it.
  if (++terms_ % (1 << 30) == 0) carry(digits_);
}

void LongTotal::carry(Digits& digits) {
  for (std::size_t d = 0; d + 1 < digits.size(); ++d) {
    digits[d + 1] += digits[d] >> 32;
    digits[d] &= 0xFFFFFFFF;
  }
}

Real LongTotal::value() const {
  if (not_finite_ != 0) return not_finite_;
  Digits digits = digits_;
  carry(digits);
  const bool negative = digits.back() < 0;
  if (negative) {
    for (std::int64_t& digit : digits) digit = -digit;
    carry(digits);
  }
  std::size_t top = digits.size() - 1;
  while (top > 2 && digits[top] == 0) --top;
  UInt128 bits = 0;
  for (std::size_t d = 0; d < 3; ++d) bits = (bits << 32U) + static_cast<UInt128>(digits[top - d]);
  // Only 64 bits are kept, which a `Real` holds exactly on any CPU.
  const auto dropped = std::bit_width(static_cast<std::uint64_t>(bits >> 64U));
  const auto leading = static_cast<Real>(bits >> dropped << dropped);
  return std::ldexp(negative ? -leading : leading, kLeastExponent + 32 * static_cast<int>(top - 2));
}

}  // namespace tenfold
