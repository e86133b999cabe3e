#pragma once

// Cuts a reduction into *slabs* of whole sets, for callers that hold a state for each set and must
// bound their memory.

#include <cstdint>

#include "core/tensor_checks.hpp"
#include "plan/nest.hpp"

namespace tenfold::plan {

struct Slab {
  /// The part of a view that lies in the slab. The view broadcasts to the `whole` shape.
  template <class Pointer>
  [[nodiscard]] BasicView<Pointer> of(BasicView<Pointer> view, const Dims& whole) const {
    view.strides = broadcast_strides(view, whole, "tensor");
    view.shape = shape;
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis < whole.size(); ++axis)
      offset += first[axis] * view.strides[axis];
    using Byte = std::conditional_t<std::is_same_v<Pointer, void*>, std::byte, const std::byte>;
    if (element_count(shape) > 0) view.data = static_cast<Byte*>(view.data) + offset;
    return view;
  }

  /// Its first index along each axis, and its extents.
  Dims first;
  Dims shape;
};

/// Calls `visit(slab)` for slabs of at most `most_sets` sets, in row-major order. A shape with no
/// sets is one slab.
template <class Visitor>
void for_each_slab(const Dims& shape, std::uint32_t reduced_axes, std::int64_t most_sets,
                   const Visitor& visit) {
  Slab slab = {shape, shape};
  std::ranges::fill(slab.first, 0);
  Dims blocks = shape;
  bool has_sets = true;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if ((reduced_axes >> axis & 1U) != 0) continue;
    has_sets = has_sets && shape[axis] > 0;
    blocks[axis] = std::clamp<std::int64_t>(shape[axis], 1, most_sets);
    most_sets = blocks[axis] < shape[axis] ? 1 : most_sets / blocks[axis];
  }
  if (!has_sets) return visit(std::as_const(slab));
  for (std::size_t axis = 0;;) {
    for (axis = 0; axis < shape.size(); ++axis)
      slab.shape[axis] = std::min(blocks[axis], shape[axis] - slab.first[axis]);
    visit(std::as_const(slab));
    for (; axis > 0; slab.first[--axis] = 0) {
      slab.first[axis - 1] += blocks[axis - 1];
      if (slab.first[axis - 1] < shape[axis - 1]) break;
    }
    if (axis == 0) return;
  }
}

}  // namespace tenfold::plan
