// Histograms without weights. Elements become slots in vectors, and each slot then adds 1 to a
// table. Counts are exact, so unlike a fold this may cut its work by the number of threads.

#include <bit>

#include "cpu/domains/drivers.hpp"

namespace tenfold::cpu {
namespace {

/// A count has 32 bits until the parts are added up.
constexpr std::int64_t kLongestCountedPart = std::int64_t{1} << 31U;

/// A table has a *stripe* of cells for each lane of a tile. For one series it has a few, which its
/// elements take in turn, so that a run of one bin does not wait for its own last count.
struct CountTables {
  explicit CountTables(const SeriesJob& job)
      : cells(job.series.sets + 1),
        by_lanes(suits_lanes(job)),
        tiling(job.schedule, std::clamp(tuning::kCountCells / cells, tuning::kLeastCountedLanes,
                                        tuning::kLabelPiece / 4)),
        tiles(by_lanes ? tiling.count : job.schedule.series_count) {
    const std::int64_t filled = job.series.length / (4 * cells);
    stripes =
        by_lanes
            ? tiling.width
            : static_cast<std::int64_t>(std::bit_floor(as_size(std::clamp<std::int64_t>(
                  std::min(tuning::kCountCells / cells, filled), 1, tuning::kMostCountCopies))));
    const std::int64_t wanted =
        tiles >= 4 * job.concurrency() ? 1 : std::min(job.parts_for(1), filled / 4);
    parts = std::max(
        {wanted, plan::divide_up(job.series.length, kLongestCountedPart), std::int64_t{1}});
  }

  static bool suits_lanes(const SeriesJob& job) {
    const plan::SeriesSchedule& schedule = job.schedule;
    const std::int64_t length = job.series.length;
    const bool are_interleaved = schedule.lanes.depth() < schedule.steps[0].depth();
    return schedule.lanes.extent >= tuning::kLeastCountedLanes &&
           schedule.steps[0].extent == length && job.series.sets <= 4 * tuning::kCountCells &&
           (are_interleaved || length < tuning::kShortSeries);
  }

  std::int64_t cells;
  bool by_lanes;
  Tiling tiling;
  std::int64_t tiles;
  std::int64_t stripes;
  /// Each part of a series has a table of its own.
  std::int64_t parts;
};

class BinCounter {
 public:
  BinCounter(const SeriesJob& job, const CountTables& tables)
      : job_(job),
        tables_(tables),
        width_(tables.by_lanes
                   ? tables.stripes
                   : std::clamp<std::int64_t>(job.series.length, 1, tuning::kLabelPiece)),
        rows_(tables.by_lanes ? rows_at_once(width_) : 1),
        reader_(job, in_whole_lanes(width_) * as_size(rows_)),
        numbers_(as_size(width_), 2) {
    for (std::size_t i = 0; i < numbers_.pitch(); ++i)
      offsets()[i] =
          static_cast<std::uint32_t>(i % as_size(tables.stripes) * as_size(tables.cells));
  }

  void count(const Tile& tile, Range places, std::uint32_t* table) {
    std::fill_n(table, tables_.stripes * tables_.cells, 0);
    const std::int64_t step = tables_.by_lanes ? rows_ : width_;
    for (std::int64_t first = places.first; first < places.end; first += step) {
      if (++pieces_ % 16 == 0) check_interrupt();
      const std::int64_t count = std::min(step, places.end - first);
      if (!tables_.by_lanes) {
        add(reader_.line(tile.at, first, count, offsets()), table, tile, first + step);
        continue;
      }
      const BinReader::Rows rows = reader_.rows(tile, {first, count});
      for (std::int64_t row = 0; row < count; ++row)
        add(rows.line(row, offsets()), table, tile, first + row + tuning::kListedRowsAhead / 2);
    }
  }

 private:
  [[nodiscard]] std::uint32_t* offsets() const { return numbers_.row(0); }

  /// Past the end of a series, the place to prefetch is a guess at the start of the next.
  void add(BinLine line, std::uint32_t* table, const Tile& tile, std::int64_t upcoming) const {
    const Operand& input = job_.call.input;
    const std::size_t size = size_of(input.dtype);
    const std::int64_t offset = upcoming < job_.series.length
                                    ? job_.schedule.offset_of(upcoming, Along::input)
                                    : job_.schedule.kept[0].strides[Along::input] * tile.width;
    const std::int64_t last =
        std::max(input.span.end - static_cast<std::int64_t>(line.count * size), input.span.begin);
    line.counts = table;
    line.upcoming = static_cast<const std::byte*>(job_.addresses.inputs.first) +
                    std::clamp(tile.at[Along::input] + offset, input.span.begin, last);
    line.upcoming_size = size;
    job_.bins->find(line, numbers_.row(1));
  }

  const SeriesJob& job_;
  const CountTables& tables_;
  std::int64_t width_;
  std::int64_t rows_;
  BinReader reader_;
  /// The offset of each element's stripe, and in a second row the slots.
  Buffer<std::uint32_t> numbers_;
  std::size_t pieces_ = 0;
};

void write_counts(const SeriesJob& job, const CountTables& tables, const Tile& tile,
                  const Buffer<std::uint32_t>& counts) {
  constexpr std::int64_t kAtOnce = 512;
  const bool is_swapped = job.call.outputs[0].swapped;
  const std::int64_t step = job.series.set_stride;
  const std::int64_t copies = tables.by_lanes ? 1 : tables.stripes;
  for (std::int64_t lane = 0; lane < tile.width; ++lane) {
    std::byte* to = static_cast<std::byte*>(job.addresses.outputs[0]) + tile.at[Along::output] +
                    lane * tile.lane_strides[Along::output];
    for (std::int64_t first = 0; first < job.series.sets; first += kAtOnce) {
      if (first / kAtOnce % 64 == 63) check_interrupt();
      const std::int64_t count = std::min(kAtOnce, job.series.sets - first);
      std::uint64_t totals[kAtOnce];
      std::copy_n(counts.row() + lane * tables.cells + first, count, totals);
      for (std::int64_t each = 1; each < tables.parts * copies; ++each) {
        const std::uint32_t* own =
            counts.row(as_size(each / copies)) + (lane + each % copies) * tables.cells + first;
        for (std::int64_t i = 0; i < count; ++i) totals[i] += own[i];
      }
      if (is_swapped) job.table.movers(8).swap_bytes(reinterpret_cast<std::byte*>(totals), kAtOnce);
      for (std::int64_t i = 0; i < count; ++i) write_element(totals[i], to + (first + i) * step);
    }
  }
}

}  // namespace

void count_in_bins(const SeriesJob& job) {
  const CountTables tables(job);
  const std::int64_t length = job.series.length;
  const std::int64_t part_length =
      plan::round_up(plan::divide_up(length, tables.parts), kFastLanes);
  const bool shares_tiles = tables.parts == 1;
  share(shares_tiles ? job.threads : nullptr, tables.tiles, job.work(), [&](Range numbers) {
    const Buffer<std::uint32_t> counts(as_size(tables.stripes * tables.cells),
                                       as_size(tables.parts));
    BinCounter counter(job, tables);
    for (std::int64_t number = numbers.first; number < numbers.end; ++number) {
      if (number % 64 == 63) check_interrupt();
      const Tile tile =
          tables.by_lanes ? tables.tiling[number] : Tile{job.schedule.start_of(number), {}, 1};
      if (shares_tiles) {
        counter.count(tile, {0, length}, counts.row());
      } else {
        share(job.threads, tables.parts, job.work_of(tile.width), [&](Range parts) {
          BinCounter own(job, tables);
          for (std::int64_t part = parts.first; part < parts.end; ++part) {
            own.count(tile, {part * part_length, std::min((part + 1) * part_length, length)},
                      counts.row(as_size(part)));
          }
        });
      }
      write_counts(job, tables, tile, counts);
    }
  });
}

}  // namespace tenfold::cpu
