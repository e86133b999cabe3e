#include "core/tensor_checks.hpp"

#include "core/dtype_traits.hpp"
#include "core/fail.hpp"
#include "tenfold/typed_view.hpp"

namespace tenfold {
namespace {

// Leaves room to add a few offsets, or to scale a stride by a small factor, without overflow.
constexpr std::int64_t kMaxSpan = std::int64_t{1} << 56;

/// Whether each axis steps past all that the axes of smaller stride span, as in any slice or
/// transpose of a dense tensor. No two elements then share a byte.
bool is_nested(const Dims& shape, const Dims& strides, DType dtype) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    auto inside = static_cast<std::int64_t>(size_of(dtype));
    for (std::size_t other = 0; other < shape.size(); ++other) {
      if (other != axis && shape[other] > 1 &&
          std::abs(strides[other]) <= std::abs(strides[axis])) {
        inside += (shape[other] - 1) * std::abs(strides[other]);
      }
    }
    if (std::abs(strides[axis]) < inside) return false;
  }
  return true;
}

}  // namespace

template <class Pointer>
Dims checked_strides(const BasicView<Pointer>& view, const char* role, Device device) {
  if (view.device.type != device.type ||
      (device.type != DeviceType::cpu && view.device.index != device.index)) {
    fail(ErrorCode::unsupported_device, "the {} must be on {}", role,
         device.type == DeviceType::cpu ? "the CPU" : formatted("CUDA device {}", device.index));
  }
  element_count(view.shape);
  if (view.strides.empty()) return dense_strides(view.shape, view.dtype);
  if (view.strides.size() != view.shape.size()) {
    fail(ErrorCode::invalid_argument, "the {} has shape {} but strides {}", role,
         to_string(view.shape), to_string(view.strides));
  }
  return view.strides;
}

template Dims checked_strides(const View&, const char*, Device);
template Dims checked_strides(const MutableView&, const char*, Device);

Dims broadcast_strides(const View& view, const Dims& shape, const char* role, Device device) {
  const Dims own = checked_strides(view, role, device);
  Dims strides = shape;
  bool fits = own.size() <= shape.size();
  for (std::size_t back = 1; fits && back <= shape.size(); ++back) {
    const std::int64_t extent = back <= own.size() ? view.shape[own.size() - back] : 1;
    fits = extent == 1 || extent == shape[shape.size() - back];
    strides[shape.size() - back] = extent == 1 ? 0 : own[own.size() - back];
  }
  if (!fits) {
    fail(ErrorCode::shape_mismatch, "the {} has shape {}, which does not broadcast to {}", role,
         to_string(view.shape), to_string(shape));
  }
  return strides;
}

ByteSpan span_of(const Dims& shape, const Dims& strides, DType dtype) {
  Int128 begin = 0;
  Int128 end = size_of(dtype);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return {};
    const Int128 reach = Int128{shape[axis] - 1} * strides[axis];
    (reach < 0 ? begin : end) += reach;
  }
  if (end - begin > kMaxSpan) {
    fail(ErrorCode::limit_exceeded, "shape {} with strides {} spans over 2^56 bytes",
         to_string(shape), to_string(strides));
  }
  return {static_cast<std::int64_t>(begin), static_cast<std::int64_t>(end)};
}

void check_writable(const Dims& shape, const Dims& strides, DType dtype) {
  if (is_nested(shape, strides, dtype)) return;
  fail(ErrorCode::invalid_argument, "the output's axes overlap or interleave: shape {}, strides {}",
       to_string(shape), to_string(strides));
}

bool overlap(const void* a, ByteSpan a_span, const void* b, ByteSpan b_span) {
  const std::intptr_t b_from_a =
      reinterpret_cast<std::intptr_t>(b) - reinterpret_cast<std::intptr_t>(a);
  return a_span.begin < a_span.end && b_span.begin < b_span.end &&
         a_span.begin < b_from_a + b_span.end && b_from_a + b_span.begin < a_span.end;
}

Dims byte_strides(const Dims& strides, DType dtype) {
  Dims bytes = strides;
  for (std::int64_t& stride : bytes) {
    if (__builtin_mul_overflow(stride, size_of(dtype), &stride))
      fail(ErrorCode::limit_exceeded, "strides {} take over 2^63 bytes", to_string(strides));
  }
  return bytes;
}

void check_within(const View& view, std::size_t count) {
  const ByteSpan span = span_of(view.shape, checked_strides(view, "view"), view.dtype);
  if (span.begin >= 0 && static_cast<std::size_t>(span.end) / size_of(view.dtype) <= count) return;
  fail(ErrorCode::shape_mismatch, "a view of shape {} reaches outside its {} elements",
       to_string(view.shape), count);
}

}  // namespace tenfold
