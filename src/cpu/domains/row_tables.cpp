// A few groups, with a series in each lane. The rows are read in the order of memory, and each is
// merged into its group's row of a table. Each part of the series has a table of its own.

#include "cpu/domains/drivers.hpp"

namespace tenfold::cpu {
namespace {

struct RowParts {
  RowParts(const plan::SeriesSchedule& schedule, const Series& series)
      : tiling(schedule, tuning::kRowTableWidth),
        pitch(in_whole_lanes(tiling.width)),
        states(pitch * as_size(series.sets + 1)) {
    const std::int64_t worthwhile =
        std::min(series.length / (16 * (series.sets + 1)),
                 series.length / (tuning::kTablePart / static_cast<std::int64_t>(pitch)));
    const std::int64_t affordable = tuning::kTableCells / static_cast<std::int64_t>(states);
    const std::int64_t wanted =
        std::clamp<std::int64_t>(std::min(worthwhile, affordable), 1, tuning::kMostTables);
    length = plan::divide_up(std::max<std::int64_t>(series.length, 1), wanted);
    count = std::max<std::int64_t>(plan::divide_up(series.length, length), 1);
  }

  Tiling tiling;
  /// How many states a group has, and a table.
  std::size_t pitch;
  std::size_t states;
  std::int64_t length;
  std::int64_t count;
};

class RowTableFiller {
 public:
  RowTableFiller(const FoldJob& job, const RowParts& parts)
      : loops_(job.loops),
        pitch_(parts.pitch),
        rows_(std::min(rows_at_once(parts.tiling.width), tuning::kLabelPiece)),
        reader_(job, pitch_ * as_size(rows_)),
        labels_(job),
        slots_(as_size(rows_)) {}

  void fill(const Tile& tile, Range places, States table) {
    for (std::int64_t first = places.first; first < places.end; first += rows_) {
      check_interrupt();
      const std::int64_t rows = std::min(rows_, places.end - first);
      const Runs runs = labels_.read(first, rows, slots_.row());
      Panel panel = reader_.rows(tile, {first, rows}, {rows_});
      for (std::size_t run = 0; run < runs.count; ++run) {
        const std::int64_t start = runs.starts[run];
        const States own = {table.data + 8 * pitch_ * slots_.row()[start], table.plane_bytes};
        loops_.absorb(rows_of(panel, start, runs.starts[run + 1] - start), loops_.constants, own,
                      own);
      }
      panel.width = as_size(tile.width);
      if (runs.count == 0) loops_.absorb_rows(panel, loops_.constants, slots_.row(), table, pitch_);
    }
  }

 private:
  const FoldLoops& loops_;
  std::size_t pitch_;
  std::int64_t rows_;
  PanelReader reader_;
  LabelReader labels_;
  Buffer<std::uint64_t> slots_;
};

void fold_tile(const FoldJob& job, const RowParts& parts, const Tile& tile, Executor* threads) {
  const StateRows tables(job.loops, parts.states, as_size(parts.count));
  job.share(threads, parts.count, job.work_of(tile.width), [&](Range own) {
    RowTableFiller filler(job, parts);
    for (std::int64_t part = own.first; part < own.end; ++part) {
      job.loops.clear(tables.row(as_size(part)), parts.states);
      filler.fill(tile,
                  {part * parts.length, std::min((part + 1) * parts.length, job.series.length)},
                  tables.row(as_size(part)));
    }
  });
  job.share(threads, job.series.sets, job.work_of(tile.width) / 16, [&](Range groups) {
    const std::size_t first = as_size(groups.first) * parts.pitch;
    for (std::size_t part = 1; part < as_size(parts.count); ++part) {
      job.loops.merge(tables.row(0, first), tables.row(part, first),
                      as_size(groups.end - groups.first) * parts.pitch);
    }
    StateWriter writer(job, parts.pitch);
    for (std::int64_t group = groups.first; group < groups.end; ++group)
      writer.write_lanes(tables.row(0, as_size(group) * parts.pitch), tile, group);
  });
}

}  // namespace

std::int64_t longest_chain_of_row_tables(const SeriesProgram& program) {
  const RowParts parts(program.schedule, program.series);
  return parts.length + parts.count;
}

void fold_into_row_tables(const FoldJob& job) {
  const RowParts parts(job.schedule, job.series);
  job.for_each_item(job.threads, parts.tiling.count, job.work(),
                    [&](std::int64_t number, Executor* threads) {
                      fold_tile(job, parts, parts.tiling[number], threads);
                    });
}

}  // namespace tenfold::cpu
