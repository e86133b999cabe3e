// Moving windows, by van Herk's method. The series is cut into spans as long as the window, from
// place 0. A window that ends in one span is a suffix of the span before, merged with a prefix of
// its own. So nothing is ever subtracted, and the cost does not follow the window's length.

#include "cpu/domains/drivers.hpp"

namespace tenfold::cpu {
namespace {

/// A part of a long span, or a few short spans, so that each call of a loop has enough to do.
std::int64_t trail_rows_of(const Series& series) {
  return std::min(plan::round_up(16, series.window()), tuning::kTrailRows);
}

/// The suffixes of a span are held as a *trail*. That of a long span, which comes here only with a
/// whole series in each lane, is made a part at a time, each from a checkpoint that a first reading
/// leaves.
class Slider {
 public:
  Slider(const FoldJob& job, std::int64_t width)
      : job_(job),
        loops_(job.loops),
        window_(job.series.window()),
        pitch_(in_whole_lanes(width)),
        part_(trail_rows_of(job.series)),
        rows_(window_ > part_
                  ? part_
                  : std::max<std::int64_t>(rows_at_once(width * job.members()) / part_, 2) * part_),
        reader_(job, pitch_ * as_size(rows_ + part_)),
        sink_(job, loops_.constants.result, pitch_ * as_size(rows_)),
        trail_(loops_, pitch_, as_size(part_)),
        running_(loops_, pitch_, 2),
        checkpoints_(loops_, pitch_, as_size(plan::divide_up(window_, part_))) {}

  /// Finds the windows that end in these places of the first lane. The first starts a span.
  void slide(const Tile& tile, Range ends) {
    const std::int64_t step = window_ > part_ ? window_ : rows_;
    for (std::int64_t first = ends.first; first < ends.end; first += step) {
      const std::int64_t rows = std::min(step, ends.end - first);
      for (std::int64_t member = 0; member < job_.members(); ++member) {
        window_ > part_ ? slide_in_parts(tile, first, rows)
                        : slide_spans(job_.member_of(tile, member), first, rows,
                                      NextPanel::in_turn(tile, first - ends.first, rows,
                                                         ends.end - ends.first));
      }
    }
  }

 private:
  void slide_spans(const Tile& tile, std::int64_t first, std::int64_t rows, NextPanel next) {
    check_interrupt();
    // The first span of whole series has none before it. Reading one would need a mask.
    const bool starts_series = first == 0 && tile.lane_step == 0;
    const std::int64_t lead = starts_series ? 0 : window_;
    Panel panel = reader_.rows(tile, {first - lead, lead + rows}, next);
    panel.period = as_size(window_);
    const Places sets = {first - job_.series.after, rows};
    const Emission emission = open(tile, sets);
    for (std::int64_t row = 0, count = 0; row < rows; row += count) {
      const bool has_trail = lead + row > 0;
      count = std::min(has_trail ? part_ : window_, rows - row);
      Emission own = emission;
      own.results += row * emission.row_stride;
      own.upcoming.first_row += row;
      if (has_trail) {
        loops_.retrace(rows_of(panel, lead + row - window_, plan::round_up(count, window_)),
                       loops_.constants, {}, running_.row(0), trail_.row());
      } else {
        own.before = {};
      }
      loops_.scan(rows_of(panel, lead + row, count), loops_.constants, {}, running_.row(0), own);
    }
    sink_.commit(tile, sets);
  }

  void slide_in_parts(const Tile& tile, std::int64_t first, std::int64_t rows) {
    const std::int64_t parts = plan::divide_up(window_, part_);
    const auto retrace = [&](std::int64_t part, std::int64_t ahead, States to) {
      check_interrupt();
      const Places places = {first - window_ + part * part_,
                             std::min(part_, window_ - part * part_)};
      loops_.retrace(reader_.rows(tile, places, {ahead}), loops_.constants,
                     part + 1 < parts ? checkpoints_.row(as_size(part)) : States{}, to,
                     trail_.row());
    };
    for (std::int64_t part = parts - 1; part > 0; --part)
      retrace(part, -part_, checkpoints_.row(as_size(part - 1)));
    for (std::int64_t row = 0; row < rows; row += part_) {
      retrace(row / part_, part_, running_.row(1));
      const Places ends = {first + row, std::min(part_, rows - row)};
      const Places sets = {ends.first - job_.series.after, ends.rows};
      loops_.scan(reader_.rows(tile, ends, {part_}), loops_.constants,
                  row == 0 ? States{} : running_.row(0), running_.row(0), open(tile, sets));
      sink_.commit(tile, sets);
    }
  }

  Emission open(const Tile& tile, const Places& sets) {
    Emission emission = sink_.open(tile, sets);
    emission.before = trail_.row();
    emission.before_pitch = in_whole_lanes(tile.width);
    return emission;
  }

  const FoldJob& job_;
  const FoldLoops& loops_;
  std::int64_t window_;
  std::size_t pitch_;
  std::int64_t part_;
  /// How many rows of results are made from one panel.
  std::int64_t rows_;
  PanelReader reader_;
  Sink sink_;
  StateRows trail_;
  StateRows running_;
  /// Row i has the states of the parts after part i.
  StateRows checkpoints_;
};

void slide_by_lanes(const FoldJob& job) {
  const std::int64_t trail_bytes =
      trail_rows_of(job.series) * static_cast<std::int64_t>(8 * job.loops.planes);
  const std::int64_t widest = widest_tile(job);
  const Tiling tiles(job.schedule,
                     std::clamp(tuning::kTrailBytes / trail_bytes, tuning::kTransposedTile, widest),
                     job.concurrency());
  const std::int64_t ends = job.series.length + job.series.after;
  const std::int64_t length = plan::round_up(8 * tuning::kStretch, job.series.window());
  const std::int64_t stretches = plan::divide_up(ends, length);
  job.share(job.threads, tiles.count * stretches, job.work(), [&](Range numbers) {
    Slider slider(job, tiles.width);
    for (std::int64_t number = numbers.first; number < numbers.end; ++number) {
      const std::int64_t first = number / tiles.count * length;
      slider.slide(tiles[number % tiles.count], {first, std::min(first + length, ends)});
    }
  });
}

void slide_by_stretches(const FoldJob& job, const SeriesOffsets& at, Executor* threads) {
  const std::int64_t ends = job.series.length + job.series.after;
  const std::int64_t length =
      plan::round_up(std::min(plan::divide_up(ends, tuning::kTransposedTile), tuning::kStretch),
                     job.series.window());
  const std::int64_t stretches = plan::divide_up(ends, length);
  const std::int64_t width = std::min(
      tuning::kTransposedTile,
      plan::round_up(plan::divide_up(stretches, threads ? job.concurrency() : 1), kFoldLanes));
  job.share(
      threads, plan::divide_up(stretches, width), job.work_of(job.members()), [&](Range tiles) {
        Slider slider(job, width);
        for (std::int64_t lane = tiles.first * width; lane < tiles.end * width; lane += width) {
          slider.slide(stretches_of(job, at, length, std::min(width, stretches - lane)),
                       {lane * length, std::min((lane + 1) * length, ends)});
        }
      });
}

}  // namespace

void fold_windows(const FoldJob& job) {
  if (job.series.length == 0) return;
  if (job.schedule.by_lanes) return slide_by_lanes(job);
  job.for_each_bundle([&](const SeriesOffsets& at, Executor* threads) {
    (job.series.window() > tuning::kTrailRows ? slide_by_cells : slide_by_stretches)(job, at,
                                                                                     threads);
  });
}

}  // namespace tenfold::cpu
