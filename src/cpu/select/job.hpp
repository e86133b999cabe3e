#pragma once

#include <algorithm>
#include <atomic>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "cpu/select/selector.hpp"
#include "cpu/selection_loops.hpp"
#include "cpu/threads/scratch.hpp"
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
        loops([&] {
          if constexpr (sizeof(Key) == 4) {
            return selector.table.narrow_selection();
          } else {
            return selector.table.wide_selection();
          }
        }()),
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
    return selector.work_of(tile.size * call.domain.set_size);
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
  mutable std::atomic<bool> has_empty_set = false;
};

/// Some adjacent tiles, chunks or sets.
struct Range {
  std::int64_t first;
  std::int64_t end;
};

/// Calls `body(range)` on parts of `count` items, on the threads if they are not null and the work
/// is worth it. A part that is costly to set up asks for one task for each thread.
template <class Body>
void share(Executor* threads, std::int64_t count, std::int64_t work_bytes, const Body& body,
           std::int64_t tasks_per_thread = tuning::kTasksPerThread / 2) {
  const std::int64_t wanted = threads == nullptr ? 1 : std::max(threads->concurrency(), 1);
  const std::int64_t most = std::min(count, work_bytes / tuning::kBytesPerThread);
  const std::int64_t tasks =
      std::clamp<std::int64_t>(most, 1, wanted > 1 ? wanted * tasks_per_thread : 1);
  run_tasks(tasks > 1 ? *threads : serial_executor(), tasks, [&](std::int64_t task) {
    const auto start = [&](Int128 part) { return static_cast<std::int64_t>(part * count / tasks); };
    body(tasks == 1 ? Range{0, count} : Range{start(task), start(task + 1)});
  });
}

/// Room for this many items and a vector more, which is a whole number of cache lines.
template <class T>
constexpr std::size_t padded(std::size_t count) {
  constexpr std::size_t kEach = kMaxVectorBytes / sizeof(T);
  return (count + kEach - 1) / kEach * kEach + kEach;
}

/// Scratch memory for `rows` padded rows of items, which are not initialised.
template <class T>
class Buffer {
 public:
  explicit Buffer(std::size_t length, std::size_t rows = 1)
      : pitch_(padded<T>(length)), scratch_(rows * pitch_ * sizeof(T)) {}

  [[nodiscard]] T* row(std::size_t index = 0) const {
    return reinterpret_cast<T*>(scratch_.data()) + index * pitch_;
  }
  [[nodiscard]] std::size_t pitch() const { return pitch_; }

 private:
  std::size_t pitch_;
  Scratch scratch_;
};

}  // namespace tenfold::cpu
