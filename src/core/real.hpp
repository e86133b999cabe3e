#pragma once

#include <algorithm>
#include <cmath>
#include <compare>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "core/dtype_traits.hpp"
#include "core/element.hpp"

namespace tenfold {

template <class T>
concept AnyInteger = std::integral<T> || std::same_as<T, Int128> || std::same_as<T, UInt128>;

/// A float with 64 bits of precision and no limit to its range. So it holds every value of every
/// dtype exactly, and no product of them overflows. Its arithmetic rounds to nearest, with ties to
/// even. It is done in integers because `long double` is only a double on Apple's CPUs.
class Real {
 public:
  constexpr Real() = default;

  template <AnyInteger Integer>
  Real(Integer value)
      : Real(value < Integer{0} ? rounded(-1, -static_cast<UInt128>(value), 0)
                                : rounded(1, static_cast<UInt128>(value), 0)) {}
  Real(double value);
  Real(long double value);

  /// Rounds once, and raises the flag of an overflow as the CPU would.
  template <std::floating_point Float>
  explicit operator Float() const {
    using Limits = std::numeric_limits<Float>;
    if (digits_ == 0) return static_cast<Float>(kind_);
    const Real near = to_precision(Limits::digits, Limits::min_exponent - Limits::digits);
    return std::ldexp(static_cast<Float>(near.digits_) * static_cast<Float>(near.kind_),
                      near.exponent_);
  }
  /// Cuts toward zero. The value must be in the integer's range.
  template <AnyInteger Integer>
  explicit operator Integer() const {
    const UInt128 size = exponent_ >= 0    ? UInt128{digits_} << exponent_
                         : exponent_ > -64 ? UInt128{digits_ >> -exponent_}
                                           : 0;
    return static_cast<Integer>(kind_ < 0 ? -size : size);
  }

  friend Real operator+(Real a, Real b);
  friend Real operator*(Real a, Real b);
  friend Real operator/(Real a, Real b);
  friend Real operator-(Real a) { return {-a.kind_, a.digits_, a.exponent_}; }
  friend Real operator-(Real a, Real b) { return a + -b; }
  friend std::partial_ordering operator<=>(Real a, Real b);
  friend bool operator==(Real a, Real b) {
    return a.kind_ == b.kind_ && a.digits_ == b.digits_ && a.exponent_ == b.exponent_;
  }

  // These act as their namesakes in <cmath> do.
  friend bool isnan(Real a) { return std::isnan(a.kind_); }
  friend bool isfinite(Real a) { return std::isfinite(a.kind_); }
  friend Real abs(Real a) { return {std::abs(a.kind_), a.digits_, a.exponent_}; }
  friend Real ldexp(Real a, int power) {
    return {a.kind_, a.digits_, a.digits_ == 0 ? 0 : a.exponent_ + power};
  }
  friend Real frexp(Real a, int* power) {
    *power = a.digits_ == 0 ? 0 : a.exponent_ + 64;
    return ldexp(a, -*power);
  }
  friend Real sqrt(Real a) { return a.root(); }
  friend Real trunc(Real a) { return a.whole_part(); }
  friend Real round(Real a) { return isfinite(a) ? trunc(a) + trunc(2 * (a - trunc(a))) : a; }

 private:
  constexpr Real(double kind, std::uint64_t digits, int exponent)
      : kind_(kind), digits_(digits), exponent_(exponent) {}

  /// `sign` `size` 2^`exponent`. If `size` is not exact, it has 66 bits or more, and is odd.
  static Real rounded(double sign, UInt128 size, int exponent);
  /// Rounded to `digits` bits, and to a multiple of 2^`least_exponent`.
  [[nodiscard]] Real to_precision(int digits, int least_exponent) const;
  [[nodiscard]] Real root() const;
  [[nodiscard]] Real whole_part() const;

  /// A zero, an infinity or a NaN is held here, and has no digits. For any other value this is the
  /// sign, 1 or -1, and the highest bit of the digits is set.
  double kind_ = 0;
  std::uint64_t digits_ = 0;
  int exponent_ = 0;
};

/// A `double` rounds only the largest 64-bit integers.
template <class Number = Real>
Number load_real(const std::byte* from, DType dtype, bool swapped) {
  if (is_float8(dtype)) return float8_to_float(read_element<std::uint8_t>(from), dtype);
  Element bytes{};
  const std::size_t size = size_of(dtype);
  for (std::size_t i = 0; i < size; ++i) bytes[i] = from[swapped ? size - 1 - i : i];
  return visit_dtype(dtype, [&]<class T>() -> Number {
    const T value = read_element<T>(bytes.data());
    if constexpr (kIsHalf<T>) {
      return to_float(value);
    } else if constexpr (std::is_same_v<T, Bool>) {
      return value != Bool{0} ? 1 : 0;
    } else {
      return static_cast<Number>(value);
    }
  });
}

/// `value` is already in range if the dtype is an integer.
template <class Number>
void store_real(Number value, DType dtype, bool swapped, std::byte* to) {
  visit_dtype(dtype, [&]<class T>() {
    if constexpr (std::is_same_v<T, Float16>) {
      write_element(to_float16(round_to_odd(static_cast<double>(value))), to);
    } else if constexpr (std::is_same_v<T, BFloat16>) {
      write_element(to_bfloat16(round_to_odd(static_cast<double>(value))), to);
    } else if constexpr (std::is_same_v<T, Bool>) {
      write_element(value != 0, to);
    } else {
      write_element(static_cast<T>(value), to);
    }
  });
  if (swapped) std::reverse(to, to + size_of(dtype));
}

}  // namespace tenfold
