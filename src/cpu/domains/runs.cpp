// Sets whose members are known: whole series, segments, and groups whose labels have been sorted. A
// long set is first read in pieces, which are cut from its own start, so its bits follow from its
// length alone.

#include <span>

#include "cpu/domains/drivers.hpp"

namespace tenfold::cpu {
namespace {

constexpr std::int64_t kPiece = tuning::kRunPiece;
/// How many short sets of one series are finished together.
constexpr std::int64_t kBatch = 512;

/// The width of a tile affects the bits of blocks, so it leaves work for threads without asking how
/// many there are.
std::int64_t most_lanes(const FoldJob& job) {
  if (!job.loops.constants.reads_blocks) return tuning::kWideTile;
  return std::clamp(job.schedule.series_count / 4, tuning::kLanesOfBlocks / 8,
                    tuning::kLanesOfBlocks);
}

/// What the tasks of this driver share. A tile is some series in lanes, or else one series.
struct RunJob {
  RunJob(const FoldJob& job, const Members& members)
      : job(job),
        members(members),
        by_lanes(job.schedule.by_lanes),
        tiling(job.schedule, std::min(widest_tile(job), most_lanes(job))),
        width(by_lanes ? tiling.width : 1),
        pitch(by_lanes ? in_whole_lanes(width) : 1),
        tiles(by_lanes ? tiling.count : job.schedule.series_count),
        room_for_pieces(sizeof(Range) * as_size(2 * (job.series.length / kPiece))) {
    auto* next = reinterpret_cast<Range*>(room_for_pieces.data());
    for (std::int64_t set = 0; set < job.series.sets && job.series.length > kPiece; ++set) {
      const std::int64_t end = members.starts()[set + 1];
      if (members.size_of(set) <= kPiece) continue;
      for (std::int64_t first = members.starts()[set]; first < end; first += kPiece)
        *next++ = {first, std::min(first + kPiece, end)};
    }
    pieces = {reinterpret_cast<const Range*>(room_for_pieces.data()), next};
  }

  [[nodiscard]] Tile tile(std::int64_t number) const {
    return by_lanes ? tiling[number] : Tile{job.schedule.start_of(number), {}, 1};
  }

  const FoldJob& job;
  const Members& members;
  bool by_lanes;
  Tiling tiling;
  std::int64_t width;
  /// How many states a tile has for one set.
  std::size_t pitch;
  std::int64_t tiles;
  /// A long set has a whole piece, so at most half of all the pieces are short.
  Scratch room_for_pieces;
  /// Those of all the long sets, in order.
  std::span<const Range> pieces;
};

std::int64_t fewest_rows(const FoldLoops& loops) {
  return loops.constants.reads_blocks ? tuning::kRowsOfBlocks : 16;
}

class RunFolder {
 public:
  explicit RunFolder(const RunJob& runs)
      : runs_(runs),
        loops_(runs.job.loops),
        rows_(std::min(
            runs.by_lanes ? std::max(rows_at_once(runs.width), fewest_rows(loops_)) : kPiece,
            std::max<std::int64_t>(runs.job.series.length, 1))),
        reader_(runs.job, runs.pitch * as_size(rows_)),
        writer_(runs.job, runs.by_lanes ? runs.pitch : kBatch),
        states_(loops_, runs.by_lanes ? runs.pitch : kBatch) {}

  /// Finds the states of some adjacent members.
  void absorb(const Tile& tile, Range members, States to) {
    if (!runs_.by_lanes) {
      const std::int64_t ends[] = {members.first, members.end};
      return absorb_runs(tile, ends, 1, to);
    }
    if (members.first == members.end) loops_.clear(to, runs_.pitch);
    const std::int64_t* list = runs_.members.list();
    for (std::int64_t first = members.first; first < members.end;) {
      const std::int64_t most = std::min(rows_, members.end - first);
      const Panel panel = list != nullptr ? reader_.listed_rows(tile, list + first, most)
                                          : adjacent_rows(tile, first, most);
      loops_.absorb(panel, loops_.constants, first == members.first ? States{} : to, to);
      first += static_cast<std::int64_t>(panel.rows);
    }
  }

  /// `pieces` has the tile's states of `RunJob::pieces`.
  void finish(const Tile& tile, Range sets, States pieces) {
    const Members& members = runs_.members;
    const States states = states_.row();
    for (std::int64_t set = sets.first, count = 1; set < sets.end; set += count) {
      if (!runs_.by_lanes || set % 64 == 0 || members.size_of(set) > 64) check_interrupt();
      const Range own = {members.starts()[set], members.starts()[set + 1]};
      count = 1;
      if (members.size_of(set) > kPiece) {
        merge_pieces(own, pieces);
      } else if (runs_.by_lanes) {
        absorb(tile, own, states);
      } else {
        count = members.end_of_batch({set, std::min(set + kBatch, sets.end)}, kPiece) - set;
        loops_.clear(states_.from(as_size(count)), kFoldLanes);
        absorb_runs(tile, members.starts() + set, count, states);
      }
      runs_.by_lanes ? writer_.write_lanes(states, tile, set)
                     : writer_.write_sets(states, tile.at, set, count);
    }
  }

 private:
  /// Along several axes, the rows are evenly spaced only as far as the innermost one goes.
  Panel adjacent_rows(Tile tile, std::int64_t first, std::int64_t most) {
    const plan::SeriesSchedule& schedule = runs_.job.schedule;
    const plan::SeriesLoop& inner = schedule.steps[0];
    if (inner.extent < runs_.job.series.length) {
      most = std::min(most, inner.extent - first % inner.extent);
      for (const Along::Role role : {Along::input, Along::second, Along::weights, Along::mask})
        tile.at[role] += schedule.offset_of(first, role) - first * inner.strides[role];
    }
    return reader_.rows(tile, {first, most}, {tuning::kListedRowsAhead});
  }

  void absorb_runs(const Tile& tile, const std::int64_t* starts, std::int64_t count, States to) {
    loops_.absorb_runs(reader_.line(tile.at, starts[0], starts[count] - starts[0]),
                       loops_.constants, {starts, as_size(count), starts[0]}, cells_of(to));
  }

  void merge_pieces(Range members, States pieces) const {
    const States states = states_.row();
    loops_.clear(states, std::max(runs_.pitch, kFoldLanes));
    auto piece = std::ranges::lower_bound(runs_.pieces, members.first, {}, &Range::first);
    States own = {pieces.data + 8 * as_size(piece - runs_.pieces.begin()) * runs_.pitch,
                  pieces.plane_bytes};
    const auto count = as_size(plan::divide_up(members.end - members.first, kPiece));
    if (!runs_.by_lanes) return loops_.chain(own, count, cells_of(states));
    for (std::size_t i = 0; i < count; ++i, own.data += 8 * runs_.pitch)
      loops_.merge(states, own, runs_.pitch);
  }

  const RunJob& runs_;
  const FoldLoops& loops_;
  std::int64_t rows_;
  PanelReader reader_;
  StateWriter writer_;
  StateRows states_;
};

}  // namespace

std::int64_t longest_chain_of_runs(const SeriesProgram& program) {
  return kPiece + program.series.length / kPiece + 1;
}

void fold_runs(const FoldJob& job, const Members& members) {
  const RunJob runs(job, members);
  const std::int64_t pieces = std::ssize(runs.pieces);
  const StateRows states(job.loops, runs.pitch, as_size(runs.tiles * pieces));
  if (pieces > 0) {
    job.loops.clear(states.row(), runs.pitch * as_size(runs.tiles * pieces));
    job.share(job.threads, runs.tiles * pieces, job.work(), [&](Range numbers) {
      RunFolder folder(runs);
      for (std::int64_t number = numbers.first; number < numbers.end; ++number) {
        check_interrupt();
        folder.absorb(runs.tile(number / pieces), runs.pieces[as_size(number % pieces)],
                      states.row(as_size(number)));
      }
    });
  }
  const std::int64_t parts = job.parts_for(runs.tiles);
  job.share(job.threads, runs.tiles * parts, job.work(), [&](Range numbers) {
    RunFolder folder(runs);
    for (std::int64_t number = numbers.first; number < numbers.end; ++number) {
      folder.finish(runs.tile(number / parts), members.share_of(number % parts, parts),
                    states.row(as_size(number / parts * pieces)));
    }
  });
}

}  // namespace tenfold::cpu
