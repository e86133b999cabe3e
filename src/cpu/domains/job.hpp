#pragma once

#include <algorithm>
#include <atomic>

#include "core/float_flags.hpp"
#include "core/interrupt.hpp"
#include "cpu/domains/series_program.hpp"
#include "cpu/fold_loops.hpp"
#include "cpu/threads/buffer.hpp"
#include "cpu/threads/tasks.hpp"
#include "plan/series_tuning.hpp"

namespace tenfold::cpu {

using plan::Along;
using plan::SeriesOffsets;

constexpr std::size_t as_size(std::int64_t count) { return static_cast<std::size_t>(count); }

/// The width of a panel that has so many series.
inline std::size_t in_whole_lanes(std::int64_t width) {
  return as_size(plan::round_up(width, kFoldLanes));
}

/// Up to a few vectors of series, side by side. They may also be stretches of one series.
struct Tile {
  /// Of the first lane, at place 0.
  SeriesOffsets at;
  SeriesOffsets lane_strides;
  std::int64_t width;
  /// How many places each lane starts after the one before it.
  std::int64_t lane_step = 0;
  /// Which series of the schedule's bundle this is. A driver takes each panel of rows for all the
  /// members in turn, so that a `Source` or a `Sink` can move them together.
  std::int64_t member = 0;
};

/// The data shared by all the tasks that fill one output.
struct SeriesJob {
  /// How long the work on so many elements of each series takes, in bytes that a sum would read.
  [[nodiscard]] std::int64_t work_of(std::int64_t series_count) const {
    const Int128 elements = Int128{series_count} * (Int128{series.length} + series.sets);
    return static_cast<std::int64_t>(
        std::min<Int128>(elements * (call.selection ? 48 : 12), Int128{1} << 62U));
  }
  [[nodiscard]] std::int64_t work() const { return work_of(schedule.series_count); }
  /// How many series a bundle has, and the tile of one of them, given that of the first.
  [[nodiscard]] std::int64_t members() const { return schedule.bundle.extent; }
  [[nodiscard]] Tile member_of(Tile tile, std::int64_t member) const {
    tile.at = plan::advanced(tile.at, schedule.bundle.strides, member);
    tile.member = member;
    return tile;
  }
  [[nodiscard]] std::int64_t concurrency() const {
    return threads != nullptr ? std::max(threads->concurrency(), 1) : 1;
  }
  /// Into how many parts to cut the sets of each of so many tiles, to keep all threads busy.
  [[nodiscard]] std::int64_t parts_for(std::int64_t tiles) const {
    return threads == nullptr ? 1 : plan::divide_up(8 * concurrency(), tiles);
  }

  const Call& call;
  const Series& series;
  const plan::SeriesSchedule& schedule;
  const KernelTable& table;
  const Addresses& addresses;
  /// Null for none.
  Executor* threads;
  /// As in `Outcome`, for whole series.
  std::atomic<std::uint32_t>& too_few;
  std::size_t output = 0;
  /// The loops give `Misfits::written`, so nothing goes to the output.
  bool verifies = false;
  /// The states of `output` give the next output too.
  bool fills_pair = false;
  const BinFinder* bins = nullptr;
};

struct FoldJob : SeriesJob {
  /// Like `cpu::share`, and notes whether the arithmetic raised a flag that the fold must not.
  template <class Body>
  void share(Executor* among, std::int64_t count, std::int64_t work_bytes, const Body& body) const {
    cpu::share(among, count, work_bytes, [&](Range range) {
      if (!loops.may_leave_range && !loops.must_not_round) return body(range);
      const auto flags = loops.must_not_round  ? FloatFlags::kInexact
                         : loops.may_underflow ? FloatFlags::kOverflow
                                               : FloatFlags::kOutOfRange;
      if (FloatFlags::may_raise(flags, [&] { body(range); })) needs_care = true;
    });
  }

  /// Calls `body(number, threads)` for each of `count` items. The threads are null unless the items
  /// are too few to share out.
  template <class Body>
  void for_each_item(Executor* among, std::int64_t count, std::int64_t work_bytes,
                     const Body& body) const {
    const bool are_many = count >= 4 * concurrency();
    share(are_many ? among : nullptr, count, work_bytes, [&](Range numbers) {
      for (std::int64_t number = numbers.first; number < numbers.end; ++number) {
        check_interrupt();
        body(number, are_many ? nullptr : among);
      }
    });
  }

  /// Calls `body(offsets, threads)` in the same way, for the first series of each bundle.
  template <class Body>
  void for_each_bundle(const Body& body) const {
    for_each_item(threads, schedule.series_count / members(), work(),
                  [&](std::int64_t number, Executor* own) {
                    body(schedule.start_of(number * members()), own);
                  });
  }

  /// The states that the carry has for the sets at these offsets. `step` is from set to set.
  [[nodiscard]] Cells carried(const SeriesOffsets& at, std::int64_t step) const {
    if (carry == nullptr) return {};
    const std::size_t bytes = 8 * carried_loops().planes;
    return {carry + as_size(at[Along::carry]) * bytes, as_size(step) * bytes, 8};
  }

  [[nodiscard]] const FoldLoops& carried_loops() const {
    return careful != nullptr ? *careful : loops;
  }

  FoldLoops loops;
  /// Unless it is null, the carry has the states of these loops, which `to_scaled` gives.
  const FoldLoops* careful = nullptr;
  /// The carry's states, or null; and what it adds to each place.
  std::byte* carry = nullptr;
  std::int64_t first_place = 0;
  bool skips_results = false;
  /// The results may be wrong, so a fold that is right for any elements must follow.
  mutable std::atomic<bool> needs_care = false;
};

/// How wide a tile may be: narrow where it must be transposed, so that each lane's part is long.
inline std::int64_t widest_tile(const SeriesJob& job) {
  if (job.schedule.lanes.depth() < job.schedule.steps[0].depth()) return tuning::kWideTile;
  return std::clamp(tuning::kPanelElements / std::max<std::int64_t>(job.series.length, 1),
                    tuning::kTransposedTile, tuning::kWideTile);
}

/// How many rows of a tile are read at once.
inline std::int64_t rows_at_once(std::int64_t width) {
  const auto pitch = static_cast<std::int64_t>(in_whole_lanes(width));
  const std::int64_t rows = tuning::kPanelElements / pitch;
  return rows >= 16 ? rows / 16 * 16 : std::max<std::int64_t>(rows / 4 * 4, 4);
}

/// Some stretches of one series as the lanes of a tile. Each starts `step` places after the last.
inline Tile stretches_of(const SeriesJob& job, const SeriesOffsets& at, std::int64_t step,
                         std::int64_t width) {
  SeriesOffsets strides = job.schedule.steps[0].strides;
  strides[Along::output] = job.series.set_stride;
  return {at, plan::advanced({}, strides, step), width, step};
}

/// Divides the series among tiles, for a schedule that has one in each lane.
class Tiling {
 public:
  /// Tiles are narrower than `most_width` where that makes their number a multiple of `threads`.
  Tiling(const plan::SeriesSchedule& schedule, std::int64_t most_width, std::int64_t threads = 1)
      : schedule_(schedule) {
    const std::int64_t extent = schedule_.lanes.extent;
    const std::int64_t outer = schedule_.series_count / extent;
    const std::int64_t wanted = plan::divide_up(extent, most_width);
    const std::int64_t parts = plan::round_up(wanted, plan::divide_up(threads, outer));
    width = plan::round_up(plan::divide_up(extent, parts),
                           extent >= 2 * std::int64_t{kFastLanes} ? kFastLanes : 2 * kFoldLanes);
    each_ = plan::divide_up(extent, width);
    width = std::min(width, extent);
    count = each_ * outer;
  }

  [[nodiscard]] Tile operator[](std::int64_t number) const {
    const plan::SeriesLoop& lanes = schedule_.lanes;
    const std::int64_t first = number % each_ * width;
    return {plan::advanced(schedule_.start_of_outer(number / each_), lanes.strides, first),
            lanes.strides, std::min(width, lanes.extent - first)};
  }

  std::int64_t width;
  std::int64_t count;

 private:
  const plan::SeriesSchedule& schedule_;
  std::int64_t each_;
};

/// Scratch memory for some rows of states. Each row has the same number of them.
class StateRows {
 public:
  StateRows(const FoldLoops& loops, std::size_t length, std::size_t rows = 1)
      : length_(length), planes_(length * rows, loops.planes) {}

  [[nodiscard]] States row(std::size_t index = 0, std::size_t first = 0) const {
    return from(index * length_ + first);
  }
  [[nodiscard]] States from(std::size_t state) const {
    return {reinterpret_cast<std::byte*>(planes_.row() + state), 8 * planes_.pitch()};
  }

 private:
  std::size_t length_;
  Buffer<std::uint64_t> planes_;
};

inline void copy_cells(const Cells& from, const Cells& to, std::size_t count, std::size_t planes) {
  for (std::size_t plane = 0; plane < planes; ++plane) {
    for (std::size_t i = 0; i < count; ++i)
      write_element(read_element<std::uint64_t>(from.at(i, plane)), to.at(i, plane));
  }
}

/// Makes a table of empty cells, each with its planes side by side.
inline Cells clear_cells(const FoldLoops& loops, std::byte* data, std::size_t count) {
  const StateRows empty(loops, kFoldLanes);
  loops.clear(empty.row(), kFoldLanes);
  const Cells cells = {data, 8 * loops.planes, 8};
  copy_cells(cells_of(empty.row()), cells, std::min<std::size_t>(count, 1), loops.planes);
  constexpr std::size_t kMostAtOnce = 1024;
  for (std::size_t done = 1; done < count;) {
    const std::size_t more = std::min({done, count - done, kMostAtOnce});
    std::memcpy(cells.at(done, 0), data, more * cells.cell_bytes);
    done += more;
  }
  return cells;
}

}  // namespace tenfold::cpu
