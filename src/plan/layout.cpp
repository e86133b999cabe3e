#include "plan/layout.hpp"

namespace tenfold::plan {

Layout::Layout(const Call& call) {
  const Space& space = call.space;
  const bool indexed = call.order_matters();
  const bool reads = space.set_size > 0;
  const std::optional<Operand>& other = call.selection ? call.weight : call.other;
  std::int64_t index_step = indexed ? 1 : 0;
  for (std::size_t axis = space.shape.size(); axis-- > 0 && space.set_count > 0;) {
    const std::int64_t extent = space.shape[axis];
    const bool reduces = space.reduces(axis);
    if (extent == 1 || (reduces && !reads)) continue;
    AxisOffsets strides = {
        reads ? call.input.strides[axis] : 0, reduces ? index_step : call.output_strides[axis],
        reads ? stride_along(other, axis) : 0, reads ? stride_along(call.mask, axis) : 0};
    if (reduces) index_step *= extent;
    // An arg op's kernels must meet elements in the order of their indices.
    if (strides[kInput] < 0 && !(reduces && indexed)) {
      start = advanced(start, strides, extent - 1);
      strides = advanced({}, strides, -1);
    }
    (reduces ? reduced : kept).insert(extent, strides);
  }
  kept.merge();
  reduced.merge();
}

}  // namespace tenfold::plan
