#pragma once

// The kernel for columns of few rows: it takes each vector of outputs from elements to results in
// registers, so that reading, arithmetic and writing overlap.

#include "cpu/loops/columns.hpp"
#include "cpu/loops/results.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

/// Reduces each of the walk's runs over all of its steps.
template <class Reader, class AnyWalk, std::size_t kRuns>
HWY_INLINE void reduce_short_block(
    const Reader& reader, AnyWalk walk,
    typename Reader::State::Vector (&totals)[kRuns][kPartsOf<Reader>]) {
  // Rows that one run cannot take are grouped as the column kernel groups them.
  constexpr bool kOneRun = Reader::kMaxSteps >= tuning::kMaxShortRows;
  const std::size_t rows = walk.steps;
  const auto groups = static_cast<std::uint32_t>(kOneRun ? 1 : (rows - 1) / Reader::kMaxSteps + 1);
  const std::ptrdiff_t row_stride = walk.elements.step_stride;
  const std::ptrdiff_t upcoming_stride = walk.upcoming.step_stride;
  walk.elements.step_stride *= groups;
  walk.upcoming.step_stride *= groups;
  std::uint32_t group = 0;
  do {
    if (groups > 1) walk.steps = static_cast<std::uint32_t>(rows - group - 1) / groups + 1;
    typename Reader::Run runs[kRuns];
    read_runs(reader, walk, runs);
    TENFOLD_UNROLL
    for (std::size_t i = 0; i < kRuns; ++i) {
      typename Reader::State::Vector parts[kPartsOf<Reader>];
      reader.close(runs[i], {group, groups, false}, parts);
      TENFOLD_UNROLL
      for (std::size_t p = 0; p < kPartsOf<Reader>; ++p) {
        totals[i][p] = group == 0 ? parts[p] : Reader::State::merge(totals[i][p], parts[p]);
      }
    }
    walk.elements.data += row_stride;
    walk.upcoming.data += upcoming_stride;
  } while (++group < groups);
}

/// Stores wait for their line to be read first, so it is asked for early.
template <std::size_t kBytes>
HWY_INLINE void prefetch_results(const std::byte* results) {
  TENFOLD_UNROLL
  for (std::size_t line = 0; line < kBytes; line += tuning::kLineBytes)
    prefetch(results + line, tuning::kWriteAheadBytes);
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
  ResultWriter<Finish> writer(constants);
  Lookahead lookahead(columns, kSize, columns.batch_stride);

  const std::byte* matrix = columns.data;
  for (std::size_t entry = 0; entry < columns.batch; ++entry, matrix += columns.batch_stride) {
    const std::size_t first = entry * columns.width;
    std::size_t column = 0;
    for (; column + kRuns * kLanes <= columns.width; column += kRuns * kLanes) {
      prefetch_results<kRuns * kLanes * kResultSize>(results + (first + column) * kResultSize);
      typename Reader::State::Vector totals[kRuns][kPartsOf<Reader>];
      reduce_short_block(reader,
                         lookahead.walk<kRuns>({matrix + column * kSize, 0, columns.row_stride},
                                               columns.rows, kRuns * kStep),
                         totals);
      TENFOLD_UNROLL
      for (std::size_t i = 0; i < kRuns; ++i) {
        writer.put(totals[i], results + (first + column + i * kLanes) * kResultSize);
      }
    }
    for (; column < columns.width; column += kLanes) {
      prefetch_results<kLanes * kResultSize>(results + (first + column) * kResultSize);
      const std::size_t bytes = std::min(kLanes, columns.width - column) * kSize;
      auto walk =
          lookahead.walk<1>({matrix + column * kSize, 0, columns.row_stride}, columns.rows, bytes);
      std::byte copy[tuning::kMaxShortRows * kVectorBytes];
      if (HWY_UNLIKELY(overruns(walk, kStep, columns.limit)))
        walk.elements = copy_of(walk.elements, walk.steps, bytes, copy);
      typename Reader::State::Vector totals[1][kPartsOf<Reader>];
      reduce_short_block(reader, walk, totals);
      writer.put(totals[0], results + (first + column) * kResultSize,
                 columns.batch * columns.width - first - column);
    }
  }
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
