#pragma once

#include <algorithm>
#include <limits>

#include "core/dtype_traits.hpp"
#include "core/element.hpp"

namespace tenfold {

/// Holds every value of every dtype exactly, and the square of any.
using Real = long double;
static_assert(std::numeric_limits<Real>::digits >= 64);
static_assert(std::numeric_limits<Real>::max_exponent > 4096);

inline Real load_real(const std::byte* from, DType dtype, bool swapped) {
  if (is_float8(dtype)) return float8_to_float(read_element<std::uint8_t>(from), dtype);
  Element bytes{};
  const std::size_t size = size_of(dtype);
  for (std::size_t i = 0; i < size; ++i) bytes[i] = from[swapped ? size - 1 - i : i];
  return visit_dtype(dtype, [&]<class T>() -> Real {
    const T value = read_element<T>(bytes.data());
    if constexpr (kIsHalf<T>) {
      return to_float(value);
    } else if constexpr (std::is_same_v<T, Bool>) {
      return value != Bool{0} ? 1 : 0;
    } else {
      return value;
    }
  });
}

/// `value` is already in range if the dtype is an integer.
inline void store_real(Real value, DType dtype, bool swapped, std::byte* to) {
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
