// Quantiles of moving windows, a piece of a series at a time.
//
// For a short window, each lane sorts its own copy. For a long one the piece is sorted once. The
// window is then a set of ranks, in which each quantile's cursor moves a step or so at each place.

#include "cpu/domains/drivers.hpp"
#include "cpu/domains/key_bounds.hpp"
#include "cpu/domains/keys.hpp"
#include "cpu/domains/rank_set.hpp"
#include "cpu/select/radix_sort.hpp"
#include "plan/selection.hpp"

namespace tenfold::cpu {
namespace {

/// Reads a piece of up to `keys` keys and writes its windows' results, for both algorithms in this
/// file. Window i starts at key i, unless the windows have explicit bounds.
template <class Key>
struct WindowReader {
  WindowReader(const SeriesJob& job, const Selection& selection, std::int64_t keys)
      : job(job),
        selection(selection),
        window(job.series.window()),
        line(job, keys),
        values(job, selection) {}

  void read(const SeriesOffsets& at, Range sets) {
    line.read(at, {sets.first - job.series.before, sets.end + job.series.after});
  }

  /// Calls `find(first, count)` on the piece's windows, as many at a time as `values` holds.
  template <class Find>
  void in_batches(const SeriesOffsets& at, Range sets, const Find& find) {
    for (std::int64_t first = sets.first; first < sets.end; first += values.batch) {
      check_interrupt();
      const std::int64_t count = std::min(values.batch, sets.end - first);
      find(first - sets.first, count);
      values.write(at, first, count);
    }
  }

  const SeriesJob& job;
  const Selection& selection;
  std::int64_t window;
  KeyLine<Key> line;
  SetQuantiles<Key> values;
};

template <class Key>
class WindowNetworks : WindowReader<Key> {
 public:
  WindowNetworks(const SeriesJob& job, const Selection& selection, std::int64_t keys)
      : WindowReader<Key>(job, selection, keys),
        strip_(sorted_strip_length(as_size(this->window)) * this->line.loops.lanes) {
    targets_.aim_by_count(selection, this->window);
  }

  void select(const SeriesOffsets& at, Range sets) {
    this->read(at, sets);
    const auto lanes = static_cast<std::int64_t>(this->line.loops.lanes);
    this->in_batches(at, sets, [&](std::int64_t first, std::int64_t count) {
      for (std::int64_t set = 0; set < count; set += lanes)
        select_lanes(first + set, set, std::min(lanes, count - set));
    });
  }

 private:
  void select_lanes(std::int64_t first_key, std::int64_t first_set, std::int64_t count) {
    const KeyLine<Key>& line = this->line;
    const std::int64_t window = this->window;
    Key* strip = strip_.row();
    line.loops.sort_windows(line.keys() + first_key, as_size(window), strip);
    this->values.set_lanes(as_size(first_set), targets_, strip);
    const Range all = {first_key, first_key + count + window - 1};
    if (line.values_in(all) == all.end - all.first && window >= this->job.series.least_count)
      return;
    for (std::int64_t lane = 0; lane < count; ++lane) {
      const Range own = {first_key + lane, first_key + lane + window};
      const std::int64_t values = line.values_in(own);
      if (!this->values.settle(first_set + lane, values, line.nans_in(own)) && values < window)
        this->values.set_lane(as_size(first_set), as_size(lane), values, strip);
    }
  }

  Buffer<Key> strip_;
  Targets targets_;
};

template <class Key>
class WindowRanks : WindowReader<Key> {
 public:
  WindowRanks(const SeriesJob& job, const Selection& selection, std::int64_t keys)
      : WindowReader<Key>(job, selection, keys),
        sorted_(as_size(keys + 1), 2),
        ranks_(as_size(keys + 1)),
        members_(as_size(keys + 1)),
        cursors_(as_size(selection.results)) {}

  void select(const SeriesOffsets& at, Range sets) {
    this->read(at, sets);
    const std::int64_t window = this->window;
    slide(at, sets, sets.end - sets.first + window - 1,
          [window](std::int64_t set) { return Range{set, set + window}; });
  }

  void select(const SeriesOffsets& at, const WindowPiece& piece, const WindowBounds& bounds) {
    this->line.read(at, piece.places);
    slide(at, piece.sets, piece.places.end - piece.places.first,
          [&](std::int64_t set) { return Range{bounds.starts()[set], bounds.ends()[set]}; });
  }

 private:
  template <class KeysOf>
  void slide(const SeriesOffsets& at, Range sets, std::int64_t keys, const KeysOf& keys_of) {
    const Entry* sorted = sort(keys);
    members_.clear();
    std::ranges::fill(cursors_, Cursor{});
    Range held = {0, 0};
    this->in_batches(at, sets, [&](std::int64_t first, std::int64_t count) {
      for (std::int64_t set = 0; set < count; ++set) {
        const Range own = keys_of(first + set);
        for (; held.end < own.end; ++held.end) toggle(held.end, 1);
        for (; held.first < own.first; ++held.first) toggle(held.first, -1);
        const std::int64_t values = this->line.values_in(own);
        if (!this->values.settle(set, values, this->line.nans_in(own))) find(sorted, set, values);
      }
    });
  }

  struct Entry {
    Key key;
    Unsigned<Key> place;
  };
  struct Entries {
    [[nodiscard]] Key key(std::size_t i) const { return data[i].key; }
    void take(std::size_t place, const Entries& other, std::size_t i) const {
      data[place] = other.data[i];
    }

    Entry* data;
  };
  struct Cursor {
    std::size_t rank = 0;
    /// How many members lie below the rank.
    std::int64_t below = 0;
    /// Where the quantile lies among `count` values.
    std::int64_t count = 0;
    Position position = {};
  };

  /// An element without a value comes after those with one, or has the same key, so it changes no
  /// quantile of theirs.
  const Entry* sort(std::int64_t count) {
    Entry* unsorted = sorted_.row(0);
    const Key* keys = this->line.keys();
    for (std::int64_t i = 0; i < count; ++i) unsorted[i] = {keys[i], static_cast<Unsigned<Key>>(i)};
    const Entry* sorted = radix_sort<Entries>({unsorted}, {sorted_.row(1)}, as_size(count)).data;
    for (std::int64_t i = 0; i < count; ++i)
      ranks_.row()[sorted[i].place] = static_cast<Unsigned<Key>>(i);
    return sorted;
  }

  void toggle(std::int64_t key, std::int64_t change) {
    const std::size_t rank = ranks_.row()[key];
    members_.toggle(rank);
    for (Cursor& cursor : cursors_) cursor.below += rank < cursor.rank ? change : 0;
  }

  void find(const Entry* sorted, std::int64_t set, std::int64_t values) {
    for (std::size_t q = 0; q < cursors_.size(); ++q) {
      Cursor& cursor = cursors_[q];
      if (std::exchange(cursor.count, values) != values)
        cursor.position = position_of(this->selection.method, this->selection.quantiles[q], values);
      const auto [wanted, fraction] = cursor.position;
      for (; cursor.below > wanted; --cursor.below) cursor.rank = members_.below(cursor.rank);
      cursor.rank = members_.from(cursor.rank);
      for (; cursor.below < wanted; ++cursor.below) cursor.rank = members_.from(cursor.rank + 1);
      const std::size_t upper = fraction > 0 ? members_.from(cursor.rank + 1) : cursor.rank;
      this->values.set(as_size(set), q, sorted[cursor.rank].key, sorted[upper].key, fraction);
    }
  }

  Buffer<Entry> sorted_;
  Buffer<Unsigned<Key>> ranks_;
  RankSet members_;
  std::vector<Cursor> cursors_;
};

template <class Way>
void select_by(const SeriesJob& job, const Selection& selection, std::int64_t piece) {
  const std::int64_t series = job.schedule.series_count;
  const std::int64_t pieces = plan::divide_up(job.series.length, piece);
  // Series that lie side by side share cache lines, so they take turns.
  const bool are_adjacent = job.schedule.kept[0].depth() < job.schedule.steps[0].depth();
  share(job.threads, series * pieces, job.work(), [&](Range numbers) {
    Way way(job, selection, piece + job.series.window() - 1);
    for (std::int64_t number = numbers.first; number < numbers.end; ++number) {
      const std::int64_t first = (are_adjacent ? number / series : number % pieces) * piece;
      way.select(job.schedule.start_of(are_adjacent ? number % series : number / pieces),
                 {first, std::min(first + piece, job.series.length)});
    }
  });
}

template <class Key>
void check_room(const SeriesJob& job, std::int64_t keys, std::int64_t window) {
  if (keys <= std::int64_t{std::numeric_limits<Key>::max()}) return;
  fail(ErrorCode::limit_exceeded, "a window of {} elements is too long for {}", window,
       job.call.name);
}

template <class Key>
void select_within_bounds(const SeriesJob& job, const Selection& selection) {
  for_each_piece(
      job, [](auto&&... arguments) { share(arguments...); },
      [&](const WindowPiece& piece, const WindowBounds& bounds, Range series) {
        const std::int64_t keys = piece.places.end - piece.places.first;
        check_room<Key>(job, keys + 1, bounds.longest);
        WindowRanks<Key> ranks(job, selection, keys);
        for (std::int64_t number = series.first; number < series.end; ++number)
          ranks.select(job.schedule.start_of(number), piece, bounds);
      });
}

template <class Key>
void select_with(const SeriesJob& job, const Selection& selection) {
  if (job.series.width) return select_within_bounds<Key>(job, selection);
  const std::int64_t window = job.series.window();
  const auto lanes = static_cast<std::int64_t>(selection_loops_of<Key>(job.table).lanes);
  const std::int64_t piece = std::min(std::max<std::int64_t>(2048, 3 * window), job.series.length);
  check_room<Key>(job, piece + window, window);
  (window <= tuning::kSortedWindowPerLane * lanes
       ? select_by<WindowNetworks<Key>>
       : select_by<WindowRanks<Key>>)(job, selection, piece);
}

}  // namespace

void select_in_windows(const SeriesJob& job, const Selection& selection) {
  if (job.series.length == 0) return;
  (plan::key_bytes(job.call.input.dtype) == 8 ? select_with<std::int64_t>
                                              : select_with<std::int32_t>)(job, selection);
}

}  // namespace tenfold::cpu
