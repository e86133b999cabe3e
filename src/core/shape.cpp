#include <algorithm>
#include <cstdint>

#include "core/fail.hpp"
#include "tenfold/axes.hpp"
#include "tenfold/view.hpp"

namespace tenfold {

std::int64_t element_count(const Dims& shape) {
  // Zeros are passed over, so that the product of any of the extents is known to fit.
  std::int64_t count = 1;
  bool empty = false;
  for (const std::int64_t extent : shape) {
    if (extent < 0) {
      fail(ErrorCode::invalid_argument, "shape {} has a negative extent", to_string(shape));
    }
    empty = empty || extent == 0;
    if (extent != 0 && __builtin_mul_overflow(count, extent, &count)) {
      fail(ErrorCode::limit_exceeded, "shape {} has over 2^63 elements", to_string(shape));
    }
  }
  return empty ? 0 : count;
}

Dims broadcast_shape(const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims shape = a.size() < b.size() ? b : a;
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& extent = shape[shape.size() - shorter.size() + axis];
    if (extent == 1) extent = shorter[axis];
    if (shorter[axis] != 1 && shorter[axis] != extent) {
      fail(ErrorCode::shape_mismatch, "shapes {} and {} do not broadcast", to_string(a),
           to_string(b));
    }
  }
  return shape;
}

Dims dense_strides(const Dims& shape, DType dtype) {
  Dims strides = shape;
  auto stride = static_cast<std::int64_t>(size_of(dtype));
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    if (__builtin_mul_overflow(stride, std::max<std::int64_t>(shape[axis], 1), &stride)) {
      fail(ErrorCode::limit_exceeded, "shape {} takes over 2^63 bytes", to_string(shape));
    }
  }
  return strides;
}

std::uint32_t Axes::mask(std::size_t rank) const {
  if (rank > max_rank) fail(ErrorCode::limit_exceeded, "rank {} is over {}", rank, max_rank);
  if (all_) return static_cast<std::uint32_t>((std::uint64_t{1} << rank) - 1);
  const auto limit = static_cast<std::int64_t>(rank);
  std::uint32_t mask = 0;
  for (const std::int64_t axis : list_) {
    if (axis < -limit || axis >= limit) {
      fail(ErrorCode::axis_out_of_range, "axis {} is out of bounds for array of dimension {}", axis,
           rank);
    }
    const std::int64_t wrapped = axis < 0 ? axis + limit : axis;
    const std::uint32_t bit = 1U << wrapped;
    if ((mask & bit) != 0) {
      fail(ErrorCode::duplicate_axis, "duplicate value in 'axis': {} names axis {} twice",
           to_string(list_), wrapped);
    }
    mask |= bit;
  }
  return mask;
}

Dims result_shape(const Dims& input, const Axes& axes, bool keepdims) {
  const std::uint32_t mask = axes.mask(input.size());
  Dims shape;
  for (std::size_t axis = 0; axis < input.size(); ++axis) {
    if ((mask >> axis & 1U) == 0) {
      shape.push_back(input[axis]);
    } else if (keepdims) {
      shape.push_back(1);
    }
  }
  return shape;
}

}  // namespace tenfold
