// Long windows along a few series, whose spans would be too few to fill the lanes. The series is
// cut into short *cells* instead, one for each lane. All the windows that end in a cell share a
// *middle*: the elements from where the last of them starts to where the cell starts. A window is
// that middle, merged with a suffix of the elements before it and a prefix of the cell.

#include "cpu/domains/drivers.hpp"

namespace tenfold::cpu {
namespace {

constexpr std::int64_t kCell = tuning::kWindowCell;
constexpr std::int64_t kWidth = tuning::kTransposedTile;
static_assert(kCell <= tuning::kTrailRows);

/// Finds the windows that end in some adjacent cells. A middle is the *tail* of one cell, which may
/// be empty, and then `whole_` more cells.
class CellRound {
 public:
  CellRound(const FoldJob& job, const SeriesOffsets& at, Range cells, Executor* threads)
      : job_(job),
        loops_(job.loops),
        at_(at),
        cells_(cells),
        threads_(threads),
        whole_(job.series.window() / kCell - 1),
        tail_(job.series.window() % kCell),
        first_(cells.first - whole_ - 1),
        pitch_(as_size(plan::round_up(cells.end - first_, kWidth) + 2 * kWidth)),
        totals_(loops_, pitch_, as_size(job.members())),
        middles_(loops_, pitch_, as_size(job.members())) {}

  void run() {
    for (const StateRows* states : {&totals_, &middles_})
      loops_.clear(states->row(), pitch_ * as_size(job_.members()));
    total_cells();
    for (std::int64_t member = 0; member < job_.members() && whole_ > 0; ++member)
      add_whole_cells(as_size(member));
    job_.share(threads_, plan::divide_up(cells_.end - cells_.first, kWidth), work_of(cells_),
               [&](Range tiles) { slide(tiles); });
  }

 private:
  [[nodiscard]] std::int64_t work_of(Range cells) const {
    return job_.work_of(job_.members()) / plan::divide_up(job_.series.length, kCell) *
           (cells.end - cells.first);
  }

  /// Entry i of `totals_` gets cell `first_ + i`, and that of `middles_` its tail.
  void total_cells() const {
    const Range cells = {std::max<std::int64_t>(first_, 0), cells_.end};
    const auto total_tiles = [&](Range tiles) {
      PanelReader reader(job_, kWidth * kCell);
      for (std::int64_t number = tiles.first; number < tiles.end; ++number) {
        check_interrupt();
        const std::int64_t cell = cells.first + number * kWidth;
        const Tile tile = stretches_of(job_, at_, kCell, std::min(kWidth, cells.end - cell));
        for (std::int64_t member = 0; member < job_.members(); ++member) {
          const Panel panel =
              reader.rows(job_.member_of(tile, member), {cell * kCell, kCell}, {0, kWidth});
          const States tails = middles_.row(as_size(member), as_size(cell - first_));
          loops_.absorb(rows_of(panel, kCell - tail_, tail_), loops_.constants, {}, tails);
          loops_.absorb(rows_of(panel, 0, kCell - tail_), loops_.constants, tails,
                        totals_.row(as_size(member), as_size(cell - first_)));
        }
      }
    };
    job_.share(threads_, plan::divide_up(cells.end - cells.first, kWidth), work_of(cells),
               total_tiles);
  }

  /// Merges the `whole_` totals after entry i into middle i. This is van Herk's method again, on
  /// spans of totals: those are a suffix of i's span, and a prefix of the next that ends with
  /// entry `i + whole_`.
  void add_whole_cells(std::size_t member) const {
    const std::size_t span = as_size(whole_);
    const std::size_t count = as_size(cells_.end - cells_.first);
    const StateRows suffixes(loops_, count + span + kFoldLanes);
    const StateRows running(loops_, kFoldLanes);
    loops_.clear(suffixes.row(), count + span);
    copy_cells(cells_of(totals_.row(member)), cells_of(suffixes.row()), count + span,
               loops_.planes);
    for (std::size_t first = 0; first < count; first += span) {
      check_interrupt();
      reverse(suffixes.from(first), span);
      loops_.clear(running.row(), kFoldLanes);
      loops_.chain(suffixes.from(first), span, cells_of(running.row()));
      reverse(suffixes.from(first), span);
      // A chain leaves what came before each entry, so it starts one later to take that entry in.
      const States next = totals_.row(member, first + span + 1);
      const std::size_t ends = std::min(span, count - first);
      copy_cells(cells_of(suffixes.from(first + span)), cells_of(running.row()), 1, loops_.planes);
      loops_.chain(next, ends, cells_of(running.row()));
    }
    loops_.merge(middles_.row(member), suffixes.row(), count);
    loops_.merge(middles_.row(member), totals_.row(member, span + 1), count);
  }

  void reverse(States states, std::size_t count) const {
    for (std::size_t plane = 0; plane < loops_.planes; ++plane) {
      auto* lanes = reinterpret_cast<std::uint64_t*>(cells_of(states).at(0, plane));
      std::reverse(lanes, lanes + count);
    }
  }

  void slide(Range tiles) const {
    PanelReader leaving(job_, kWidth * kCell);
    PanelReader entering(job_, kWidth * kCell);
    Sink sink(job_, loops_.constants.result, kWidth * kCell);
    const StateRows trail(loops_, kWidth, kCell);
    const StateRows unused(loops_, kWidth);
    for (std::int64_t lane = tiles.first * kWidth; lane < tiles.end * kWidth; lane += kWidth) {
      check_interrupt();
      const std::int64_t width = std::min(kWidth, cells_.end - cells_.first - lane);
      const std::int64_t place = (cells_.first + lane) * kCell;
      const std::int64_t start = place - job_.series.window();
      const Places sets = {place - job_.series.after, kCell};
      for (std::int64_t member = 0; member < job_.members(); ++member) {
        const Tile tile = job_.member_of(stretches_of(job_, at_, kCell, width), member);
        Emission emission = sink.open(tile, sets);
        emission.before = middles_.row(as_size(member), as_size(lane));
        if (start + width * kCell > 0) {
          loops_.retrace(leaving.rows(tile, {start, kCell}, {0, kWidth}), loops_.constants,
                         emission.before, unused.row(), trail.row());
          emission.before = trail.row();
          emission.before_pitch = in_whole_lanes(width);
        }
        loops_.scan(entering.rows(tile, {place, kCell}, {0, kWidth}), loops_.constants, {},
                    unused.row(), emission);
        sink.commit(tile, sets);
      }
    }
  }

  const FoldJob& job_;
  const FoldLoops& loops_;
  SeriesOffsets at_;
  Range cells_;
  Executor* threads_;
  std::int64_t whole_;
  std::int64_t tail_;
  /// The cell whose tail starts the first middle. It may lie before the series.
  std::int64_t first_;
  std::size_t pitch_;
  /// A row for each member of the bundle.
  StateRows totals_;
  StateRows middles_;
};

}  // namespace

void slide_by_cells(const FoldJob& job, const SeriesOffsets& at, Executor* threads) {
  const std::int64_t cells = plan::divide_up(job.series.length + job.series.after, kCell);
  const std::int64_t each =
      plan::round_up(std::max(tuning::kWindowsInARound * (job.series.window() / kCell),
                              tuning::kLeastCellsInARound),
                     kWidth);
  job.for_each_item(
      threads, plan::divide_up(cells, each), job.work_of(job.members()),
      [&](std::int64_t round, Executor* own) {
        CellRound(job, at, {round * each, std::min((round + 1) * each, cells)}, own).run();
      });
}

}  // namespace tenfold::cpu
