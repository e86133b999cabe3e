#pragma once

// The kernel for columns of few rows: it takes each vector of outputs from elements to results in
// registers, so that reading, arithmetic and writing overlap.

#include "cpu/loops/columns.hpp"
#include "cpu/loops/results.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

/// Reduces `kRuns` adjacent vectors over all of the walk's rows.
template <class Reader, std::size_t kRuns>
HWY_INLINE void reduce_short_block(
    const Reader& reader, Walk<kRuns> walk,
    typename Reader::State::Vector (&totals)[kRuns][kPartsOf<Reader>]) {
  const std::size_t rows = walk.steps;
  std::size_t done = 0;
  do {
    if constexpr (Reader::kMaxSteps < tuning::kMaxShortRows) {
      walk.steps = std::min(rows - done, Reader::kMaxSteps);
    }
    typename Reader::Run runs[kRuns];
    read_runs(reader, walk, runs);
    TENFOLD_UNROLL
    for (std::size_t i = 0; i < kRuns; ++i) {
      typename Reader::State::Vector parts[kPartsOf<Reader>];
      reader.close(runs[i], {static_cast<std::int64_t>(done), 1, false}, parts);
      TENFOLD_UNROLL
      for (std::size_t p = 0; p < kPartsOf<Reader>; ++p) {
        totals[i][p] = done == 0 ? parts[p] : Reader::State::merge(totals[i][p], parts[p]);
      }
    }
    done += walk.steps;
    walk.data += static_cast<std::ptrdiff_t>(walk.steps) * walk.step_stride;
  } while (done < rows);
}

/// At most `tuning::kMaxShortRows` rows. Results that overhang the width are overwritten by the
/// next entry of the batch.
template <class Reader, class Finish>
HWY_NOINLINE void reduce_short_columns(const Columns& given, const Constants& constants,
                                       std::byte* results) {
  static_assert(Reader::kLanes == kResultLanes<Finish>);
  constexpr std::size_t kSize = sizeof(typename Reader::Element);
  constexpr std::size_t kResultSize = sizeof(typename Finish::Result);
  constexpr std::size_t kLanes = Reader::kLanes;
  constexpr std::ptrdiff_t kStep = kStepBytes<Reader>;
  constexpr std::size_t kRuns = Reader::kShortColumnRuns;
  // A copy, so that stores to the results do not force its fields to be read again.
  const Columns columns = given;
  const Reader reader(constants);
  const Finish finish(constants);
  Lookahead<tuning::kRowStreams> lookahead(columns.upcoming);
  Lookahead<1> writes({reinterpret_cast<std::uintptr_t>(results) + tuning::kWriteAheadBytes});

  const std::byte* matrix = columns.data;
  for (std::size_t entry = 0; entry < columns.batch; ++entry, matrix += columns.batch_stride) {
    const std::size_t first = entry * columns.width;
    std::size_t column = 0;
    for (; column + kRuns * kLanes <= columns.width; column += kRuns * kLanes) {
      lookahead.advance(columns.rows * kRuns * kStep);
      writes.advance(kRuns * kLanes * kResultSize);
      typename Reader::State::Vector totals[kRuns][kPartsOf<Reader>];
      reduce_short_block(reader, {matrix + column * kSize, kStep, columns.row_stride, columns.rows},
                         totals);
      TENFOLD_UNROLL
      for (std::size_t i = 0; i < kRuns; ++i) {
        finish(totals[i], results + (first + column + i * kLanes) * kResultSize);
      }
    }
    for (; column < columns.width; column += kLanes) {
      Walk<1> walk = {matrix + column * kSize, kStep, columns.row_stride, columns.rows};
      std::byte copy[tuning::kMaxShortRows * kVectorBytes];
      if (HWY_UNLIKELY(overruns(walk, kStep, columns.limit))) {
        copy_steps(walk.data, walk.step_stride, walk.steps, (columns.width - column) * kSize, copy);
        walk = {copy, kStep, kVectorBytes, columns.rows};
      }
      lookahead.advance(columns.rows * std::min(kLanes, columns.width - column) * kSize);
      typename Reader::State::Vector totals[1][kPartsOf<Reader>];
      reduce_short_block(reader, walk, totals);
      put_results(finish, totals[0], results, first + column, columns.batch * columns.width);
    }
  }
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
