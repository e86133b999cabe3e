// Prefixes. Each lane scans a series or, where series are few, a stretch of one. A stretch's
// results are the merge of all that came before it with its own prefixes. What comes before the
// next is formed in the same way as its last result, so a sum cannot step down between the two.

#include "cpu/domains/drivers.hpp"

namespace tenfold::cpu {
namespace {

std::int64_t stretch_of(const Series& series) {
  return std::clamp<std::int64_t>(plan::round_up(series.length / tuning::kTransposedTile, 16), 16,
                                  tuning::kStretch);
}

class Scanner {
 public:
  Scanner(const FoldJob& job, std::int64_t width, std::int64_t rows)
      : job_(job),
        prefixes_(job.series.prefixes),
        rows_(std::clamp<std::int64_t>(rows, 1, rows_at_once(width))),
        reader_(job, in_whole_lanes(width) * as_size(rows_)),
        sink_(job, job.loops.constants.result, in_whole_lanes(width) * as_size(rows_)),
        states_(job.loops, in_whole_lanes(width)) {}

  [[nodiscard]] States states() const { return states_.row(); }

  /// These two take `steps` of each lane, where the first lane has already had `done` of its
  /// series.
  void total(const Tile& tile, std::int64_t done, std::int64_t steps, States to) {
    for (std::int64_t row = 0; row < steps; row += rows_) {
      job_.loops.absorb(reader_.rows(tile, places(done + row, steps - row), rows_),
                        job_.loops.constants, row == 0 ? States{} : to, to);
    }
  }
  /// The scan continues from `states()`.
  void scan(const Tile& tile, std::int64_t done, std::int64_t steps, States before = {}) {
    for (std::int64_t row = 0; row < steps; row += rows_) {
      check_interrupt();
      Places sets = places(done + row, steps - row);
      const Block block = reader_.rows(tile, sets, rows_);
      if (prefixes_.include_initial && !prefixes_.reverse) ++sets.first;
      Emission emission = sink_.open(tile, sets);
      emission.before = before;
      job_.loops.scan(block, job_.loops.constants, states(), states(), emission);
      sink_.commit(tile, sets);
    }
  }

  /// Writes the result of no elements, if it is asked for.
  void write_initial(const Tile& tile, States states) {
    if (!prefixes_.include_initial) return;
    const Places set = {prefixes_.reverse ? job_.series.length : 0, 1};
    job_.loops.finish(states, as_size(tile.width), job_.loops.constants,
                      sink_.open(tile, set).results);
    sink_.commit(tile, set);
  }

 private:
  [[nodiscard]] Places places(std::int64_t done, std::int64_t left) const {
    return {prefixes_.reverse ? job_.series.length - 1 - done : done, std::min(left, rows_),
            prefixes_.reverse ? -1 : 1};
  }

  const FoldJob& job_;
  Prefixes prefixes_;
  std::int64_t rows_;
  BlockReader reader_;
  Sink sink_;
  StateRows states_;
};

void scan_by_lanes(const FoldJob& job) {
  const Tiling tiles(job.schedule, widest_tile(job), job.concurrency());
  job.share(job.threads, tiles.count, job.work(), [&](Range numbers) {
    Scanner scanner(job, tiles.width, job.series.length);
    const Cells own = cells_of(scanner.states());
    for (std::int64_t number = numbers.first; number < numbers.end; ++number) {
      const Tile tile = tiles[number];
      const Cells carried = job.carried(tile.at, tile.lane_strides[Along::carry]);
      const std::size_t carried_count = job.carry != nullptr ? as_size(tile.width) : 0;
      job.loops.clear(scanner.states(), in_whole_lanes(tile.width));
      copy_cells(carried, own, carried_count, job.loops.planes);
      scanner.write_initial(tile, scanner.states());
      scanner.scan(tile, 0, job.series.length);
      copy_cells(own, carried, carried_count, job.loops.planes);
    }
  });
}

/// It takes the stretches in rounds, so that their second reading comes from the cache.
void scan_by_stretches(const FoldJob& job, const SeriesOffsets& at, Executor* threads) {
  constexpr std::int64_t kWidth = tuning::kTransposedTile;
  const std::int64_t length = stretch_of(job.series);
  const std::int64_t stretches = plan::divide_up(job.series.length, length);
  const std::int64_t round =
      std::min(plan::round_up(stretches, kWidth),
               kWidth * tuning::kTilesInARound * (threads ? job.concurrency() : 1));
  const StateRows before(job.loops, as_size(round));
  const StateRows running(job.loops, kFoldLanes);
  const std::size_t carried_count = job.carry != nullptr ? 1 : 0;
  job.loops.clear(running.row(), kFoldLanes);
  copy_cells(job.carried(at, 0), cells_of(running.row()), carried_count, job.loops.planes);
  if (job.series.prefixes.include_initial)
    Scanner(job, 1, 1).write_initial({at, {}, 1}, running.row());

  for (std::int64_t first = 0; first < stretches; first += round) {
    const std::int64_t count = std::min(round, stretches - first);
    const auto for_each_tile = [&](const auto& visit) {
      job.share(threads, plan::divide_up(count, kWidth), job.work_of(1), [&](Range tiles) {
        Scanner scanner(job, kWidth, length);
        for (std::int64_t lane = tiles.first * kWidth; lane < tiles.end * kWidth; lane += kWidth) {
          visit(scanner,
                stretches_of(job, at, job.series.prefixes.reverse ? -length : length,
                             std::min(kWidth, count - lane)),
                (first + lane) * length, before.from(as_size(lane)));
        }
      });
    };
    for_each_tile([&](Scanner& scanner, const Tile& tile, std::int64_t done, States states) {
      scanner.total(tile, done, length, states);
    });
    job.loops.chain(before.row(), as_size(count), cells_of(running.row()));
    for_each_tile([&](Scanner& scanner, const Tile& tile, std::int64_t done, States states) {
      job.loops.clear(scanner.states(), kWidth);
      scanner.scan(tile, done, length, states);
    });
  }
  copy_cells(cells_of(running.row()), job.carried(at, 0), carried_count, job.loops.planes);
}

}  // namespace

std::int64_t longest_chain_of_prefixes(const SeriesProgram& program) {
  const Series& series = program.series;
  if (program.schedule.by_lanes) return series.length;
  return stretch_of(series) + series.length / stretch_of(series) + 1;
}

void fold_prefixes(const FoldJob& job) {
  if (job.schedule.by_lanes) return scan_by_lanes(job);
  job.for_each_series(
      [&](const SeriesOffsets& at, Executor* threads) { scan_by_stretches(job, at, threads); });
}

}  // namespace tenfold::cpu
