// Prefixes. Each lane scans a series or, where series are few, a stretch of one. A stretch's
// results are the merge of all that came before it with its own prefixes. What comes before the
// next is formed in the same way as its last result, so a sum cannot step down between the two.
//
// A decay is a scan too. Its merge is costly, so a stretch goes on from what came before it
// instead.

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
        rows_(std::clamp<std::int64_t>(rows, 1, rows_at_once(width * job.members()))),
        reader_(job, in_whole_lanes(width) * as_size(rows_)),
        sink_(job, job.loops.constants.result, in_whole_lanes(width) * as_size(rows_)),
        states_(job.loops, in_whole_lanes(width), as_size(job.members())) {}

  /// A row for each member of the bundle.
  [[nodiscard]] const StateRows& states() const { return states_; }

  /// These two take `steps` of each lane, where the first lane has already had `done` of its
  /// series. The states of `to` and `before` are those from `lane` on, in a row for each member.
  void total(const Tile& tile, std::int64_t done, std::int64_t steps, const StateRows& to,
             std::size_t lane, bool goes_on) {
    for (std::int64_t row = 0; row < steps; row += rows_) {
      for (std::int64_t member = 0; member < job_.members(); ++member) {
        const States own = to.row(as_size(member), lane);
        job_.loops.absorb(
            reader_.rows(job_.member_of(tile, member), places(done + row, steps - row),
                         NextPanel::in_turn(tile, row, rows_, steps)),
            job_.loops.constants, row == 0 && !goes_on ? States{} : own, own);
      }
    }
  }
  /// The scan continues from `states()`.
  void scan(const Tile& first, std::int64_t done, std::int64_t steps,
            const StateRows* before = nullptr, std::size_t lane = 0) {
    for (std::int64_t row = 0; row < steps; row += rows_) {
      check_interrupt();
      for (std::int64_t member = 0; member < job_.members(); ++member) {
        const Tile tile = job_.member_of(first, member);
        Places sets = places(done + row, steps - row);
        const Panel panel = reader_.rows(tile, sets, NextPanel::in_turn(tile, row, rows_, steps));
        if (prefixes_.include_initial && !prefixes_.reverse) ++sets.first;
        Emission emission = sink_.open(tile, sets);
        if (before != nullptr) emission.before = before->row(as_size(member), lane);
        const States own = states_.row(as_size(member));
        job_.loops.scan(panel, job_.loops.constants, own, own, emission);
        sink_.commit(tile, sets);
      }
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
  PanelReader reader_;
  Sink sink_;
  StateRows states_;
};

void scan_by_lanes(const FoldJob& job) {
  const Tiling tiles(job.schedule, widest_tile(job), job.concurrency());
  job.share(job.threads, tiles.count, job.work(), [&](Range numbers) {
    Scanner scanner(job, tiles.width, job.series.length);
    const States states = scanner.states().row();
    const Cells own = cells_of(states);
    for (std::int64_t number = numbers.first; number < numbers.end; ++number) {
      const Tile tile = tiles[number];
      const Cells carried = job.carried(tile.at, tile.lane_strides[Along::carry]);
      const std::size_t carried_count = job.carry != nullptr ? as_size(tile.width) : 0;
      job.loops.clear(states, in_whole_lanes(tile.width));
      copy_cells(carried, own, carried_count, job.loops.planes);
      scanner.write_initial(tile, states);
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
  const std::size_t members = as_size(job.members());
  const std::int64_t tiles_in_round = plan::divide_up(tuning::kTilesInARound, job.members());
  const std::int64_t round = std::min(plan::round_up(stretches, kWidth),
                                      kWidth * tiles_in_round * (threads ? job.concurrency() : 1));
  const StateRows before(job.loops, as_size(round), members);
  // It has one more row, for a trial.
  const StateRows running(job.loops, kFoldLanes, members + 1);
  const auto series_of = [&](std::size_t member) {
    return job.member_of({at, {}, 1}, static_cast<std::int64_t>(member));
  };
  const std::size_t carried_count = job.carry != nullptr ? 1 : 0;
  job.loops.clear(running.row(), kFoldLanes * members);
  for (std::size_t member = 0; member < members; ++member) {
    copy_cells(job.carried(series_of(member).at, 0), cells_of(running.row(member)), carried_count,
               job.loops.planes);
  }
  if (job.series.prefixes.include_initial) {
    Scanner scanner(job, 1, 1);
    for (std::size_t member = 0; member < members; ++member)
      scanner.write_initial(series_of(member), running.row(member));
  }

  for (std::int64_t first = 0; first < stretches; first += round) {
    const std::int64_t count = std::min(round, stretches - first);
    const auto for_each_tile = [&](const auto& visit) {
      job.share(threads, plan::divide_up(count, kWidth), job.work_of(job.members()),
                [&](Range tiles) {
                  Scanner scanner(job, kWidth, length);
                  for (std::int64_t lane = tiles.first * kWidth; lane < tiles.end * kWidth;
                       lane += kWidth) {
                    visit(scanner,
                          stretches_of(job, at, job.series.prefixes.reverse ? -length : length,
                                       std::min(kWidth, count - lane)),
                          (first + lane) * length, as_size(lane));
                  }
                });
    };
    const auto total = [&](bool goes_on) {
      for_each_tile([&](Scanner& scanner, const Tile& tile, std::int64_t done, std::size_t lane) {
        scanner.total(tile, done, length, before, lane, goes_on);
      });
    };
    total(false);
    if (job.loops.constants.renormalizes) {
      // These weights depend on the gap before each stretch, which the first totals tell.
      const Cells trial = cells_of(running.row(members));
      for (std::size_t member = 0; member < members; ++member) {
        copy_cells(cells_of(running.row(member)), trial, 1, job.loops.planes);
        job.loops.chain(before.row(member), as_size(count), trial);
        job.loops.restart(before.row(member), as_size(count));
      }
      total(true);
    }
    for (std::size_t member = 0; member < members; ++member)
      job.loops.chain(before.row(member), as_size(count), cells_of(running.row(member)));
    const bool decays = job.loops.restart != nullptr;
    for_each_tile([&](Scanner& scanner, const Tile& tile, std::int64_t done, std::size_t lane) {
      job.loops.clear(scanner.states().row(), kWidth * members);
      for (std::size_t member = 0; decays && member < members; ++member) {
        copy_cells(cells_of(before.row(member, lane)), cells_of(scanner.states().row(member)),
                   as_size(tile.width), job.loops.planes);
      }
      scanner.scan(tile, done, length, decays ? nullptr : &before, lane);
    });
  }
  for (std::size_t member = 0; member < members; ++member) {
    copy_cells(cells_of(running.row(member)), job.carried(series_of(member).at, 0), carried_count,
               job.loops.planes);
  }
}

}  // namespace

std::int64_t longest_chain_of_prefixes(const SeriesProgram& program) {
  const Series& series = program.series;
  if (program.schedule.by_lanes) return series.length;
  return stretch_of(series) + series.length / stretch_of(series) + 1;
}

void fold_prefixes(const FoldJob& job) {
  if (job.schedule.by_lanes) return scan_by_lanes(job);
  job.for_each_bundle(
      [&](const SeriesOffsets& at, Executor* threads) { scan_by_stretches(job, at, threads); });
}

}  // namespace tenfold::cpu
