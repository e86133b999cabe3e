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

/// What only some ops have.
struct Extras {
  /// The second operand. It broadcasts to the input's shape.
  const View* operand = nullptr;
  const MutableView* second_output = nullptr;
  /// The results are a state that can be merged with others, as several planes laid out alike.
  bool partial = false;
  double epsilon = 0;
  /// Where the input and the output must lie.
  Device device = {};
};

/// A tensor beside the input or the output.
struct Companion {
  DType dtype;
  bool swapped;
  ByteSpan span;
};

/// The view's strides, or the dense ones. Throws unless it is a well-formed tensor on the CPU.
Dims checked_strides(const View& view, const char* role);
/// The same, with 0 where the view broadcasts to `shape`. Throws if it does not.
Dims broadcast_strides(const View& view, const Dims& shape, const char* role);
ByteSpan span_of(const Dims& shape, const Dims& strides, DType dtype);
/// Throws unless the axes nest, so that no two elements share a byte.
void check_writable(const Dims& shape, const Dims& strides, DType dtype);
bool overlap(const void* a, ByteSpan a_span, const void* b, ByteSpan b_span);
/// Throws if an integer dtype cannot hold it.
Element to_element(const Scalar& scalar, DType dtype);
/// Throws for an option that the op does not take.
void check_options(const OpRow& row, const Options& options);

/// A reduction whose arguments have been checked: what every back end starts from.
struct Problem {
  /// Throws `Error` for arguments that make no sense. The views' pointers are not looked at.
  Problem(Op op, const View& input, const Axes& axes, const MutableView& output,
          const Options& options, const Extras& extras = {});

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

  /// The second operand or the mask. Its strides are empty without one.
  std::optional<Companion> other;
  Dims other_strides;
  bool masked;
  /// It is laid out like the first, in elements.
  std::optional<Companion> second_output;
  bool partial;
  double correction;
  double epsilon;

 private:
  void add_other(const View& view);
  void add_second_output(const MutableView& first, const Dims& first_strides,
                         const MutableView& second);
};

}  // namespace tenfold
