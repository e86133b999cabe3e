// Groups along one series. The series is cut into parts by its length and the number of groups.
// Each part fills a table with a cell for each group, and the tables are then merged in order.

#include <bit>
#include <cmath>
#include <vector>

#include "cpu/domains/drivers.hpp"

namespace tenfold::cpu {
namespace {

/// How many groups are merged and finished together.
constexpr std::int64_t kGroupsAtOnce = 512;

struct Parts {
  explicit Parts(const Series& series) {
    // Tables that do not fit the usual room are still worth a few threads, if they are well filled.
    const std::int64_t cells = series.sets + 1;
    const std::int64_t affordable =
        std::max(tuning::kTableCells / cells, std::min<std::int64_t>(series.length / cells / 4, 4));
    const std::int64_t wanted =
        std::min({series.length / tuning::kTablePart, affordable, tuning::kMostTables});
    length = plan::round_up(plan::divide_up(std::max<std::int64_t>(series.length, 1),
                                            std::max<std::int64_t>(wanted, 1)),
                            tuning::kLabelPiece);
    count = std::max<std::int64_t>(plan::divide_up(series.length, length), 1);
  }

  /// That of a group which has all of one part.
  [[nodiscard]] std::int64_t longest_chain() const { return length + count; }

  std::int64_t length;
  std::int64_t count;
};

/// Elements are dealt into buckets this many at a time, so a bucket has room for as many more.
constexpr std::size_t kAtOnce = kFoldLanes;

/// How many elements fill each group's bucket, which is a power of 2; or 0 if they go straight to
/// the table. With few groups each merge would wait for the last, and a costly merge is best made
/// for a whole run.
std::size_t bucket_size(const FoldJob& job) {
  const std::int64_t groups = job.series.sets;
  const std::int64_t most = job.loops.is_costly ? tuning::kMostCostlyBuckets : tuning::kMostBuckets;
  if (job.loops.reads_places || job.call.other || job.call.weight || groups > most ||
      job.series.length < 64 * (groups + 1))
    return 0;
  return std::bit_floor(
      as_size(std::clamp<std::int64_t>(tuning::kBucketElements / (groups + 1), 32, 256)));
}

class TableFiller {
 public:
  explicit TableFiller(const FoldJob& job)
      : job_(job),
        loops_(job.loops),
        piece_(std::clamp<std::int64_t>(job.series.length, 1, tuning::kLabelPiece)),
        bucket_size_(bucket_size(job)),
        reader_(job, as_size(piece_)),
        labels_(job),
        slots_(as_size(piece_ + tuning::kCellsAhead)),
        buckets_((bucket_size_ + kAtOnce) * size_of(loops_.element),
                 bucket_size_ > 0 ? as_size(job.series.sets + 1) : 0),
        held_(bucket_size_ > 0 ? as_size(job.series.sets + 1) : 0) {}

  void fill(const SeriesOffsets& at, Range places, const Cells& table) {
    for (std::int64_t first = places.first; first < places.end; first += piece_) {
      if (first / piece_ % 16 == 0) check_interrupt();
      const std::int64_t count = std::min(piece_, places.end - first);
      const Runs runs = labels_.read(first, count, slots_.row(), at);
      Panel panel = reader_.line(at, first, count);
      panel.upcoming = {labels_.upcoming(), 0, sizeof(std::int64_t)};
      if (runs.count > 0) {
        absorb_runs(panel, runs, table);
      } else if (bucket_size_ == 0) {
        std::fill_n(slots_.row() + count, tuning::kCellsAhead, 0);
        loops_.absorb_each(panel, loops_.constants, slots_.row(), table);
      } else if (loops_.element == DType::float32) {
        fill_buckets<float>(panel, table);
      } else {
        fill_buckets<double>(panel, table);
      }
    }
    for (std::uint64_t slot = 0; slot < held_.size(); ++slot) empty_bucket(slot, table);
  }

 private:
  void absorb_runs(const Panel& panel, Runs runs, const Cells& table) const {
    std::uint64_t* slots = slots_.row();
    for (std::size_t run = 0; run < runs.count; ++run) slots[run] = slots[runs.starts[run]];
    runs.slots = slots;
    loops_.absorb_runs(panel, loops_.constants, runs, table);
  }

  /// An integer of 8 bytes is moved as a double. A NaN is left out here, since the fast way to find
  /// the moments of a run cannot pass over it.
  template <class T>
  void fill_buckets(const Panel& panel, const Cells& table) {
    const std::size_t count = panel.width;
    const std::byte* elements = panel.elements.data;
    std::uint64_t* slots = slots_.row();
    const auto spare = as_size(job_.series.sets);
    for (std::size_t i = 0; i < count && panel.mask.data != nullptr; ++i)
      slots[i] = panel.mask.data[i] != std::byte{0} ? slots[i] : spare;
    for (std::size_t i = 0; i < count && loops_.constants.skips_nan && is_float(loops_.element);
         ++i)
      slots[i] = std::isnan(read_element<T>(elements + i * sizeof(T))) ? spare : slots[i];

    std::byte* buckets = buckets_.row();
    std::uint32_t* held = held_.data();
    const std::size_t pitch = buckets_.pitch();
    const std::size_t full = bucket_size_;
    const std::byte* labels = panel.upcoming.data;
    std::fill_n(slots + count, kAtOnce, spare);
    for (std::size_t i = 0; i < count; i += kAtOnce) {
      __builtin_prefetch(labels + 8 * i);
      __builtin_prefetch(elements + i * sizeof(T) + tuning::kRunAheadBytes);
      std::uint64_t places[kAtOnce];
      std::uint64_t most = 0;
      for (std::size_t j = 0; j < kAtOnce; ++j) places[j] = in_register(slots[i + j]);
      for (std::uint64_t& place : places) {
        const std::uint64_t before = held[place]++;
        most |= before;
        place = in_register(place * pitch + before * sizeof(T));
      }
      for (std::size_t j = 0; j < kAtOnce; ++j)
        std::memcpy(buckets + places[j], elements + (i + j) * sizeof(T), sizeof(T));
      for (std::size_t j = 0; j < kAtOnce && most >= full; ++j) {
        if (held[slots[i + j]] > full) empty_bucket(slots[i + j], table);
      }
    }
  }

  [[gnu::noinline]] void empty_bucket(std::uint64_t slot, const Cells& table) {
    const std::int64_t ends[] = {0, std::exchange(held_[slot], 0)};
    if (ends[1] == 0 || slot == as_size(job_.series.sets)) return;
    bucket_.elements.data = buckets_.row(slot);
    loops_.absorb_runs(bucket_, loops_.constants, {ends, 1, 0, &slot}, table);
  }

  const FoldJob& job_;
  const FoldLoops& loops_;
  std::int64_t piece_;
  std::size_t bucket_size_;
  PanelReader reader_;
  LabelReader labels_;
  Buffer<std::uint64_t> slots_;
  Buffer<std::byte> buckets_;
  /// How many elements each bucket has.
  std::vector<std::uint32_t> held_;
  Panel bucket_ = {1, 0, {}};
};

bool has_count_over(const FoldLoops& loops, States states, std::size_t count, std::int64_t most) {
  const std::byte* counts = cells_of(states).at(0, loops.count_plane);
  // Counts are not negative, so they have the order of their bits.
  std::int64_t greatest = 0;
  for (std::size_t i = 0; i < count; ++i)
    greatest = std::max(greatest, read_element<std::int64_t>(counts + 8 * i));
  return std::bit_cast<double>(greatest) > static_cast<double>(most);
}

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
    const std::size_t room = in_whole_lanes(std::min(kGroupsAtOnce, groups));
    StateWriter writer(job, room);
    const StateRows states(loops, room, 2);
    for (std::int64_t first = own.first; first < own.end; first += kGroupsAtOnce) {
      check_interrupt();
      const std::int64_t count = std::min(kGroupsAtOnce, own.end - first);
      loops.clear(states.row(), 2 * room);
      for (std::size_t part = 0; part < as_size(parts.count); ++part) {
        const std::size_t cell_bytes = 8 * loops.planes;
        const States own = states.row(part == 0 ? 0 : 1);
        // The planes of cells lie side by side, so taking them apart is a transposition.
        job.table.movers(8).pack(
            {tables.row(part) + as_size(first) * cell_bytes, loops.planes, 8, as_size(count),
             static_cast<std::ptrdiff_t>(cell_bytes), tables.row(part + 1)},
            own.data, own.plane_bytes);
        if (loops.is_rough && parts.longest_chain() > kLongestRoughChain &&
            has_count_over(loops, own, as_size(count), kLongestRoughChain - parts.count))
          job.needs_care = true;
        if (part > 0) loops.merge(states.row(0), states.row(1), as_size(count));
      }
      writer.write_sets(states.row(0), at, first, count);
    }
  });
}

}  // namespace

std::int64_t longest_chain_of_tables(const SeriesProgram& program, bool takes_care) {
  const Parts parts(program.series);
  const bool is_hopeless = parts.length / (program.series.sets + 1) > kLongestRoughChain / 4;
  return takes_care || is_hopeless ? parts.longest_chain()
                                   : std::min(parts.longest_chain(), kLongestRoughChain);
}

void fold_into_tables(const FoldJob& job) {
  job.for_each_bundle(
      [&](const SeriesOffsets& at, Executor* threads) { fold_series(job, at, threads); });
}

}  // namespace tenfold::cpu
