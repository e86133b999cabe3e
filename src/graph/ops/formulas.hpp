#pragma once

// The arithmetic of the element-wise ops, as loops over dense blocks of one lane type.

#include <array>
#include <cstddef>
#include <span>
#include <string_view>

namespace tenfold::graph::ops {

inline constexpr std::size_t kMaxOperands = 3;

using BlockLoop = void (*)(const std::array<const void*, kMaxOperands>& operands, std::size_t count,
                           void* results);

struct Loops {
  std::size_t operands;
  /// Null for a lane type that the op does not take.
  BlockLoop float32 = nullptr;
  BlockLoop float64 = nullptr;
  BlockLoop int64 = nullptr;
  BlockLoop uint64 = nullptr;
};

/// An attribute that becomes one more operand.
struct Parameter {
  std::string_view name = {};
  float otherwise = 0;
};

struct Formula {
  std::string_view type;
  Loops loops;
  bool gives_bool = false;
  std::array<Parameter, 2> parameters = {};
};

std::span<const Formula> formulas();

/// The name must be in the table.
const Formula& formula_of(std::string_view type);

}  // namespace tenfold::graph::ops
