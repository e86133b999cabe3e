#pragma once

// The column kernel: the outputs are adjacent, and each lane owns one. A column's arithmetic
// follows from the number of rows, and whether they are cached, alone.

#include <algorithm>
#include <cstring>

#include "cpu/loops/reader.hpp"
#include "plan/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

/// Adjacent vectors that advance together: four vectors of states hide latency and fit in
/// registers.
template <class Reader>
inline constexpr std::size_t kColumnRuns = std::max<std::size_t>(4 / kPartsOf<Reader>, 1);

/// Takes `kRuns` parked runs through one more group of rows, and closes them after the last.
template <class Reader, std::size_t kRuns>
HWY_INLINE void continue_runs(const Reader& reader, const Walk<kRuns>& walk,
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
  show_all<false>(reader, walk, runs);
  TENFOLD_UNROLL
  for (std::size_t i = 0; i < kRuns; ++i) {
    if (HWY_LIKELY(positions.first + 1 < positions.per_step)) {
      reader.park(runs[i], states, index + i * Reader::kLanes);
    } else {
      typename Reader::State::Vector closed;
      reader.set_steps(runs[i], rows);
      reader.close(runs[i], positions, &closed);
      store_states<typename Reader::State>(closed, states, index + i * Reader::kLanes);
    }
  }
}

/// Absorbs `kRuns` adjacent vectors of a group of a column's `rows` into the states from `index`
/// on.
template <class Reader, std::size_t kRuns>
HWY_INLINE void absorb_group(const Reader& reader, const Walk<kRuns>& walk,
                             const Positions& positions, std::size_t rows, States states,
                             std::size_t index) {
  using State = typename Reader::State;
  if constexpr (Reader::kParks) {
    if (rows <= Reader::kMaxSteps)
      return continue_runs(reader, walk, positions, rows, states, index);
  }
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

/// Whether a walk's last vector would reach `limit`.
HWY_INLINE bool overruns(const Walk<1>& walk, std::ptrdiff_t vector_bytes, const std::byte* limit) {
  const std::ptrdiff_t reach = static_cast<std::ptrdiff_t>(walk.steps - 1) * walk.step_stride;
  return limit - walk.data < std::max<std::ptrdiff_t>(reach, 0) + vector_bytes;
}

/// Copies the first `bytes` bytes of each step, to be read as whole vectors `kVectorBytes` apart.
[[gnu::cold]] HWY_NOINLINE inline void copy_steps(const std::byte* data, std::ptrdiff_t stride,
                                                  std::size_t steps, std::size_t bytes,
                                                  std::byte* copy) {
  std::memset(copy, 0, steps * kVectorBytes);
  for (std::size_t step = 0; step < steps; ++step) {
    std::memcpy(copy + step * kVectorBytes, data + static_cast<std::ptrdiff_t>(step) * stride,
                bytes);
  }
}

/// States that overhang the width are overwritten by the next entry of the batch.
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
  constexpr std::size_t kStreamedRows = std::min(Reader::kMaxSteps, tuning::kColumnStreams);
  std::size_t groups =
      1 + (columns.cached ? (columns.rows - 1) / kCachedRows : (columns.rows - 1) / kStreamedRows);
  // Streams a multiple of 4 KB apart would compete for one set of the L1 cache.
  if (groups >= 8 && groups * static_cast<std::size_t>(columns.original_stride) % 4096 == 0 &&
      columns.original_stride % 4096 != 0)
    ++groups;
  const std::size_t fewest_rows = columns.rows / groups;
  const std::size_t larger_groups = columns.rows % groups;
  const std::ptrdiff_t apart = static_cast<std::ptrdiff_t>(groups) * columns.row_stride;
  Lookahead<tuning::kRowStreams> lookahead(columns.upcoming);

  const std::byte* matrix = columns.data;
  for (std::size_t entry = 0; entry < columns.batch; ++entry, matrix += columns.batch_stride) {
    const std::size_t first_state = entry * columns.width;
    const std::byte* row = matrix;
    for (std::size_t group = 0; group < groups; ++group, row += columns.row_stride) {
      const std::size_t steps = fewest_rows + (group < larger_groups ? 1 : 0);
      const Positions positions = {static_cast<std::int64_t>(group),
                                   static_cast<std::uint32_t>(groups), false};
      std::size_t column = 0;
      if constexpr (kRuns > 1) {
        for (; column + kRuns * kLanes <= columns.width; column += kRuns * kLanes) {
          const Walk<kRuns> walk = {row + column * kSize, kStep, apart, steps};
          lookahead.advance(steps * kRuns * kStep);
          absorb_group(reader, walk, positions, columns.rows, states, first_state + column);
        }
      }
      for (; column < columns.width; column += kLanes) {
        Walk<1> walk = {row + column * kSize, kStep, apart, steps};
        std::byte copy[Reader::kPaired ? 2 : 1][kCachedRows * kVectorBytes];
        Reader own = reader;
        if (HWY_UNLIKELY(overruns(walk, kStep, columns.limit))) {
          const std::size_t bytes = (columns.width - column) * kSize;
          copy_steps(walk.data, apart, steps, bytes, copy[0]);
          if constexpr (Reader::kPaired) {
            copy_steps(reader.beside(walk.data), apart, steps, bytes, copy[1]);
            own.to_beside = sizeof copy[0];
          }
          walk = {copy[0], kStep, kVectorBytes, steps};
        }
        lookahead.advance(steps * std::min(kLanes, columns.width - column) * kSize);
        absorb_group(own, walk, positions, columns.rows, states, first_state + column);
      }
    }
  }
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
