#pragma once

// Reading elements as numbers, and writing results. Integers of one size share their kernels, so
// they are read as unsigned.

#include <bit>
#include <cmath>
#include <limits>

#include "algebra/lanes.hpp"

namespace tenfold::cuda {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// What the readers and the finishes need to know of a call.
struct Parameters {
  Settings settings;
  Map map;
  bool multiplies;
  bool compares_truths;
  bool last;

  DType input;
  /// Of a signed integer or a float; otherwise 0.
  std::uint64_t sign_bit;
  /// The bits of a float's infinity; otherwise 0.
  std::uint64_t infinity;
  /// The bits of `initial`, or else of the identity, for the ops that compare.
  std::uint64_t start;

  DType output;
  int output_bytes;
  bool output_swapped;
};

/// An integer, modulo 2^64.
template <class Bits>
TENFOLD_INLINE std::uint64_t widened(const Parameters& p, Bits bits) {
  if (sizeof(Bits) == 1 && p.input == DType::boolean) return bits != 0 ? 1 : 0;
  return (bits ^ p.sign_bit) - p.sign_bit;
}

template <class Bits>
TENFOLD_INLINE bool is_negative(const Parameters& p, Bits bits) {
  return (bits & p.sign_bit) != 0;
}

template <class Bits>
TENFOLD_INLINE std::uint64_t magnitude_of(const Parameters& p, Bits bits) {
  return is_negative(p, bits) ? 0 - widened(p, bits) : widened(p, bits);
}

/// As float for the floats that fit one, and otherwise as double.
template <class T>
TENFOLD_INLINE auto real_of(const Parameters& p, T element) {
  if constexpr (kIsHalf<T>) {
    return to_float(element);
  } else if constexpr (kIsFloat<T>) {
    return element;
  } else {
    const auto magnitude = static_cast<double>(magnitude_of(p, element));
    return is_negative(p, element) ? -magnitude : magnitude;
  }
}

// A finisher gives the bits of its result.

/// Truncates to an integer type, saturating, with 0 for NaN.
TENFOLD_INLINE std::uint64_t bits_of_real(const Parameters& p, double value) {
  if (p.output == DType::float32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  if (p.output == DType::float64) return std::bit_cast<std::uint64_t>(value);
  if (p.output == DType::float16)
    return static_cast<std::uint64_t>(to_float16(round_to_odd(value)));
  if (p.output == DType::bfloat16)
    return static_cast<std::uint64_t>(to_bfloat16(round_to_odd(value)));
  if (std::isnan(value)) return 0;
  if (value >= static_cast<double>(p.settings.range.highest)) return p.settings.range.highest;
  if (value <= static_cast<double>(p.settings.range.lowest))
    return static_cast<std::uint64_t>(p.settings.range.lowest);
  return value < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(value))
                   : static_cast<std::uint64_t>(value);
}

TENFOLD_INLINE void store(const Parameters& p, std::uint64_t bits, std::byte* to) {
  const int size = p.output_bytes;
  const bool plain = !p.output_swapped &&
                     (reinterpret_cast<std::uintptr_t>(to) & static_cast<unsigned>(size - 1)) == 0;
  if (plain && size == 4) {
    *reinterpret_cast<std::uint32_t*>(to) = static_cast<std::uint32_t>(bits);
  } else if (plain && size == 8) {
    *reinterpret_cast<std::uint64_t*>(to) = bits;
  } else {
    for (int i = 0; i < size; ++i, bits >>= 8U)
      to[p.output_swapped ? size - 1 - i : i] = static_cast<std::byte>(bits);
  }
}

}  // namespace tenfold::cuda
