#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "tenfold/view.hpp"

namespace tenfold::graph {

/// A strided tensor in native byte order. Once filled, it is never written again, so copies share
/// their elements.
struct Tensor {
  /// Dense, with elements yet to be written.
  static Tensor allocate(DType dtype, const Dims& shape);
  /// Of memory that outlives the tensor.
  static Tensor borrow(const void* data, DType dtype, const Dims& shape);
  static Tensor integers(std::span<const std::int64_t> values);
  /// Rank 0, holding `value` as nearly as the dtype can.
  static Tensor scalar(double value, DType dtype = DType::float64);

  [[nodiscard]] std::size_t rank() const { return shape.size(); }
  [[nodiscard]] std::int64_t count() const { return element_count(shape); }
  [[nodiscard]] std::size_t bytes() const;
  [[nodiscard]] bool dense() const;
  /// No one else can see the elements, and they fill their allocation.
  [[nodiscard]] bool exclusive() const;

  [[nodiscard]] View view() const { return {data, dtype, shape, strides}; }
  /// Of a tensor that `allocate` has just made.
  [[nodiscard]] std::byte* to_fill() const { return buffer.get(); }
  [[nodiscard]] MutableView view_to_fill() const { return {to_fill(), dtype, shape, strides}; }

  /// Views. Their arguments have been checked.
  [[nodiscard]] Tensor broadcast_to(const Dims& wider) const;
  [[nodiscard]] Tensor permuted(const Dims& order) const;
  [[nodiscard]] Tensor sliced(std::size_t axis, std::int64_t first, std::int64_t extent,
                              std::int64_t step = 1) const;
  /// The same elements in as few axes as strides allow.
  [[nodiscard]] Tensor merged() const;
  /// Nothing if no strides give the new shape.
  [[nodiscard]] std::optional<Tensor> viewed_as(const Dims& new_shape) const;

  const std::byte* data = nullptr;
  DType dtype = DType::float32;
  Dims shape = {};
  Dims strides = {};
  /// Null if borrowed.
  std::shared_ptr<std::byte[]> buffer = {};
  std::size_t buffer_bytes = 0;
};

}  // namespace tenfold::graph
