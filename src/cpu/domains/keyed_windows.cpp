// Windows that have no one length, a piece of one series at a time. `Ranges` has the method, which
// takes at most three merges for each element and never subtracts.

#include "cpu/domains/drivers.hpp"
#include "cpu/domains/key_bounds.hpp"

namespace tenfold::cpu {
namespace {

void slide(const FoldJob& job, const WindowPiece& piece, const WindowBounds& bounds, Range series) {
  constexpr std::int64_t kBatch = 256;
  const FoldLoops& loops = job.loops;
  const std::int64_t places = piece.places.end - piece.places.first;
  const std::int64_t sets = piece.sets.end - piece.sets.first;
  const std::int64_t step = job.series.set_stride;
  const std::size_t batch = in_whole_lanes(std::min(kBatch, sets));
  PanelReader reader(job, as_size(places));
  const Sink sink(job, loops.constants.result, batch);
  const StateRows parts(loops, batch, 2);
  const Buffer<std::byte> cells(8 * loops.planes * as_size(bounds.longest + 2));
  loops.clear(parts.row(), 2 * batch);
  for (std::int64_t number = series.first; number < series.end; ++number) {
    const SeriesOffsets at = job.schedule.start_of(number);
    const Panel line = reader.line(at, piece.places.first, places);
    Ranges ranges = {nullptr, nullptr, 0, cells.row()};
    for (std::int64_t first = 0; first < sets; first += kBatch) {
      check_interrupt();
      const std::int64_t count = std::min(kBatch, sets - first);
      ranges.starts = bounds.starts() + first;
      ranges.ends = bounds.ends() + first;
      ranges.count = as_size(count);
      loops.split_ranges(line, loops.constants, ranges, parts.row(0), parts.row(1));
      loops.merge(parts.row(0), parts.row(1), ranges.count);
      loops.finish(parts.row(0), ranges.count, loops.constants, sink.open_line());
      sink.commit_line(sink.open_line(), at[Along::output] + (piece.sets.first + first) * step,
                       step, count);
    }
  }
}

}  // namespace

void fold_windows_by_key(const FoldJob& job) {
  for_each_piece(
      job, [&](auto&&... arguments) { job.share(arguments...); },
      [&](const WindowPiece& piece, const WindowBounds& bounds, Range series) {
        slide(job, piece, bounds, series);
      });
}

}  // namespace tenfold::cpu
