#pragma once

// The row kernel: the reduced elements are adjacent. A row's arithmetic follows from its length
// alone, so it gives the same bits in any batch.

#include <algorithm>

#include "cpu/loops/reader.hpp"
#include "plan/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

/// `kCount` stretches of `length` elements, `stride` bytes apart.
template <std::size_t kCount>
struct Stretches {
  const std::byte* data;
  std::ptrdiff_t stride;
  std::size_t length;
  /// Stretch i starts at position `first + i * spacing` of its row.
  std::size_t first = 0;
  std::size_t spacing = 0;
};

template <class Reader>
HWY_INLINE auto close_row_run(const Reader& reader, const typename Reader::Run& run,
                              const Positions& positions) {
  typename Reader::State::Vector parts[kPartsOf<Reader>];
  reader.close(run, positions, parts);
  TENFOLD_UNROLL
  for (std::size_t p = 1; p < kPartsOf<Reader>; ++p) {
    parts[0] = Reader::State::merge(parts[0], parts[p]);
  }
  return parts[0];
}

/// Reduces each stretch to one vector of states. A ragged end is read by a vector that ends with
/// the stretch, so a stretch shorter than one vector must have the rest of its row before it.
template <class Reader, std::size_t kCount>
HWY_INLINE void read_stretches(const Reader& reader, const Stretches<kCount>& stretches,
                               typename Reader::State::Vector (&totals)[kCount]) {
  using State = typename Reader::State;
  constexpr std::size_t kLanes = Reader::kLanes;
  constexpr std::size_t kRunLength = Reader::kMaxSteps * kLanes;
  // No stretch is much over `kLongRowBytes`. Knowing so lets the compiler hoist the last step's
  // mask.
  static_assert(tuning::kPieceBytes <= tuning::kRowStreams * tuning::kLongRowBytes);
  constexpr bool kOneRun = Reader::kMaxSteps * kStepBytes<Reader> >= 2 * tuning::kLongRowBytes;
  std::size_t done = 0;
  do {
    const std::size_t length =
        kOneRun ? stretches.length : std::min(stretches.length - done, kRunLength);
    const Walk<kCount> walk = {stretches.data + done * sizeof(typename Reader::Element),
                               stretches.stride,
                               kStepBytes<Reader>,
                               length / kLanes,
                               (0 - length) % kLanes,
                               Reader::kMaxSteps * kStepBytes<Reader>};
    typename Reader::Run runs[kCount];
    read_runs(reader, walk, runs);

    bool settled = Reader::kSettles;
    TENFOLD_UNROLL
    for (std::size_t i = 0; i < kCount; ++i) {
      const auto first = static_cast<std::int64_t>(stretches.first + i * stretches.spacing + done);
      const auto last_step = static_cast<std::int64_t>(length - kLanes);
      const auto closed = close_row_run(reader, runs[i], {first, kLanes, true, last_step});
      totals[i] = done == 0 ? closed : State::merge(totals[i], closed);
      if constexpr (Reader::kSettles) settled = settled && Reader::settled(totals[i]);
    }
    if (kOneRun || settled) return;
    done += length;
  } while (done < stretches.length);
}

template <class Reader>
HWY_NOINLINE void read_one_stretch(const Reader& reader, const Stretches<1>& stretch,
                                   typename Reader::State::Vector (&total)[1]) {
  read_stretches(reader, stretch, total);
}

/// Reads the parts of one long row side by side.
template <class Reader>
HWY_NOINLINE void reduce_long_row(const Reader reader, const std::byte* row, std::size_t length,
                                  States states, std::size_t index) {
  using State = typename Reader::State;
  constexpr std::size_t kStreams = tuning::kRowStreams;
  constexpr std::size_t kSize = sizeof(typename Reader::Element);
  const std::size_t part = length / (kStreams * Reader::kLanes) * Reader::kLanes;
  typename State::Vector totals[kStreams];
  read_stretches(reader, {row, static_cast<std::ptrdiff_t>(part * kSize), part, 0, part}, totals);
  TENFOLD_UNROLL
  for (std::size_t i = 1; i < kStreams; ++i) totals[0] = State::merge(totals[0], totals[i]);
  if (const std::size_t done = part * kStreams; done < length) {
    typename State::Vector rest[1];
    read_one_stretch(reader, {row + done * kSize, 0, length - done, done}, rest);
    totals[0] = State::merge(totals[0], rest[0]);
  }
  store_folded<State>(totals[0], states, index);
}

template <class Reader>
void reduce_rows(const Rows& given, const Constants& constants, States states) {
  using State = typename Reader::State;
  constexpr std::size_t kStreams = tuning::kRowStreams;
  // A copy, so that stores to the states do not force its fields to be read again.
  const Rows rows = given;
  const Reader reader(constants);
  const auto row = [&rows](std::size_t i) {
    return rows.data + static_cast<std::ptrdiff_t>(i) * rows.stride;
  };

  if (rows.length * sizeof(typename Reader::Element) >= tuning::kLongRowBytes) {
    for (std::size_t i = 0; i < rows.count; ++i) {
      reduce_long_row(reader, row(i), rows.length, states, i);
    }
    return;
  }

  // Rows that are read together lie far apart, so that each stream runs on through memory.
  const std::size_t apart = rows.count / kStreams;
  const std::ptrdiff_t stream_stride = static_cast<std::ptrdiff_t>(apart) * rows.stride;
  for (std::size_t i = 0; i < apart; ++i) {
    typename State::Vector totals[kStreams];
    read_stretches(reader, {row(i), stream_stride, rows.length}, totals);
    TENFOLD_UNROLL
    for (std::size_t s = 0; s < kStreams; ++s)
      store_folded<State>(totals[s], states, i + s * apart);
  }
  for (std::size_t i = apart * kStreams; i < rows.count; ++i) {
    typename State::Vector total[1];
    read_one_stretch(Reader(constants), {row(i), 0, rows.length}, total);
    store_folded<State>(total[0], states, i);
  }
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
