#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "core/float8.hpp"
#include "core/half.hpp"
#include "tenfold/dtype.hpp"

namespace tenfold {

__extension__ using Int128 = __int128;
__extension__ using UInt128 = unsigned __int128;

inline constexpr std::size_t kDTypeCount = static_cast<std::size_t>(DType::float8_e5m2) + 1;

/// A stored bool. Unlike `bool`, it may hold any byte.
enum class Bool : std::uint8_t {};

constexpr bool is_float(DType dtype) { return dtype >= DType::float16; }
constexpr bool fits_float32(DType dtype) { return is_float(dtype) && dtype != DType::float64; }
/// Whether a float64 might round an element.
constexpr bool is_wide_integer(DType dtype) {
  return dtype == DType::int64 || dtype == DType::uint64;
}
constexpr bool is_signed_integer(DType dtype) {
  return dtype >= DType::int8 && dtype <= DType::int64;
}
constexpr bool is_unsigned_integer(DType dtype) {
  return dtype >= DType::uint8 && dtype <= DType::uint64;
}
constexpr bool is_integer(DType dtype) {
  return is_signed_integer(dtype) || is_unsigned_integer(dtype);
}

template <class T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;
template <class T>
inline constexpr bool kIsFloat = kIsHalf<T> || std::is_floating_point_v<T>;

/// The integers of T's size.
template <class T>
using Unsigned = std::conditional_t<
    sizeof(T) == 1, std::uint8_t,
    std::conditional_t<sizeof(T) == 2, std::uint16_t,
                       std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>>;
template <class T>
using Signed = std::make_signed_t<Unsigned<T>>;

/// Every greater magnitude is NaN.
constexpr std::uint64_t bits_of_infinity(DType dtype) {
  if (is_float8(dtype)) return greatest_float8(dtype);
  if (dtype == DType::float64) return 0x7FF0000000000000;
  return dtype == DType::float32 ? 0x7F800000 : dtype == DType::bfloat16 ? 0x7F80 : 0x7C00;
}

/// The unsigned dtype of this size.
constexpr DType unsigned_dtype(std::size_t bytes) {
  return static_cast<DType>(static_cast<int>(DType::uint8) + std::countr_zero(bytes));
}

/// The dtype of 8 bytes that holds every value of `dtype`.
constexpr DType widest_like(DType dtype) {
  return is_float(dtype) ? DType::float64 : dtype == DType::uint64 ? dtype : DType::int64;
}

/// For an 8-bit float where a dtype is to be written, or computed in.
[[noreturn]] void refuse_float8(DType dtype);

/// Calls `visitor.operator()<T>()` with the C++ type that stores `dtype`. Throws for the 8-bit
/// floats, which have none: no loop is compiled for them, since they are widened on their way in.
template <class Visitor>
constexpr decltype(auto) visit_dtype(DType dtype, const Visitor& visitor) {
  // clang-format off
  switch (dtype) {
    case DType::boolean:  return visitor.template operator()<Bool>();
    case DType::int8:     return visitor.template operator()<std::int8_t>();
    case DType::int16:    return visitor.template operator()<std::int16_t>();
    case DType::int32:    return visitor.template operator()<std::int32_t>();
    case DType::int64:    return visitor.template operator()<std::int64_t>();
    case DType::uint8:    return visitor.template operator()<std::uint8_t>();
    case DType::uint16:   return visitor.template operator()<std::uint16_t>();
    case DType::uint32:   return visitor.template operator()<std::uint32_t>();
    case DType::uint64:   return visitor.template operator()<std::uint64_t>();
    case DType::float16:  return visitor.template operator()<Float16>();
    case DType::bfloat16: return visitor.template operator()<BFloat16>();
    case DType::float32:  return visitor.template operator()<float>();
    case DType::float64:  break;
    case DType::float8_e4m3fn:
    case DType::float8_e5m2: refuse_float8(dtype);
  }
  // clang-format on
  return visitor.template operator()<double>();
}

struct IntegerRange {
  std::int64_t lowest;
  std::uint64_t highest;
};

/// The values of an integer dtype or of bool.
IntegerRange integer_range(DType dtype);

/// Elements may be unaligned, so all scalar access goes through these two.
template <class T>
T read_element(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void write_element(T value, std::byte* to) {
  std::memcpy(to, &value, sizeof value);
}

}  // namespace tenfold
