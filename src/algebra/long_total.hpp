#pragma once

#include <array>
#include <cstdint>

#include "core/real.hpp"

namespace tenfold {

/// The exact sum of any products of doubles. It is slow, and is the last resort for a set whose
/// terms leave float64's range.
class LongTotal {
 public:
  void add_product(double a, double b);

  /// Within 2^-62 of the sum, relative to it. With terms that are not finite, it is their sum.
  [[nodiscard]] Real value() const;

 private:
  /// The least product is 2^-2148, and 2^63 of the largest are under 2^2111.
  static constexpr int kLeastExponent = -2148;
  /// In base 2^32, lowest first. Digits may be negative or exceed the base until they are carried.
  using Digits = std::array<std::int64_t, 135>;

  static void carry(Digits& digits);

  Digits digits_ = {};
  std::int64_t terms_ = 0;
  double not_finite_ = 0;
};

}  // namespace tenfold
