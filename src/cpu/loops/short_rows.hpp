#pragma once

// The fused kernel for short rows: it transposes a vector's worth of rows from each of several
// streams, and finishes them as short columns before it reads on.

#include "cpu/loops/short_columns.hpp"
#include "cpu/simd/transpose.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

inline constexpr std::size_t kStreamsPitch = tuning::kRowStreams * kVectorBytes;

/// Not inlined, so that all readers of one element size share it.
template <class T>
HWY_NOINLINE void transpose_streams(const std::byte* data, std::ptrdiff_t apart,
                                    std::ptrdiff_t stride, std::size_t length, std::byte* to) {
  transpose_groups<T>({data, tuning::kRowStreams, apart}, stride, length, to, kStreamsPitch);
}

/// Reduces `kRowStreams` runs of `apart` rows each, side by side. `columns` is the buffer.
template <class Reader, class Finish>
HWY_NOINLINE void reduce_row_streams(const Lines rows, std::size_t apart,
                                     const Constants& constants, std::byte* columns,
                                     std::byte* results) {
  using T = Unsigned<typename Reader::Element>;
  // A reader that widens takes a transposed vector in several steps.
  constexpr std::size_t kPieces = kLanesOf<T> / Reader::kLanes;
  constexpr std::size_t kRuns = Reader::kShortColumnRuns;
  constexpr std::size_t kResultSize = sizeof(typename Finish::Result);
  static_assert(tuning::kRowStreams % kRuns == 0);
  const Reader reader(constants);
  ResultWriter<Finish> writer(constants);

  // While a group of rows is reduced, a later one is prefetched. Rows with wide gaps between them
  // are left to the hardware.
  const std::ptrdiff_t streams_apart = static_cast<std::ptrdiff_t>(apart) * rows.stride;
  const std::ptrdiff_t group_bytes = rows.stride * std::ptrdiff_t{kLanesOf<T>};
  const bool is_dense = rows.stride <= static_cast<std::ptrdiff_t>(2 * rows.length * sizeof(T));
  const std::ptrdiff_t wanted = plan::ahead_in_each_of(tuning::kRowStreams).broken;
  const std::ptrdiff_t ahead = is_dense ? std::max(wanted, group_bytes) : 0;
  const std::ptrdiff_t piece_bytes = is_dense ? group_bytes / std::ptrdiff_t{kPieces} : 0;
  const std::ptrdiff_t step_bytes = piece_bytes / static_cast<std::ptrdiff_t>(rows.length);
  for (std::size_t first = 0; first < apart; first += kLanesOf<T>) {
    const std::byte* group = rows.data + static_cast<std::ptrdiff_t>(first) * rows.stride;
    transpose_streams<T>(group, streams_apart, rows.stride, rows.length, columns);
    for (std::size_t part = 0; part < kPieces * tuning::kRowStreams; part += kRuns) {
      const std::size_t piece = part / tuning::kRowStreams;
      const std::size_t stream = part % tuning::kRowStreams;
      const Walk<kRuns, 1> walk = {
          {columns + stream * kVectorBytes + piece * kStepBytes<Reader>, kVectorBytes,
           kStreamsPitch},
          rows.length,
          {group + ahead + static_cast<std::ptrdiff_t>(stream) * streams_apart +
               static_cast<std::ptrdiff_t>(piece) * piece_bytes,
           streams_apart, step_bytes}};
      typename Reader::State::Vector totals[kRuns][kPartsOf<Reader>];
      reduce_short_block(reader, walk, totals);
      TENFOLD_UNROLL
      for (std::size_t i = 0; i < kRuns; ++i) {
        std::byte* to =
            results + (first + (stream + i) * apart + piece * Reader::kLanes) * kResultSize;
        prefetch_results<Reader::kLanes * kResultSize>(to);
        writer.put(totals[i], to);
      }
    }
  }
}

template <class Reader, class Finish>
void reduce_short_rows(const Lines& rows, const Constants& constants, std::byte* results) {
  using T = Unsigned<typename Reader::Element>;
  constexpr std::size_t kTogether = tuning::kRowStreams * kLanesOf<T>;
  alignas(64) std::byte columns[(tuning::kMaxShortRows + kBlockBytes) * kStreamsPitch];
  std::size_t done = rows.count < kTogether ? 0 : readable_lines<T>(rows) / kTogether * kTogether;
  if (done > 0) {
    reduce_row_streams<Reader, Finish>(rows, done / tuning::kRowStreams, constants, columns,
                                       results);
  }
  for (; done < rows.count; done += kTogether) {
    Lines rest = rows;
    rest.data += static_cast<std::ptrdiff_t>(done) * rows.stride;
    rest.count = std::min(rows.count - done, kTogether);
    transpose<T>(rest, columns, kTogether);
    reduce_short_columns<Reader, Finish>(
        {columns, 1, 0, rows.length, kStreamsPitch, rest.count, std::end(columns), true}, constants,
        results + done * sizeof(typename Finish::Result));
  }
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
