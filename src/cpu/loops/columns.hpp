#pragma once

// The column kernel: the outputs are adjacent, and each lane owns one. A column's arithmetic
// follows from the number of rows, and whether they are cached, alone.

#include <algorithm>
#include <cstring>

#include "cpu/loops/reader.hpp"
#include "plan/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

/// Adjacent vectors that advance together: four hide latency, if their states fit in registers.
template <class Reader>
inline constexpr std::size_t kColumnRuns = std::max<std::size_t>(
    std::min<std::size_t>(Reader::kRunsAtOnce, 4) / (Reader::kParks ? 1 : kPartsOf<Reader>), 1);

/// `kRuns` adjacent vectors in each of some rows. The few vectors that are left at the end of the
/// rows are not worth the code of a walk that hops.
template <std::size_t kRuns, bool kHops = (kRuns > 1)>
using ColumnWalk = Walk<1, kRuns, kHops>;

/// Takes `kRuns` parked runs through one more group of rows, and closes them after the last.
template <class Reader, std::size_t kRuns, bool kHops>
HWY_INLINE void continue_runs(const Reader& reader, const ColumnWalk<kRuns, kHops>& walk,
                              const Positions& positions, std::size_t rows, States states,
                              std::size_t index) {
  typename Reader::Run runs[kRuns];
  if (positions.first == 0) {
    start_runs(reader, walk, runs);
  } else {
    TENFOLD_UNROLL
    for (std::size_t i = 0; i < kRuns; ++i)
      runs[i] = reader.unpark(states, index + i * Reader::kLanes);
  }
  extend_runs(reader, walk, runs, [&](auto i) TENFOLD_LAMBDA {
    // Otherwise the compiler would keep a copy of what it has just loaded.
    asm("" : : : "memory");
    return positions.first == 0 ? reader.start()
                                : reader.unpark(states, index + i * Reader::kLanes);
  });
  TENFOLD_UNROLL
  for (std::size_t i = 0; i < kRuns; ++i) {
    if (HWY_LIKELY(positions.first + 1 < positions.per_step)) {
      reader.park(runs[i], states, index + i * Reader::kLanes);
    } else {
      using State = typename Reader::State;
      typename State::Vector parts[kPartsOf<Reader>];
      reader.set_steps(runs[i], rows);
      reader.close(runs[i], positions, parts);
      TENFOLD_UNROLL
      for (std::size_t p = 0; p < kPartsOf<Reader>; ++p)
        store_states<State>(parts[p], states, index + i * Reader::kLanes + p * kStateLanes<State>);
    }
  }
}

/// Absorbs `kRuns` adjacent vectors of a group of a column's `rows` into the states from `index`
/// on.
template <class Reader, std::size_t kRuns, bool kHops>
HWY_INLINE void absorb_group(const Reader& reader, const ColumnWalk<kRuns, kHops>& walk,
                             const Positions& positions, std::size_t rows, States states,
                             std::size_t index) {
  using State = typename Reader::State;
  if constexpr (Reader::kParks) {
    continue_runs(reader, walk, positions, rows, states, index);
  } else {
    typename Reader::Run runs[kRuns];
    read_runs(reader, walk, runs);
    TENFOLD_UNROLL
    for (std::size_t i = 0; i < kRuns; ++i) {
      typename State::Vector parts[kPartsOf<Reader>];
      reader.close(runs[i], positions, parts);
      TENFOLD_UNROLL
      for (std::size_t p = 0; p < kPartsOf<Reader>; ++p) {
        const std::size_t at = index + i * Reader::kLanes + p * kStateLanes<State>;
        if (positions.first != 0) parts[p] = State::merge(load_states<State>(states, at), parts[p]);
        store_states<State>(parts[p], states, at);
      }
    }
  }
}

/// Whether a walk's last vector would reach `limit`.
template <bool kHops>
HWY_INLINE bool overruns(const ColumnWalk<1, kHops>& walk, std::ptrdiff_t vector_bytes,
                         const std::byte* limit) {
  const std::ptrdiff_t reach =
      static_cast<std::ptrdiff_t>(walk.steps - 1) * walk.elements.step_stride;
  return limit - walk.elements.data < std::max<std::ptrdiff_t>(reach, 0) + vector_bytes;
}

/// Copies the first `bytes` bytes of each step, which can then be read as whole vectors.
[[gnu::cold]] HWY_NOINLINE inline void copy_steps(const std::byte* data, std::ptrdiff_t stride,
                                                  std::size_t steps, std::size_t bytes,
                                                  std::byte* copy) {
  const Tag<std::uint8_t> lanes;
  for (std::size_t step = 0; step < steps; ++step, copy += kVectorBytes) {
    const std::byte* from = data + static_cast<std::ptrdiff_t>(step) * stride;
    if constexpr (kHasMaskedStores) {
      store(hn::MaskedLoad(first_lanes<std::uint8_t>(bytes), lanes,
                           reinterpret_cast<const std::uint8_t*>(from)),
            copy);
    } else {
      store(hn::Zero(lanes), copy);
      std::memcpy(copy, from, bytes);
    }
  }
}

HWY_INLINE StepAddresses copy_of(const StepAddresses& from, std::size_t steps, std::size_t bytes,
                                 std::byte* copy) {
  copy_steps(from.data, from.step_stride, steps, bytes, copy);
  return {copy, 0, kVectorBytes, from.advance_bits};
}

/// Gives each walk of a column kernel what it is to prefetch.
class Lookahead {
 public:
  /// Each stream goes on `next_line` bytes from its row. Rows that are in the cache ask for their
  /// own lines, which costs less than a branch.
  Lookahead(const Columns& columns, std::size_t element_bytes, std::ptrdiff_t next_line)
      : upcoming_(columns.upcoming),
        ahead_(columns.cached
                   ? 0
                   : distance_ahead(columns.rows, columns.width * element_bytes, next_line)) {}

  /// For a walk that takes `bytes` in each step.
  template <std::size_t kRuns, bool kHops = (kRuns > 1)>
  HWY_INLINE ColumnWalk<kRuns, kHops> walk(const StepAddresses& elements, std::size_t steps,
                                           std::size_t bytes, const StepAddresses& beside = {}) {
    StepAddresses upcoming = {elements.data + ahead_, 0, elements.step_stride};
    if (upcoming_ != nullptr) {
      upcoming = {upcoming_, 0, static_cast<std::ptrdiff_t>(bytes)};
      upcoming_ += steps * bytes;
    }
    return {elements, steps, upcoming, beside};
  }

 private:
  const std::byte* upcoming_;
  std::ptrdiff_t ahead_;
};

/// States that overhang the width are overwritten by the next entry of the batch. A reader that
/// parks is given no more rows than one run takes.
template <class Reader>
void reduce_columns(const Columns& given, const Constants& constants, States states) {
  constexpr std::size_t kSize = sizeof(typename Reader::Element);
  constexpr std::size_t kLanes = Reader::kLanes;
  constexpr std::ptrdiff_t kStep = kStepBytes<Reader>;
  constexpr std::size_t kRuns = kColumnRuns<Reader>;
  // A copy, so that stores to the states do not force its fields to be read again.
  const Columns columns = given;
  const Reader reader(constants);

  // Group g has the rows g, g + groups, ...: they lie far apart, so each stream runs on.
  constexpr std::size_t kCachedRows = std::min(Reader::kMaxSteps, tuning::kMaxShortRows);
  constexpr std::size_t kStreamedRows = std::min(Reader::kMaxSteps, Reader::kColumnStreams);
  std::size_t groups =
      1 + (columns.cached ? (columns.rows - 1) / kCachedRows : (columns.rows - 1) / kStreamedRows);
  // Streams a multiple of 4 KB apart would compete for one set of the L1 cache.
  if (groups >= 8 && groups * static_cast<std::size_t>(columns.original_stride) % 4096 == 0 &&
      columns.original_stride % 4096 != 0)
    ++groups;
  const std::size_t fewest_rows = columns.rows / groups;
  const std::size_t larger_groups = columns.rows % groups;
  const std::ptrdiff_t apart = static_cast<std::ptrdiff_t>(groups) * columns.row_stride;
  Lookahead lookahead(columns, kSize, groups > 1 ? columns.row_stride : columns.batch_stride);

  const std::byte* matrix = columns.data;
  for (std::size_t entry = 0; entry < columns.batch; ++entry, matrix += columns.batch_stride) {
    const std::size_t first_state = entry * columns.width;
    const std::byte* row = matrix;
    for (std::size_t group = 0; group < groups; ++group, row += columns.row_stride) {
      const std::size_t steps = fewest_rows + (group < larger_groups ? 1 : 0);
      const Positions positions = {static_cast<std::int64_t>(group),
                                   static_cast<std::uint32_t>(groups), false};
      std::size_t column = 0;
      const auto beside = [&]() HWY_ATTR -> StepAddresses {
        if constexpr (!Reader::kPaired) return {};
        return steps_of(columns.beside, columns.beside.at(entry, group, column * kSize), 0,
                        static_cast<std::ptrdiff_t>(groups) * columns.beside.row_stride);
      };
      if constexpr (kRuns > 1) {
        for (; column + kRuns * kLanes <= columns.width; column += kRuns * kLanes) {
          const auto walk = lookahead.walk<kRuns>({row + column * kSize, 0, apart}, steps,
                                                  kRuns * kStep, beside());
          absorb_group(reader, walk, positions, columns.rows, states, first_state + column);
        }
      }
      for (; column < columns.width; column += kLanes) {
        const std::size_t bytes = std::min(kLanes, columns.width - column) * kSize;
        auto walk = lookahead.walk < 1,
             kRuns == 1 > ({row + column * kSize, 0, apart}, steps, bytes, beside());
        std::byte copy[Reader::kPaired ? 2 : 1][kCachedRows * kVectorBytes];
        if (HWY_UNLIKELY(overruns(walk, kStep, columns.limit))) {
          walk.elements = copy_of(walk.elements, steps, bytes, copy[0]);
          if constexpr (Reader::kPaired) walk.beside = copy_of(walk.beside, steps, bytes, copy[1]);
        }
        absorb_group(reader, walk, positions, columns.rows, states, first_state + column);
      }
    }
  }
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
