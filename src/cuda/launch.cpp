#include "cuda/launch.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/fail.hpp"
#include "plan/schedule.hpp"

namespace tenfold::cuda {
namespace {

using plan::divide_up;

// These follow from the sizes of current GPUs, and have not been tuned on one.

/// About two waves on 132 multiprocessors. With a quarter as many tiles, the reduced axes are not
/// sliced.
constexpr std::int64_t kWantedBlocks = 2048;
/// The packs that a thread should read, to pay for its part in the merge.
constexpr std::int64_t kLeastRun = 16;
/// The elements that one state absorbs. A plain float64 sum then loses at most 2^-39 of its terms.
constexpr std::int64_t kLongestRun = 1 << 14;
/// Rows that a narrow view needs, to pay for its second launch.
constexpr std::int64_t kTall = 4096;

/// The power of two at or above `count`, from 1 to `most`.
int threads_for(std::int64_t count, int most) {
  return static_cast<int>(
      std::bit_ceil(static_cast<unsigned>(std::clamp<std::int64_t>(count, 1, most))));
}

Nest nest_of(const plan::AxisNest& loops, int pack, bool empty) {
  Nest nest = {};
  nest.elements = {loops[0].extent, loops[0].strides[plan::kInput],
                   loops[0].strides[plan::kOutput]};
  nest.packs = empty ? 0 : 1;
  for (const plan::AxisLoop& loop : loops) {
    if (nest.depth > 0 && loop.extent == 1) continue;
    const int size = nest.depth == 0 ? pack : 1;
    nest.loops[nest.depth++] = {divide_up(loop.extent, size), loop.strides[plan::kInput] * size,
                                loop.strides[plan::kOutput] * size};
    nest.packs *= divide_up(loop.extent, size);
  }
  return nest;
}

/// A thread, part of a warp, a warp or a block for each row, by its length; or a tile for columns.
void arrange(Launch& launch, std::int64_t longest_run, bool may_slice) {
  const std::int64_t packs = launch.reduced.packs;
  if (launch.across) {
    launch.lanes =
        threads_for(packs / (2 * kLeastRun),
                    kBlockThreads / threads_for(launch.kept.loops[0].count, kWarpThreads));
  } else {
    launch.lanes = std::max(threads_for(packs / 4, kWarpThreads),
                            threads_for(packs / kLeastRun, kBlockThreads));
  }
  launch.width = kBlockThreads / launch.lanes;
  launch.tiles = divide_up(launch.kept.packs, launch.width);
  const std::int64_t run = std::max<std::int64_t>(divide_up(packs, launch.lanes), 1);
  const std::int64_t wanted = launch.tiles < kWantedBlocks / 4
                                  ? kWantedBlocks / std::max<std::int64_t>(launch.tiles, 1)
                                  : 1;
  const std::int64_t sliced_run =
      may_slice ? std::min({run, longest_run, std::max(divide_up(run, wanted), 2 * kLeastRun)})
                : run;
  launch.slice_length = sliced_run * launch.lanes;
  launch.slices = divide_up(run, sliced_run);
}

/// Joins rows until they are whole packs, so that the loads are wide.
void lay_narrow_rows_abreast(Launch& launch, plan::AxisNest& kept, plan::AxisNest& reduced,
                             const Sizes& sizes) {
  plan::AxisLoop& columns = kept[0];
  plan::AxisLoop& rows = reduced[0];
  const bool dense = columns.strides[plan::kInput] == sizes.element_bytes &&
                     rows.strides[plan::kInput] == columns.extent * columns.strides[plan::kInput] &&
                     reduced[1].extent == 1;
  if (!launch.across || !dense || rows.extent < kTall) return;
  launch.abreast = sizes.pack_across /
                   static_cast<int>(std::gcd<std::int64_t>(columns.extent, sizes.pack_across));
  launch.abreast_step = rows.strides[plan::kOutput];
  launch.last_row_width = ((rows.extent - 1) % launch.abreast + 1) * columns.extent;
  columns.extent *= launch.abreast;
  rows.extent = divide_up(rows.extent, launch.abreast);
  rows.strides[plan::kInput] *= launch.abreast;
  rows.strides[plan::kOutput] *= launch.abreast;
}

/// Each output's states are a row of the scratch.
Launch merge_of(plan::AxisNest kept, std::int64_t partials, int state_bytes) {
  std::int64_t stride = partials * state_bytes;
  for (plan::AxisLoop& loop : kept) {
    loop.strides[plan::kInput] = stride;
    stride *= loop.extent;
  }
  Launch launch = {};
  launch.abreast = 1;
  launch.kept = nest_of(kept, 1, false);
  plan::AxisNest row;
  row.push_back({partials, {state_bytes}, 1, partials});
  launch.reduced = nest_of(row, 1, false);
  arrange(launch, 0, false);
  return launch;
}

}  // namespace

Stages::Stages(const Call& call, const plan::Layout& layout, const Sizes& sizes, bool staged)
    : first() {
  plan::AxisNest kept = layout.kept;
  plan::AxisNest reduced = layout.reduced;
  first.across = kept[0].depth() < reduced[0].depth();
  first.abreast = 1;
  first.columns = first.last_row_width = kept[0].extent;
  lay_narrow_rows_abreast(first, kept, reduced, sizes);
  first.kept = nest_of(kept, first.across ? sizes.pack_across : 1, call.space.set_count == 0);
  first.reduced = nest_of(reduced, first.across ? 1 : sizes.pack_along, call.space.set_size == 0);
  arrange(first, kLongestRun / (first.across ? 1 : sizes.pack_along), true);
  if (call.space.set_count == 0 || !(staged || first.slices > 1 || first.abreast > 1)) return;

  first.partials = first.slices * first.abreast;
  if (first.partials > (std::int64_t{1} << 56U) / sizes.state_bytes / call.space.set_count)
    fail(ErrorCode::out_of_memory, "its scratch would take over 2^56 bytes");
  scratch_bytes =
      static_cast<std::size_t>(call.space.set_count * first.partials * sizes.state_bytes);
  second = merge_of(layout.kept, first.partials, sizes.state_bytes);
}

}  // namespace tenfold::cuda
