#include "core/real.hpp"

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

namespace tenfold {
namespace {

/// `size` / 2^`places`, to nearest with ties to even.
UInt128 shifted_to_nearest(UInt128 size, int places) {
  if (places >= 128) return 0;
  const UInt128 kept = size >> places;
  const UInt128 half = UInt128{1} << (places - 1);
  const UInt128 dropped = size - (kept << places);
  return kept + (dropped > half || (dropped == half && kept % 2 != 0) ? 1 : 0);
}

int bit_width_of(UInt128 size) {
  const auto high = static_cast<std::uint64_t>(size >> 64U);
  return high != 0 ? 128 - std::countl_zero(high)
                   : 64 - std::countl_zero(static_cast<std::uint64_t>(size));
}

}  // namespace

Real::Real(double value) : kind_(value) {
  if (!std::isfinite(value)) return;
  const auto bits = std::bit_cast<std::uint64_t>(value);
  const auto field = static_cast<int>(bits >> 52U & 0x7FFU);
  const std::uint64_t size = (bits << 12U >> 12U) | (field != 0 ? std::uint64_t{1} << 52U : 0);
  *this = rounded(std::copysign(1.0, value), size, std::max(field, 1) - 1075);
}

Real::Real(long double value) {
  int power = 0;
  const long double fraction = std::frexp(value, &power);
  const auto high = static_cast<double>(fraction);
  *this = value == 0 || !std::isfinite(value)
              ? Real(high)
              : ldexp(Real(high) + static_cast<double>(fraction - high), power);
}

Real Real::rounded(double sign, UInt128 size, int exponent) {
  if (size == 0) return {sign * 0.0, 0, 0};
  int excess = bit_width_of(size) - 64;
  size = excess > 0 ? shifted_to_nearest(size, excess) : size << -excess;
  if (size >> 64U != 0) {
    size >>= 1U;
    ++excess;
  }
  return {sign, static_cast<std::uint64_t>(size), exponent + excess};
}

Real Real::to_precision(int digits, int least_exponent) const {
  const int dropped = std::max(64 - digits, least_exponent - exponent_);
  if (dropped <= 0) return *this;
  return rounded(kind_, shifted_to_nearest(digits_, dropped), exponent_ + dropped);
}

Real operator+(Real a, Real b) {
  if (!isfinite(a) || !isfinite(b) || (a.digits_ == 0 && b.digits_ == 0)) return a.kind_ + b.kind_;
  if (a.digits_ == 0 || b.digits_ == 0) return a.digits_ == 0 ? b : a;
  if (std::tie(a.exponent_, a.digits_) < std::tie(b.exponent_, b.digits_)) std::swap(a, b);
  // Both move up by 63 bits, which leaves one for a carry. Any bits of b below those make it odd.
  const int gap = std::min(a.exponent_ - b.exponent_, 127);
  const UInt128 greater = UInt128{a.digits_} << 63U;
  const UInt128 whole = UInt128{b.digits_} << 63U;
  const UInt128 lesser = whole >> gap | (whole >> gap << gap != whole ? 1U : 0U);
  const UInt128 size = a.kind_ == b.kind_ ? greater + lesser : greater - lesser;
  return Real::rounded(size == 0 ? 1 : a.kind_, size, a.exponent_ - 63);
}

Real operator*(Real a, Real b) {
  if (a.digits_ == 0 || b.digits_ == 0) return a.kind_ * b.kind_;
  return Real::rounded(a.kind_ * b.kind_, UInt128{a.digits_} * b.digits_,
                       a.exponent_ + b.exponent_);
}

Real operator/(Real a, Real b) {
  if (a.digits_ == 0 || b.digits_ == 0) return a.kind_ / b.kind_;
  const UInt128 above = UInt128{a.digits_} << 64U;
  // The remainder gives three more bits, of which the last tells whether anything is left.
  const UInt128 rest = above % b.digits_ << 3U;
  const UInt128 size =
      above / b.digits_ << 3U | rest / b.digits_ | (rest % b.digits_ != 0 ? 1U : 0U);
  return Real::rounded(a.kind_ * b.kind_, size, a.exponent_ - b.exponent_ - 67);
}

std::partial_ordering operator<=>(Real a, Real b) {
  if (a.digits_ == 0 || b.digits_ == 0 || a.kind_ != b.kind_) return a.kind_ <=> b.kind_;
  if (a.kind_ < 0) std::swap(a, b);
  return std::tie(a.exponent_, a.digits_) <=> std::tie(b.exponent_, b.digits_);
}

Real Real::root() const {
  if (digits_ == 0 || kind_ < 0) return std::sqrt(kind_);
  const int shift = exponent_ % 2 == 0 ? 64 : 63;
  const UInt128 square = UInt128{digits_} << shift;
  std::uint64_t size = 0;
  for (std::uint64_t bit = std::uint64_t{1} << 63U; bit != 0; bit >>= 1U) {
    if (UInt128{size | bit} * (size | bit) <= square) size |= bit;
  }
  // The root is past the midpoint where the square is past size^2 + size.
  const bool rounds_up = square - UInt128{size} * size > size;
  return rounded(1, UInt128{size} + (rounds_up ? 1 : 0), (exponent_ - shift) / 2);
}

Real Real::whole_part() const {
  if (exponent_ >= 0) return *this;
  return rounded(kind_, exponent_ > -64 ? digits_ >> -exponent_ : 0, 0);
}

}  // namespace tenfold
