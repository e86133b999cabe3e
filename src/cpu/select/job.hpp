#pragma once

#include <algorithm>
#include <atomic>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "cpu/select/selector.hpp"
#include "cpu/selection_loops.hpp"
#include "cpu/threads/buffer.hpp"
#include "cpu/threads/tasks.hpp"

namespace tenfold::cpu {

/// What the tasks of one run of a selector share.
template <class Key>
struct SelectionJob {
  SelectionJob(const Selector& selector, const Addresses& addresses)
      : selector(selector),
        call(selector.call),
        selection(selector.selection),
        schedule(selector.schedule),
        addresses(addresses),
        loops(selection_loops_of<Key>(selector.table)),
        results(static_cast<std::size_t>(selection.results)),
        tile_size(static_cast<std::size_t>(schedule.tile_size)),
        chunk_size(static_cast<std::size_t>(schedule.chunk_size)) {}

  /// It looks for an interrupt now and then, as does `chunk`.
  [[nodiscard]] plan::AxisBox tile(std::int64_t number) const {
    if (number % 16 == 15) check_interrupt();
    return {schedule.kept, number};
  }
  [[nodiscard]] plan::AxisBox chunk(std::int64_t number) const {
    if (number % 16 == 15) check_interrupt();
    return {schedule.reduced, number};
  }
  /// One set of a tile, as a tile.
  [[nodiscard]] plan::AxisBox set_of(plan::AxisBox tile, std::size_t set) const {
    tile.offsets = tile.offsets_of(schedule.kept, static_cast<std::int64_t>(set));
    std::ranges::fill(tile.extents, 1);
    tile.size = 1;
    return tile;
  }
  [[nodiscard]] std::int64_t work_of(const plan::AxisBox& tile) const {
    return selector.work_of(tile.size * call.space.set_size);
  }

  const Selector& selector;
  const Call& call;
  const Selection& selection;
  const plan::SelectionSchedule& schedule;
  const Addresses& addresses;
  SelectionLoops<Key> loops;
  std::size_t results;
  std::size_t tile_size;
  std::size_t chunk_size;
  /// Those of a tile's sets, if the reader is to give their gaps.
  Centres<Key> centres;
  mutable std::atomic<bool> has_empty_set = false;
};

}  // namespace tenfold::cpu
