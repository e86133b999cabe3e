#pragma once

// The 16-bit floats. Narrowing rounds to nearest, ties to even, and is written without branches so
// that loops over it vectorise. All of it assumes the default floating-point mode.

#include <bit>
#include <cstdint>

namespace tenfold {

enum class Float16 : std::uint16_t {};
enum class BFloat16 : std::uint16_t {};

constexpr float to_float(BFloat16 value) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(value) << 16U);
}

constexpr float to_float(Float16 value) {
  const auto bits = static_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = (bits & 0x7FFFU) << 13U;
  // Multiplying moves the exponent's bias from 15 to 127, and normalises a subnormal.
  const auto finite = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) * 0x1p112F);
  const std::uint32_t special = (bits & 0x7C00U) == 0x7C00U ? 0x7F800000U : 0U;
  return std::bit_cast<float>(finite | special | (bits & 0x8000U) << 16U);
}

constexpr BFloat16 to_bfloat16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t rounded = (bits + 0x7FFFU + (bits >> 16U & 1U)) >> 16U;
  return static_cast<BFloat16>((bits & 0x7FFFFFFFU) > 0x7F800000U ? 0x7FC0U : rounded);
}

constexpr Float16 to_float16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7FFFFFFFU;
  // The last place of 0.5 is 2^-24, float16's smallest step, so the addition does the rounding.
  const std::uint32_t subnormal =
      std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3F000000U;
  const std::uint32_t normal = (magnitude - (112U << 23U) + 0xFFFU + (bits >> 13U & 1U)) >> 13U;
  const std::uint32_t is_small = 0U - static_cast<std::uint32_t>(magnitude < 113U << 23U);
  std::uint32_t result = (subnormal & is_small) | (normal & ~is_small);
  result = result > 0x7C00U ? 0x7C00U : result;
  result = magnitude > 0x7F800000U ? 0x7E00U : result;
  return static_cast<Float16>(result | (bits >> 16U & 0x8000U));
}

inline constexpr std::uint64_t kBitsBelowOdd = (std::uint64_t{1} << 39U) - 1;

/// Narrows so that a second rounding, to 16 bits, gives what one direct rounding would: the
/// dropped bits are folded into a low bit that even a float32 subnormal near bfloat16's range has.
constexpr float round_to_odd(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  return static_cast<float>(
      std::bit_cast<double>((bits | ((bits & kBitsBelowOdd) + kBitsBelowOdd)) & ~kBitsBelowOdd));
}

}  // namespace tenfold
