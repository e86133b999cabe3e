#include "graph/tensor.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/fail.hpp"
#include "graph/elements.hpp"

namespace tenfold::graph {

Tensor Tensor::borrow(const void* data, DType dtype, const Dims& shape) {
  return {static_cast<const std::byte*>(data), dtype, shape, dense_strides(shape, dtype)};
}

Tensor Tensor::allocate(DType dtype, const Dims& shape) {
  Tensor tensor = borrow(nullptr, dtype, shape);
  tensor.buffer_bytes = tensor.bytes();
  void* memory = std::malloc(std::max<std::size_t>(tensor.buffer_bytes, 1));
  if (memory == nullptr) {
    fail(ErrorCode::out_of_memory, "there is no memory for {} {}, which takes {} bytes",
         name_of(dtype), to_string(shape), tensor.buffer_bytes);
  }
  tensor.buffer.reset(static_cast<std::byte*>(memory), &std::free);
  tensor.data = tensor.buffer.get();
  return tensor;
}

Tensor Tensor::integers(std::span<const std::int64_t> values) {
  Tensor tensor = allocate(DType::int64, {static_cast<std::int64_t>(values.size())});
  store_elements(values.data(), values.size(), tensor.dtype, tensor.to_fill());
  return tensor;
}

Tensor Tensor::scalar(double value, DType dtype) {
  Tensor tensor = allocate(dtype, {});
  store_elements(&value, 1, dtype, tensor.to_fill());
  return tensor;
}

std::size_t Tensor::bytes() const { return static_cast<std::size_t>(count()) * size_of(dtype); }

bool Tensor::dense() const {
  const Tensor line = merged();
  return count() < 2 ||
         (line.rank() == 1 && line.strides[0] == static_cast<std::int64_t>(size_of(dtype)));
}

bool Tensor::exclusive() const {
  return buffer.use_count() == 1 && data == buffer.get() && dense() && bytes() == buffer_bytes;
}

Tensor Tensor::broadcast_to(const Dims& wider) const {
  Tensor result = *this;
  result.shape = result.strides = wider;
  const std::size_t added = wider.size() - rank();
  for (std::size_t axis = 0; axis < wider.size(); ++axis) {
    result.strides[axis] = axis < added || shape[axis - added] == 1 ? 0 : strides[axis - added];
  }
  return result;
}

Tensor Tensor::permuted(const Dims& order) const {
  Tensor result = *this;
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    result.shape[axis] = shape[static_cast<std::size_t>(order[axis])];
    result.strides[axis] = strides[static_cast<std::size_t>(order[axis])];
  }
  return result;
}

Tensor Tensor::sliced(std::size_t axis, std::int64_t first, std::int64_t extent,
                      std::int64_t step) const {
  Tensor result = *this;
  result.shape[axis] = extent;
  if (result.count() > 0) result.data += first * strides[axis];
  if (extent > 1) result.strides[axis] *= step;
  return result;
}

Tensor Tensor::merged() const {
  Tensor result = {data, dtype, {}, {}, buffer, buffer_bytes};
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    if (shape[axis] == 1) continue;
    const std::size_t last = result.rank() - 1;
    if (result.rank() > 0 && result.strides[last] == Int128{strides[axis]} * shape[axis]) {
      result.shape[last] *= shape[axis];
      result.strides[last] = strides[axis];
    } else {
      result.shape.push_back(shape[axis]);
      result.strides.push_back(strides[axis]);
    }
  }
  return result;
}

std::optional<Tensor> Tensor::viewed_as(const Dims& new_shape) const {
  Tensor result = *this;
  result.shape = new_shape;
  result.strides = dense_strides(new_shape, dtype);
  if (dense()) return result;
  // From the inside out, each new axis must be a whole part of one run of evenly spaced elements.
  const Tensor runs = merged();
  std::size_t run = runs.rank() - 1;
  std::int64_t taken = 1;
  for (std::size_t axis = new_shape.size(); axis-- > 0;) {
    if (new_shape[axis] == 1) continue;
    if (taken == runs.shape[run]) {
      --run;
      taken = 1;
    }
    if (runs.shape[run] / taken % new_shape[axis] != 0) return std::nullopt;
    result.strides[axis] = runs.strides[run] * taken;
    taken *= new_shape[axis];
  }
  return result;
}

}  // namespace tenfold::graph
