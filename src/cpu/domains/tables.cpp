// Groups along one series. The series is cut into parts by its length and the number of groups.
// Each part fills a table with a cell for each group, and the tables are then merged in order.

#include <numeric>

#include "cpu/domains/drivers.hpp"

namespace tenfold::cpu {
namespace {

/// How many groups are merged and finished together.
constexpr std::int64_t kBatch = 512;

struct Parts {
  explicit Parts(const Series& series) {
    // Tables that do not fit the usual room are still worth a few threads, if they are well filled.
    const std::int64_t cells = series.sets + 1;
    const std::int64_t affordable =
        std::max(tuning::kTableCells / cells, std::min<std::int64_t>(series.length / cells / 2, 4));
    const std::int64_t wanted =
        std::min({series.length / tuning::kTablePart, affordable, tuning::kMostTables});
    length = plan::round_up(plan::divide_up(std::max<std::int64_t>(series.length, 1),
                                            std::max<std::int64_t>(wanted, 1)),
                            tuning::kLabelPiece);
    count = std::max<std::int64_t>(plan::divide_up(series.length, length), 1);
  }

  std::int64_t length;
  std::int64_t count;
};

class TableFiller {
 public:
  explicit TableFiller(const FoldJob& job)
      : job_(job),
        loops_(job.loops),
        sorts_(!loops_.reads_places && !job.call.other &&
               job.series.length >= tuning::kLabelPiece &&
               job.series.sets <= (loops_.is_costly ? tuning::kMostSortedCostlyGroups
                                                    : tuning::kMostSortedGroups)),
        piece_(
            std::clamp<std::int64_t>(job.series.length, 1, tuning::kLabelPiece * (sorts_ ? 8 : 1))),
        reader_(job, as_size(piece_)),
        labels_(job, as_size(piece_)),
        slots_(as_size(piece_), 2),
        starts_(as_size(std::max(piece_ / tuning::kLeastLabelRun, tuning::kMostSortedCostlyGroups) +
                        3)) {}

  void fill(const SeriesOffsets& at, Range places, const Cells& table) {
    for (std::int64_t first = places.first; first < places.end; first += piece_) {
      check_interrupt();
      const std::int64_t count = std::min(piece_, places.end - first);
      const bool has_runs = labels_.read(first, count, slots_.row());
      Block block = reader_.line(at, first, count);
      block.upcoming = labels_.upcoming();
      block.upcoming_lane_stride = sizeof(std::int64_t);
      if (has_runs) {
        absorb_runs(block, table);
      } else if (sorts_) {
        loops_.element == DType::float32 ? absorb_sorted<std::uint32_t>(block, table)
                                         : absorb_sorted<std::uint64_t>(block, table);
      } else {
        loops_.absorb_each(block, loops_.constants, slots_.row(), table);
      }
    }
  }

 private:
  void absorb_runs(const Block& block, const Cells& table) const {
    std::uint64_t* slots = slots_.row();
    std::int64_t* starts = starts_.row();
    std::size_t runs = 0;
    for (std::uint64_t* next = slots; next < slots + block.width; ++runs) {
      const std::uint64_t slot = slots[runs] = *next;
      starts[runs] = next - slots;
      next = std::find_if(next + 1, slots + block.width,
                          [slot](std::uint64_t other) { return other != slot; });
    }
    starts[runs] = static_cast<std::int64_t>(block.width);
    loops_.absorb_runs(block, loops_.constants, {starts, runs, 0, slots}, table);
  }

  /// With few groups each merge would wait for the last. Sorted, they fill vectors instead.
  template <class Bits>
  void absorb_sorted(const Block& block, const Cells& table) const {
    const auto groups = as_size(job_.series.sets);
    std::uint64_t* slots = slots_.row(0);
    for (std::size_t i = 0; i < block.width && block.mask.data != nullptr; ++i)
      slots[i] = block.mask.data[i] != std::byte{0} ? slots[i] : groups;
    std::int64_t* starts = starts_.row();
    std::fill_n(starts, groups + 3, 0);
    const std::size_t count = block.width;
    for (std::size_t i = 0; i < count; ++i) ++starts[slots[i] + 2];
    std::partial_sum(starts, starts + groups + 3, starts);
    auto* sorted = reinterpret_cast<std::byte*>(slots_.row(1));
    const std::byte* elements = block.elements.data;
    for (std::size_t i = 0; i < count; ++i) {
      write_element(read_element<Bits>(elements + i * sizeof(Bits)),
                    sorted + as_size(starts[slots[i] + 1]++) * sizeof(Bits));
    }
    std::iota(slots, slots + groups, 0);
    loops_.absorb_runs({1, count, {sorted}}, loops_.constants, {starts, groups, 0, slots}, table);
  }

  const FoldJob& job_;
  const FoldLoops& loops_;
  bool sorts_;
  std::int64_t piece_;
  BlockReader reader_;
  LabelReader labels_;
  /// The slots, and the elements once they are sorted.
  Buffer<std::uint64_t> slots_;
  Buffer<std::int64_t> starts_;
};

void fold_series(const FoldJob& job, const SeriesOffsets& at, Executor* threads) {
  const FoldLoops& loops = job.loops;
  const Parts parts(job.series);
  const std::int64_t groups = job.series.sets;
  const Buffer<std::byte> tables(as_size(groups + 1) * 8 * loops.planes, as_size(parts.count));
  job.share(threads, parts.count, job.work_of(1), [&](Range own) {
    TableFiller filler(job);
    for (std::int64_t part = own.first; part < own.end; ++part) {
      filler.fill(at, {part * parts.length, std::min((part + 1) * parts.length, job.series.length)},
                  clear_cells(loops, tables.row(as_size(part)), as_size(groups + 1)));
    }
  });

  const std::int64_t work = groups * parts.count * static_cast<std::int64_t>(32 * loops.planes);
  job.share(threads, groups, work, [&](Range own) {
    const std::size_t room = in_whole_lanes(std::min(kBatch, groups));
    StateWriter writer(job, room);
    const StateRows states(loops, room, 2);
    for (std::int64_t first = own.first; first < own.end; first += kBatch) {
      check_interrupt();
      const std::int64_t count = std::min(kBatch, own.end - first);
      loops.clear(states.row(), 2 * room);
      for (std::size_t part = 0; part < as_size(parts.count); ++part) {
        const std::size_t cell_bytes = 8 * loops.planes;
        copy_cells({tables.row(part) + as_size(first) * cell_bytes, cell_bytes, 8},
                   cells_of(states.row(part == 0 ? 0 : 1)), as_size(count), loops.planes);
        if (part > 0) loops.merge(states.row(0), states.row(1), as_size(count));
      }
      writer.write_sets(states.row(0), at, first, count);
    }
  });
}

}  // namespace

std::int64_t longest_chain_of_tables(const SeriesProgram& program) {
  const Parts parts(program.series);
  return parts.length + parts.count;
}

void fold_into_tables(const FoldJob& job) {
  job.for_each_series(
      [&](const SeriesOffsets& at, Executor* threads) { fold_series(job, at, threads); });
}

}  // namespace tenfold::cpu
