#include "plan/layout.hpp"

#include <utility>

#include "core/dtype_traits.hpp"

namespace tenfold::plan {
namespace {

Loop unblocked(std::int64_t extent, std::int64_t stride, std::int64_t step, std::int64_t other) {
  return {extent, stride, step, 1, extent, other};
}

/// Keeps `loops` sorted; of two at one depth, the earlier stays inner.
void insert(LoopList& loops, const Loop& loop) {
  loops.push_back(loop);
  for (std::size_t i = loops.size() - 1; i > 0 && depth_of(loops[i]) < depth_of(loops[i - 1]);
       --i) {
    std::swap(loops[i], loops[i - 1]);
  }
}

void merge_and_pad(const LoopList& sorted, LoopList& merged) {
  for (const Loop& loop : sorted) {
    Loop* inner = merged.empty() ? nullptr : &merged[merged.size() - 1];
    if (inner != nullptr && Int128{inner->stride} * inner->extent == loop.stride &&
        Int128{inner->step} * inner->extent == loop.step &&
        Int128{inner->other} * inner->extent == loop.other) {
      *inner = unblocked(inner->extent * loop.extent, inner->stride, inner->step, inner->other);
    } else {
      merged.push_back(loop);
    }
  }
  while (merged.size() < 2) merged.push_back(unblocked(1, 0, 0, 0));
}

}  // namespace

Layout::Layout(const Problem& problem) {
  const bool indexed = problem.row->result == ResultRule::index;
  LoopList sorted_kept;
  LoopList sorted_reduced;
  std::int64_t index_step = indexed ? 1 : 0;
  for (std::size_t axis = problem.shape.size(); axis-- > 0 && problem.output_count > 0;) {
    const std::int64_t extent = problem.shape[axis];
    const bool reduces = problem.reduces(axis);
    if (extent == 1 || (reduces && problem.set_size == 0)) continue;
    std::int64_t stride = problem.set_size == 0 ? 0 : problem.input_strides[axis];
    std::int64_t step = reduces ? index_step : problem.output_strides[axis];
    std::int64_t other = problem.other && problem.set_size > 0 ? problem.other_strides[axis] : 0;
    if (reduces) index_step *= extent;
    // An arg op's kernels must meet elements in the order of their indices.
    if (stride < 0 && !(reduces && indexed)) {
      input_offset += (extent - 1) * stride;
      output_offset += (extent - 1) * step;
      other_offset += (extent - 1) * other;
      other = -other;
      stride = -stride;
      step = -step;
    }
    insert(reduces ? sorted_reduced : sorted_kept, unblocked(extent, stride, step, other));
  }
  merge_and_pad(sorted_kept, kept);
  merge_and_pad(sorted_reduced, reduced);
}

}  // namespace tenfold::plan
