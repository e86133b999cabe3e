#pragma once

// The row kernel: the reduced elements are adjacent. A row's arithmetic follows from its length
// alone, so it gives the same bits in any batch.

#include <algorithm>

#include "cpu/loops/reader.hpp"
#include "plan/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

/// Adjacent runs that take one step of a row together, and the elements in that step.
template <class Reader>
inline constexpr std::size_t kRowRuns = Reader::kRounds ? kVectorsPerLogical : 1;
template <class Reader>
inline constexpr std::size_t kRowLanes = kRowRuns<Reader> * Reader::kLanes;

/// Streams that are read together. Their number does not affect the bits.
template <class Reader>
inline constexpr std::size_t kStreamsAtOnce =
    std::clamp<std::size_t>(Reader::kRunsAtOnce / kRowRuns<Reader>, 1, tuning::kRowStreams);

/// The states of one logical vector of lanes.
template <class Reader>
struct RowStates {
  using State = typename Reader::State;
  static constexpr std::size_t kVectors = kRowRuns<Reader>;

  /// Merges the second half of the lanes into the first until `kKept` vectors are left. Which lanes
  /// meet does not depend on how many there are in a vector.
  template <std::size_t kCount, std::size_t kKept>
  static HWY_INLINE void halve(typename State::Vector* parts) {
    if constexpr (kCount > kKept) {
      TENFOLD_UNROLL
      for (std::size_t p = 0; p < kCount / 2; ++p)
        parts[p] = State::merge(parts[p], parts[p + kCount / 2]);
      halve<kCount / 2, kKept>(parts);
    }
  }

  static HWY_INLINE RowStates of(const Reader& reader, const typename Reader::Run* runs,
                                 const Positions& positions) {
    typename State::Vector parts[kVectors * kPartsOf<Reader>];
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v)
      reader.close(runs[v], positions, parts + v * kPartsOf<Reader>);
    halve<kVectors * kPartsOf<Reader>, kVectors>(parts);
    RowStates closed;
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v) closed.vectors[v] = parts[v];
    return closed;
  }

  HWY_INLINE void merge(const RowStates& other) {
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v)
      vectors[v] = State::merge(vectors[v], other.vectors[v]);
  }

  HWY_INLINE typename State::Vector as_one_vector() {
    halve<kVectors, 1>(vectors);
    return vectors[0];
  }
  HWY_INLINE void store_merged(States states, std::size_t index) {
    store_merged_lanes<State, 1>({as_one_vector()}, states, index, 0);
  }

  typename State::Vector vectors[kVectors];
};

/// Stretches of `length` elements that are read side by side.
struct Stretches {
  const std::byte* data;
  std::ptrdiff_t stride;
  std::size_t length;
  std::ptrdiff_t ahead;
  /// Its rows are the stretches.
  Companion beside;
  /// Stretch i starts at position `first + i * spacing` of its row.
  std::size_t first = 0;
  std::size_t spacing = 0;
};

/// Reduces each stretch to one logical vector of states. A ragged end is read by a step that ends
/// with the stretch, so a stretch shorter than one step must have the rest of its row before it.
template <class Reader, std::size_t kCount>
HWY_INLINE void read_stretches(const Reader& reader, const Stretches& stretches,
                               RowStates<Reader> (&totals)[kCount]) {
  constexpr std::size_t kLanes = kRowLanes<Reader>;
  constexpr std::size_t kSize = sizeof(typename Reader::Element);
  constexpr std::ptrdiff_t kStep = kLanes * kSize;
  constexpr std::size_t kRunLength = Reader::kMaxSteps * kLanes;
  // No stretch is much over `kLongRowBytes`. Knowing so lets the compiler hoist the last step's
  // mask.
  static_assert(tuning::kPieceBytes <= tuning::kRowStreams * tuning::kLongRowBytes);
  constexpr bool kOneRun = kRunLength * kSize >= 2 * tuning::kLongRowBytes;
  std::size_t done = 0;
  do {
    const std::size_t length =
        kOneRun ? stretches.length : std::min(stretches.length - done, kRunLength);
    Walk<kCount, kRowRuns<Reader>> walk = {
        .elements = {stretches.data + done * kSize, stretches.stride, kStep},
        .steps = length / kLanes,
        .upcoming = {stretches.data + done * kSize + stretches.ahead, stretches.stride, kStep},
        .overlap = (0 - length) % kLanes};
    if constexpr (Reader::kPaired) {
      const Companion& beside = stretches.beside;
      walk.beside = steps_of(beside, beside.at(0, 0, done * kSize), beside.row_stride,
                             beside.advances ? kStep : 0);
    }
    typename Reader::Run runs[walk.kRuns];
    read_runs(reader, walk, runs);
    bool settled = Reader::kSettles;
    TENFOLD_UNROLL
    for (std::size_t i = 0; i < kCount; ++i) {
      const auto first = static_cast<std::int64_t>(stretches.first + i * stretches.spacing + done);
      const auto last_step = static_cast<std::int64_t>(length - kLanes);
      const auto closed = RowStates<Reader>::of(reader, runs + i * kRowRuns<Reader>,
                                                {first, kLanes, true, last_step});
      if (done == 0) {
        totals[i] = closed;
      } else {
        totals[i].merge(closed);
      }
      if constexpr (Reader::kSettles) settled = settled && Reader::settled(totals[i].vectors[0]);
    }
    if (kOneRun || settled) return;
    done += length;
  } while (done < stretches.length);
}

template <class Reader>
HWY_NOINLINE void read_one_stretch(const Reader& reader, const Stretches& stretch,
                                   RowStates<Reader> (&total)[1]) {
  read_stretches(reader, stretch, total);
}

/// A reader that surveys has a whole run in the cache already, and asks for the next.
template <class Reader>
HWY_INLINE std::ptrdiff_t row_ahead(std::size_t row_bytes, std::ptrdiff_t stride) {
  if constexpr (Reader::kSurveys) {
    constexpr std::uint32_t kRunBytes = Reader::kMaxSteps * kRowRuns<Reader> * kStepBytes<Reader>;
    if (row_bytes >= kRunBytes || stride == static_cast<std::ptrdiff_t>(row_bytes))
      return kRunBytes;
  }
  return distance_ahead(tuning::kRowStreams, row_bytes, stride);
}

/// Reads the parts of one long row side by side.
template <class Reader>
HWY_NOINLINE void reduce_long_row(const Reader reader, const Rows& rows, std::size_t index,
                                  States states) {
  constexpr std::size_t kStreams = tuning::kRowStreams;
  constexpr std::size_t kSize = sizeof(typename Reader::Element);
  const std::size_t part = rows.length / (kStreams * kRowLanes<Reader>)*kRowLanes<Reader>;
  const std::ptrdiff_t ahead = row_ahead<Reader>(tuning::kLongRowBytes, 0);
  const auto from = [&](std::size_t first, std::size_t length) {
    const auto stride = static_cast<std::ptrdiff_t>(part * kSize);
    Stretches stretches = {
        rows.data + static_cast<std::ptrdiff_t>(index) * rows.stride + first * kSize,
        stride,
        length,
        ahead,
        {},
        first,
        part};
    if constexpr (Reader::kPaired) {
      const bool advances = rows.beside.advances;
      stretches.beside = {rows.beside.at(0, index, first * kSize), 0, advances ? stride : 0,
                          advances};
    }
    return stretches;
  };
  RowStates<Reader> total = {};
  for (std::size_t first = 0; first < kStreams; first += kStreamsAtOnce<Reader>) {
    RowStates<Reader> some[kStreamsAtOnce<Reader>];
    read_stretches(reader, from(first * part, part), some);
    if (first == 0) total = some[0];
    TENFOLD_UNROLL
    for (std::size_t i = 0; i < kStreamsAtOnce<Reader>; ++i) {
      if (first + i > 0) total.merge(some[i]);
    }
  }
  if (const std::size_t done = part * kStreams; done < rows.length) {
    RowStates<Reader> rest[1];
    read_one_stretch(reader, from(done, rows.length - done), rest);
    total.merge(rest[0]);
  }
  total.store_merged(states, index);
}

template <class Reader>
void reduce_rows(const Rows& given, const Constants& constants, States states) {
  constexpr std::size_t kStreams = kStreamsAtOnce<Reader>;
  static_assert(kShortRow<Reader> >= kRowLanes<Reader>);
  // A copy, so that stores to the states do not force its fields to be read again.
  const Rows rows = given;
  const Reader reader(constants);
  const std::size_t row_bytes = rows.length * sizeof(typename Reader::Element);
  if (row_bytes >= tuning::kLongRowBytes) {
    for (std::size_t i = 0; i < rows.count; ++i) reduce_long_row(reader, given, i, states);
    return;
  }

  // Rows that are read together lie far apart, so that each stream runs on through memory.
  const std::size_t apart = kStreams > 1 ? rows.count / kStreams : 0;
  const std::ptrdiff_t ahead = row_ahead<Reader>(row_bytes, rows.stride);
  const auto from = [&](std::size_t row) {
    const auto rows_apart = static_cast<std::ptrdiff_t>(apart);
    Stretches stretches = {rows.data + static_cast<std::ptrdiff_t>(row) * rows.stride,
                           rows_apart * rows.stride,
                           rows.length,
                           ahead,
                           {}};
    if constexpr (Reader::kPaired) {
      stretches.beside = {rows.beside.at(0, row, 0), 0, rows_apart * rows.beside.row_stride,
                          rows.beside.advances};
    }
    return stretches;
  };
  for (std::size_t i = 0; i < apart; ++i) {
    RowStates<Reader> totals[kStreams];
    read_stretches(reader, from(i), totals);
    typename Reader::State::Vector vectors[kStreams];
    TENFOLD_UNROLL
    for (std::size_t s = 0; s < kStreams; ++s) vectors[s] = totals[s].as_one_vector();
    store_merged_lanes<typename Reader::State>(vectors, states, i, apart);
  }
  for (std::size_t i = apart * kStreams; i < rows.count; ++i) {
    RowStates<Reader> total[1];
    read_one_stretch(Reader(constants), from(i), total);
    total[0].store_merged(states, i);
  }
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
