#include "algebra/long_total.hpp"

#include <bit>
#include <cmath>

#include "core/float_flags.hpp"

namespace tenfold {
namespace {

constexpr std::uint64_t kInfinityBits = std::uint64_t{0x7FF} << 52U;
/// The last bit of a subnormal double is 2 to the minus this.
constexpr int kSubnormalPlaces = 1074;

/// A finite magnitude as an integer times 2^(`place` - 1074).
struct Unpacked {
  explicit Unpacked(double x) {
    const auto bits = std::bit_cast<std::uint64_t>(x) << 1U >> 1U;
    place = std::max<std::uint64_t>(bits >> 52U, 1) - 1;
    integer = bits - (place << 52U);
  }

  std::uint64_t place;
  std::uint64_t integer;
};

int width_of(UInt128 bits) {
  const auto high = static_cast<std::uint64_t>(bits >> 64U);
  return static_cast<int>(high != 0 ? 64 + std::bit_width(high)
                                    : std::bit_width(static_cast<std::uint64_t>(bits)));
}

}  // namespace

void LongTotal::note_terms(std::size_t count, std::size_t first, std::size_t end) {
  first_ = std::min(first_, first);
  end_ = std::max(end_, end);
  terms_ += count;
  if (terms_ >= kTermsBetweenCarries) carry();
}

/// All the terms are loaded before any digit is stored, so that no load waits for a store's
/// address.
template <std::size_t kCount>
void LongTotal::add_at_once(const std::byte* doubles, std::size_t stride) {
  std::int64_t all[kCount];
  for (std::size_t i = 0; i < kCount; ++i)
    all[i] = read_element<std::int64_t>(doubles + i * stride);
  std::size_t first = kDigits;
  std::size_t end = 0;
#pragma GCC unroll 8
  for (const std::int64_t bits : all) {
    if ((static_cast<std::uint64_t>(bits) & kInfinityBits) == kInfinityBits) [[unlikely]] {
      not_finite_ += std::bit_cast<double>(bits);
      continue;
    }
    const Unpacked x(std::bit_cast<double>(bits));
    const std::int64_t sign = bits >> 63;
    const std::int64_t integer = (static_cast<std::int64_t>(x.integer) ^ sign) - sign;
    const std::uint64_t place = x.place + kSubnormalPlaces;
    const std::size_t digit = place / 32;
    digits_[digit] += static_cast<std::uint32_t>(integer) << place % 32;
    digits_[digit + 1] += integer >> (32 - place % 32);
    first = std::min(first, integer != 0 ? digit : kDigits);
    end = std::max(end, digit + 2);
  }
  note_terms(kCount, first, end);
}

void LongTotal::add(const std::byte* doubles, std::size_t count, std::size_t stride) {
  std::size_t i = 0;
  for (; i + 8 <= count; i += 8) add_at_once<8>(doubles + i * stride, stride);
  for (; i < count; ++i) add_at_once<1>(doubles + i * stride, stride);
}

void LongTotal::add(const Packed& packed) {
  if (packed.digits.empty()) return;
  for (std::size_t i = 0; i < packed.digits.size(); ++i)
    digits_[packed.first + i] += packed.digits[i];
  note_terms(1, packed.first, packed.first + packed.digits.size());
}

void LongTotal::add(LongTotal& other) {
  other.carry();
  not_finite_ += other.not_finite_;
  for (std::size_t d = other.first_; d < other.end_; ++d) digits_[d] += other.digits_[d];
  note_terms(1, other.first_, other.end_);
}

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
  std::size_t digit = place / 32;
  digits_[digit] += sign * static_cast<std::uint32_t>(product << place % 32);
  for (UInt128 rest = product >> (32 - place % 32); rest != 0; rest >>= 32U)
    digits_[++digit] += sign * static_cast<std::uint32_t>(rest);
  note_terms(1, place / 32, digit + 1);
}

void LongTotal::clear() {
  for (std::size_t d = first_; d < end_; ++d) digits_[d] = 0;
  first_ = kDigits;
  end_ = terms_ = 0;
  not_finite_ = 0;
}

void LongTotal::carry() {
  if (terms_ == 0) return;
  terms_ = 0;
  std::int64_t carried = 0;
  std::size_t d = first_;
  for (; d < end_ || (carried != 0 && d < kDigits); ++d) {
    const std::int64_t sum = digits_[d] + carried;
    digits_[d] = static_cast<std::int32_t>(sum);
    carried = (sum + (std::int64_t{1} << 31U)) >> 32;
  }
  for (end_ = d; first_ < end_ && digits_[end_ - 1] == 0;) --end_;
  while (first_ < end_ && digits_[first_] == 0) ++first_;
  if (first_ < end_) return;
  first_ = kDigits;
  end_ = 0;
}

/// Long division, of the magnitude's digits from 0 to 2^32 - 1. A digit has lent 1 to those below
/// it just if the nearest of them that is not 0 has the other sign than the sum.
LongTotal::Leading LongTotal::leading(std::uint64_t divisor) const {
  const std::int64_t sign = digits_[end_ - 1] < 0 ? -1 : 1;
  const auto first = static_cast<int>(first_);
  UInt128 quotient = 0;
  std::uint64_t remainder = 0;
  auto place = static_cast<int>(end_);
  int nearest = place;
  while (quotient >> 63U == 0) {
    std::uint32_t digit = 0;
    if (--place >= first) {
      nearest = std::min(nearest, place - 1);
      while (nearest >= first && digits_[static_cast<std::size_t>(nearest)] == 0) --nearest;
      const bool has_lent =
          nearest >= first && sign * digits_[static_cast<std::size_t>(nearest)] < 0;
      digit = static_cast<std::uint32_t>(sign * digits_[static_cast<std::size_t>(place)] -
                                         (has_lent ? 1 : 0));
    }
    const UInt128 part = UInt128{remainder} << 32U | digit;
    const auto next = divisor == 1 ? digit : static_cast<std::uint32_t>(part / divisor);
    remainder = static_cast<std::uint64_t>(part) - next * divisor;
    quotient = quotient << 32U | next;
  }
  return {quotient, kLeastExponent + 32 * place, remainder != 0 || place > first, sign < 0};
}

double LongTotal::rounded(std::uint64_t divisor, bool is_to_be_narrowed) {
  if (std::isnan(not_finite_)) return std::numeric_limits<double>::quiet_NaN();
  carry();
  if (not_finite_ != 0 || end_ == 0) return not_finite_;
  const Leading found = leading(divisor);
  const int last = std::max(found.exponent + width_of(found.bits) - 53, -kSubnormalPlaces);
  const int dropped = std::min(last - found.exponent, 127);
  auto bits = static_cast<std::uint64_t>(found.bits >> dropped);
  const bool is_half_set = (found.bits >> (dropped - 1) & 1U) != 0;
  const bool has_more = found.has_more || found.bits << (129 - dropped) != 0;
  if (is_to_be_narrowed) {
    bits |= is_half_set || has_more ? 1U : 0U;
  } else if (is_half_set && (has_more || bits % 2 != 0)) {
    ++bits;
  }
  // The leading bit, and any carry out of it, add to the exponent's field.
  bits += static_cast<std::uint64_t>(std::min(last + kSubnormalPlaces, 0x7FF)) << 52U;
  if (bits >= kInfinityBits) FloatFlags::raise_overflow();
  const auto size = std::bit_cast<double>(std::min(bits, kInfinityBits));
  return found.is_negative ? -size : size;
}

Real LongTotal::value() {
  carry();
  if (not_finite_ != 0 || end_ == 0) return not_finite_;
  const Leading found = leading(1);
  // The bits past a `Real`'s 64 are cut off.
  const int dropped = width_of(found.bits) - 64;
  const auto size = static_cast<Real>(static_cast<std::uint64_t>(found.bits >> dropped));
  return ldexp(found.is_negative ? -size : size, found.exponent + dropped);
}

LongTotal::Packed LongTotal::packed() {
  carry();
  if (end_ == 0) return {};
  return {first_, {digits_.begin() + first_, digits_.begin() + end_}};
}

std::size_t LongTotal::length() {
  carry();
  return end_ == 0 ? 0 : end_ - first_;
}

double round_pair(double high, double low, std::uint64_t divisor, bool is_to_be_narrowed) {
  LongTotal total;
  total.add(high);
  total.add(low);
  return total.rounded(divisor, is_to_be_narrowed);
}

}  // namespace tenfold
