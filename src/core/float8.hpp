#pragma once

// The 8-bit floats, which Tenfold reads and never writes. Widening is exact, and is written without
// branches so that loops over it vectorise.

#include <bit>
#include <cstdint>

#include "tenfold/dtype.hpp"

namespace tenfold {

constexpr bool is_float8(DType dtype) {
  return dtype == DType::float8_e4m3fn || dtype == DType::float8_e5m2;
}

/// The dtype in which an element takes part in a call. It decides the result's dtype and bound.
constexpr DType read_as(DType stored) { return is_float8(stored) ? DType::float32 : stored; }

/// The bits of the greatest magnitude that is not NaN. That is infinity in E5M2, and 448 in E4M3,
/// which has no infinity.
constexpr std::uint32_t greatest_float8(DType dtype) {
  return dtype == DType::float8_e5m2 ? 0x7CU : 0x7EU;
}

constexpr float float8_to_float(std::uint8_t byte, DType dtype) {
  const bool is_e5m2 = dtype == DType::float8_e5m2;
  const std::uint32_t fraction_bits = is_e5m2 ? 2 : 3;
  const std::uint32_t bias = is_e5m2 ? 15 : 7;
  const float least_step = is_e5m2 ? 0x1p-16F : 0x1p-9F;

  const std::uint32_t magnitude = byte & 0x7FU;
  const std::uint32_t normal = (magnitude << (23 - fraction_bits)) + ((127 - bias) << 23U);
  const auto subnormal = std::bit_cast<std::uint32_t>(
      static_cast<float>(static_cast<std::int32_t>(magnitude)) * least_step);
  // With `?:`, GCC would move the multiplication into a branch, and then not vectorise.
  const auto choose = [](bool condition, std::uint32_t chosen, std::uint32_t other) {
    const std::uint32_t mask = 0U - static_cast<std::uint32_t>(condition);
    return (chosen & mask) | (other & ~mask);
  };
  std::uint32_t bits = choose(magnitude < 1U << fraction_bits, subnormal, normal);
  if (is_e5m2) bits = choose(magnitude == greatest_float8(dtype), 0x7F800000U, bits);
  bits = choose(magnitude > greatest_float8(dtype), 0x7FC00000U, bits);
  return std::bit_cast<float>(bits | (byte & 0x80U) << 24U);
}

}  // namespace tenfold
