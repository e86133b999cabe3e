#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/real.hpp"

namespace tenfold {

/// The exact sum of any doubles, or products of doubles. It takes one term at a time, and so is the
/// last resort: for a sum that no certificate settles, or whose terms leave float64's range.
class LongTotal {
 public:
  /// The digits that a finite total needs, lowest first. Digit i is in units of
  /// 2^(32 (first + i) - 2148).
  struct Packed {
    /// No sum of 2^63 doubles has a digit from here on.
    static constexpr std::size_t kEnd = 104;

    std::size_t first = 0;
    std::vector<std::int32_t> digits;
  };

  void add(double x) { add(reinterpret_cast<const std::byte*>(&x), 1); }
  /// The doubles need not be aligned.
  void add(const std::byte* doubles, std::size_t count, std::size_t stride = sizeof(double));
  void add(const Packed& packed);
  void add(LongTotal& other);
  void add_product(double a, double b);
  /// It takes time in proportion to the digits that were used.
  void clear();

  /// The sum of the terms that are not finite, or 0 if there are none.
  [[nodiscard]] double not_finite() const { return not_finite_; }

  /// The double nearest to the sum over `divisor`, with ties to even. If it `is_to_be_narrowed`, it
  /// is instead one that rounds to any narrower float as the exact value would.
  [[nodiscard]] double rounded(std::uint64_t divisor = 1, bool is_to_be_narrowed = false);
  /// Within 2^-62 of the sum, relative to it. With terms that are not finite, it is their sum.
  [[nodiscard]] Real value();
  [[nodiscard]] Packed packed();
  /// How many digits lie from its first to its last.
  [[nodiscard]] std::size_t length();

 private:
  /// The least product is 2^-2148, and 2^63 of the largest are under 2^2111.
  static constexpr int kLeastExponent = -2148;
  static constexpr std::size_t kDigits = 135;
  /// A term adds under 2^52 to a digit, so twice this many cannot overflow it.
  static constexpr std::size_t kTermsBetweenCarries = 1024;

  /// The first 64 to 96 bits of a quotient's magnitude, and whether any after them is set.
  struct Leading {
    UInt128 bits;
    int exponent;
    bool has_more;
    bool is_negative;
  };

  template <std::size_t kCount>
  void add_at_once(const std::byte* doubles, std::size_t stride);
  void note_terms(std::size_t count, std::size_t first, std::size_t end);
  void carry();
  /// The sum must have been carried, and not be 0.
  [[nodiscard]] Leading leading(std::uint64_t divisor) const;

  /// In base 2^32, lowest first. After a carry each fits an int32, so a negative sum has as few
  /// digits as a positive one, and the sign of its highest.
  std::array<std::int64_t, kDigits> digits_ = {};
  /// All the other digits are 0.
  std::size_t first_ = kDigits;
  std::size_t end_ = 0;
  std::size_t terms_ = 0;
  double not_finite_ = 0;
};

/// A count that was kept as a double. One that no sound state has gives 1.
inline std::uint64_t divisor_of(double count) {
  return count >= 1 && count < 0x1p63 ? static_cast<std::uint64_t>(count) : 1;
}

/// `LongTotal::rounded` for the sum of two doubles.
double round_pair(double high, double low, std::uint64_t divisor, bool is_to_be_narrowed);

}  // namespace tenfold
