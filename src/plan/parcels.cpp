#include "plan/parcels.hpp"

#include "plan/tuning.hpp"

namespace tenfold::plan {

Parcels::Parcels(const Call& call, std::int64_t element_bytes, bool converts)
    : element_bytes(element_bytes), set_size(call.space.set_size) {
  const Space& space = call.space;
  for (std::size_t axis = space.shape.size(); axis-- > 0 && space.set_count * set_size > 0;) {
    (space.reduces(axis) ? reduced : kept)
        .insert(space.shape[axis], {call.output_strides[axis], call.input.strides[axis],
                                    stride_along(call.weight, axis), stride_along(call.bias, axis),
                                    stride_along(call.mask, axis), 0});
  }
  kept.merge();
  reduced.merge();
  const auto& inner = kept[0].depth() < reduced[0].depth() ? kept[0] : reduced[0];
  const bool is_short = inner.extent < tuning::kLeastDirectLine;
  cut_blocks(is_short && set_size < tuning::kLeastDirectLine ? tuning::kTransposedBlockBytes
                                                             : tuning::kNormalizedBlockBytes);
  const bool is_adjacent =
      inner.strides[kSource] == static_cast<std::int64_t>(size_of(call.input.dtype));
  is_buffered = (is_short || converts || !is_adjacent) && block_bytes <= tuning::kMaxBufferedBytes;
  transposes = is_buffered && is_short;
}

/// A parcel has all of each reduced loop. It takes the kept ones whole from the inside out, cuts
/// one, and has one index of the rest.
void Parcels::cut_blocks(std::int64_t most_bytes) {
  block_bytes = std::clamp<std::int64_t>(set_size, 1, std::int64_t{1} << 40U) * element_bytes;
  std::int64_t room =
      std::clamp<std::int64_t>(most_bytes / block_bytes, 1, tuning::kMaxNormalizedSets);
  std::int64_t wanted_width = tuning::kNormalizedLineBytes / element_bytes;
  for (auto& loop : kept) {
    const std::int64_t most =
        loop.depth() < reduced[0].depth() ? std::max(room, wanted_width) : room;
    // Whole vectors, or whole groups of the row kernel's streams.
    const std::int64_t multiple = most >= 64 ? 32 : most >= 8 ? 4 : 1;
    loop.cut_evenly(loop.extent <= most ? most : most - most % multiple, multiple);
    room = loop.blocks == 1 ? std::max<std::int64_t>(room / loop.block, 1) : 1;
    wanted_width = loop.blocks == 1 ? std::max<std::int64_t>(wanted_width / loop.block, 1) : 1;
    block_bytes *= loop.block;
  }
}

ParcelLayout Parcels::layout_of(const Box<kEpilogueRoles>& block) const {
  ParcelLayout layout;
  EpilogueNest& loops = layout.loops;
  for (std::size_t i = 0; i < kept.size(); ++i) {
    auto strides = kept[i].strides;
    strides[kFactor] = 1;
    loops.insert(block.extents[i], strides);
  }
  for (const auto& loop : reduced) loops.insert(loop.extent, loop.strides);

  if (transposes) {
    // Short sets always become columns, so that a row has the same bits alone as in a batch.
    const bool as_columns = set_size < tuning::kLeastDirectLine;
    if (as_columns && block.size == 1) loops.push_back({1, {0, 0, 0, 0, 0, 1}, 1, 1});
    auto* const longest = std::ranges::max_element(loops, {}, [&](const auto& loop) {
      return as_columns ? loop.extent * loop.strides[kFactor] : loop.extent;
    });
    std::rotate(loops.begin(), longest, longest + 1);
  }
  std::int64_t sets = 1;
  std::int64_t& place = layout.buffer_elements = 1;
  for (auto& loop : loops) {
    if (is_buffered) {
      layout.copy_in.append(loop.extent, {place, loop.strides[kSource]});
      layout.copy_out.append(loop.extent, {place, loop.strides[kTarget]});
      loop.strides[kSource] = loop.strides[kTarget] = place * element_bytes;
      // A lone column gets an idle neighbour, or the planner would take it for a row.
      loop.extent = std::max<std::int64_t>(loop.extent, 2);
      // The gap after a column's rows keeps them from being taken for one wide row.
      const bool gets_gap = transposes && place == 1 && loop.strides[kFactor] != 0;
      place = place * loop.extent + (gets_gap ? tuning::kLineBytes / element_bytes : 0);
    }
    if (loop.strides[kFactor] != 0) loop.strides[kFactor] = std::exchange(sets, sets * loop.extent);
  }
  for (Nest<2>* copy : {&layout.copy_in, &layout.copy_out}) {
    // The copies move lines whose elements are adjacent in the buffer.
    if (copy->empty() || (*copy)[0].strides[0] != 1) {
      copy->push_back({1, {1, 0}, 1, 1});
      std::ranges::rotate(*copy, copy->end() - 1);
    }
    if (copy->size() < 2) copy->push_back({1, {}, 1, 1});
  }
  return layout;
}

}  // namespace tenfold::plan
