#pragma once

// What must hold of a view before any element of it is touched.

#include <cstdint>

#include "tenfold/view.hpp"

namespace tenfold {

/// The bytes that a tensor occupies, relative to its pointer. Empty for an empty tensor.
struct ByteSpan {
  std::int64_t begin;
  std::int64_t end;
};

/// The view's strides, or the dense ones. Throws unless it is a well-formed tensor on `device`.
/// `role` names it in the message.
template <class Pointer>
Dims checked_strides(const BasicView<Pointer>& view, const char* role, Device device = {});

/// The same, with 0 where the view broadcasts to `shape`. Throws if it does not.
Dims broadcast_strides(const View& view, const Dims& shape, const char* role, Device device = {});

ByteSpan span_of(const Dims& shape, const Dims& strides, DType dtype);

/// Throws unless the axes nest, so that no two elements share a byte.
void check_writable(const Dims& shape, const Dims& strides, DType dtype);

bool overlap(const void* a, ByteSpan a_span, const void* b, ByteSpan b_span);

}  // namespace tenfold
