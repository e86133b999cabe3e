#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/op_table.hpp"
#include "tenfold/axes.hpp"
#include "tenfold/options.hpp"
#include "tenfold/view.hpp"

namespace tenfold {

/// The bytes that a tensor occupies, relative to its pointer. Empty for an empty tensor.
struct ByteSpan {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

/// One element of any dtype, in native byte order.
using Element = std::array<std::byte, 8>;

/// A reduction whose arguments have been checked: what every back end starts from.
struct Problem {
  /// Throws `Error` for arguments that make no sense. The views' pointers are not looked at.
  Problem(Op op, const View& input, const Axes& axes, const MutableView& output,
          const Options& options);

  [[nodiscard]] bool reduces(std::size_t axis) const { return (mask >> axis & 1U) != 0; }

  const OpRow* row;
  DType input_dtype;
  DType output_dtype;
  bool input_swapped;
  bool output_swapped;
  bool last;
  std::optional<Element> initial;

  std::uint32_t mask;
  Dims shape;
  Dims input_strides;
  /// One for each axis of the input; 0 for a reduced one.
  Dims output_strides;
  ByteSpan input_span;
  ByteSpan output_span;
  std::int64_t output_count = 1;
  /// How many elements fold into each output.
  std::int64_t set_size = 1;
};

}  // namespace tenfold
