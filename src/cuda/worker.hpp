#pragma once

// What one thread of a launch does: which elements it reads, with whom it merges, and what it
// writes.

#include <algorithm>

#include "cuda/accumulators.hpp"
#include "cuda/launch.hpp"

namespace tenfold::cuda {

/// A kernel's one argument.
struct Job {
  Launch launch;
  Parameters parameters;
  const std::byte* input;
  /// The results, or the states for the second launch.
  std::byte* output;
  /// The elements are unaligned, or in the other byte order.
  bool bytewise;
  bool swapped;
};

/// Where a pack of a nest lies.
struct Spot {
  std::int64_t offset;
  std::int64_t step;
  /// Its place in the innermost loop.
  std::int64_t inner;
};

TENFOLD_INLINE Spot spot_of(const Nest& nest, std::int64_t number) {
  Spot spot = {};
  for (int level = 0; level < nest.depth; ++level) {
    const Nest::Loop& loop = nest.loops[level];
    const std::int64_t outer = level + 1 < nest.depth ? number / loop.count : 0;
    const std::int64_t own = number - outer * loop.count;
    spot = {spot.offset + own * loop.stride, spot.step + own * loop.step,
            level == 0 ? own : spot.inner};
    number = outer;
  }
  return spot;
}

/// A thread's place in the grid. Neighbouring blocks read neighbouring tiles.
struct Seat {
  TENFOLD_INLINE Seat(const Launch& launch, std::int64_t block, int thread)
      : lane(launch.across ? thread / launch.width : thread % launch.lanes),
        slice(launch.slices == 1 ? 0 : block / launch.tiles),
        pack((block - slice * launch.tiles) * launch.width +
             (launch.across ? thread % launch.width : thread / launch.lanes)) {}

  int lane;
  std::int64_t slice;
  /// Of the kept axes. It may lie past their end.
  std::int64_t pack;
};

// The merge is a binary tree over the lanes: at each `gap`, 1, 2, 4 and so on, a lane that
// `receives` merges in the state of the thread that lies `distance_of` above it.

TENFOLD_INLINE bool receives(int lane, int gap) { return (lane & (2 * gap - 1)) == 0; }
TENFOLD_INLINE int distance_of(const Launch& launch, int gap) {
  return launch.across ? gap * launch.width : gap;
}

/// The element type of a second launch.
template <class Accumulator>
struct Partial {
  typename Accumulator::State state;
};

template <class T, int kCount>
struct alignas(kCount > 1 ? sizeof(T) * kCount : alignof(T)) Pack {
  T items[kCount];
};

template <class T>
TENFOLD_NOINLINE T load_bytewise(const std::byte* from, bool swapped) {
  std::byte bytes[sizeof(T)];
  TENFOLD_UNROLL
  for (std::size_t i = 0; i < sizeof(T); ++i) bytes[i] = from[swapped ? sizeof(T) - 1 - i : i];
  T element;
  memcpy(&element, bytes, sizeof(T));
  return element;
}

template <class T, int kCount>
TENFOLD_INLINE bool is_one_load(const Job& job, const std::byte* from, std::int64_t stride,
                                int count) {
  return count == kCount && (kCount == 1 || stride == sizeof(T)) && !job.bytewise &&
         reinterpret_cast<std::uintptr_t>(from) % alignof(Pack<T, kCount>) == 0;
}

/// One wide load where it can be. How it is loaded never changes which thread gets an element.
template <class T, int kCount>
TENFOLD_INLINE Pack<T, kCount> load(const Job& job, const std::byte* from, std::int64_t stride,
                                    int count) {
  using Whole = Pack<T, kCount>;
  if (is_one_load<T, kCount>(job, from, stride, count))
    return *reinterpret_cast<const Whole*>(from);
  Whole pack = {};
  TENFOLD_UNROLL
  for (int i = 0; i < kCount; ++i) {
    if (i >= count) continue;
    pack.items[i] = sizeof(T) > 1 && job.bytewise ? load_bytewise<T>(from + i * stride, job.swapped)
                                                  : *reinterpret_cast<const T*>(from + i * stride);
  }
  return pack;
}

template <class Accumulator, class T, bool kAcross>
struct Worker {
  using State = typename Accumulator::State;
  static constexpr bool kMerges = std::is_same_v<T, Partial<Accumulator>>;
  using Run = std::conditional_t<kMerges, State, typename Accumulator::Run>;
  static constexpr bool kCentres = std::is_same_v<Accumulator, Deviations> && !kMerges;
  /// These are bound by arithmetic, so wider packs would only lengthen the code.
  static constexpr bool kHeavy = std::is_same_v<Accumulator, Deviations> ||
                                 std::is_same_v<Accumulator, Exponentials<false>> ||
                                 std::is_same_v<Accumulator, Exponentials<true>>;
  /// 16 bytes, unless the states of that many outputs would not fit in 24 registers.
  static constexpr int kPack = kMerges ? 1
                                       : static_cast<int>(std::min<std::size_t>(
                                             {16 / sizeof(T), kHeavy ? 4 : 16,
                                              kAcross ? std::bit_floor(96 / sizeof(State)) : 16}));
  static constexpr int kStates = kAcross ? kPack : 1;
  /// Loads that are in flight together.
  static constexpr int kBatch = kHeavy || kPack > 4 ? 2 : 4;

  TENFOLD_INLINE static int count_from(std::int64_t first, std::int64_t end) {
    return end - first >= kPack ? kPack : end > first ? static_cast<int>(end - first) : 0;
  }

  TENFOLD_INLINE static void gather(const Job& job, const Seat& seat, State (&states)[kStates]) {
    const Parameters& p = job.parameters;
    if constexpr (kMerges) {
      states[0] = Accumulator::close(p, Accumulator::start(p));
      read(job, seat, states);
    } else {
      Run runs[kStates];
      TENFOLD_UNROLL
      for (int i = 0; i < kStates; ++i) runs[i] = Accumulator::start(p);
      read(job, seat, runs);
      TENFOLD_UNROLL
      for (int i = 0; i < kStates; ++i) states[i] = Accumulator::close(p, runs[i]);
    }
  }

  TENFOLD_INLINE static void read(const Job& job, const Seat& seat, Run (&runs)[kStates]) {
    const Launch& launch = job.launch;
    const Parameters& p = job.parameters;
    if (seat.pack >= launch.kept.packs || launch.reduced.packs == 0) return;

    const Spot home = spot_of(launch.kept, seat.pack);
    const std::byte* base = job.input + home.offset;
    const Nest::Loop& packed = (kAcross ? launch.kept : launch.reduced).elements;
    const std::int64_t column = home.inner * kStates;
    // For each output: which of the narrow view's rows it reads, and its set's first element.
    int abreast[kStates] = {};
    [[maybe_unused]] T origins[kStates] = {};
    TENFOLD_UNROLL
    for (int i = 0; i < kStates; ++i) {
      if (kAcross && launch.abreast > 1)
        abreast[i] = static_cast<int>((column + i) / launch.columns);
      if constexpr (kCentres)
        origins[i] = load<T, 1>(job, base + (i - abreast[i] * launch.columns) * packed.stride, 0,
                                kAcross && column + i >= packed.count ? 0 : 1)
                         .items[0];
    }

    const std::int64_t begin = seat.slice * launch.slice_length;
    const std::int64_t end = launch.reduced.packs - begin > launch.slice_length
                                 ? begin + launch.slice_length
                                 : launch.reduced.packs;
    for (std::int64_t next = begin + seat.lane; next < end; next += kBatch * launch.lanes) {
      Pack<T, kPack> packs[kBatch];
      std::int64_t indices[kBatch];
      int counts[kBatch];
      const std::byte* sources[kBatch];
      bool whole = true;
      TENFOLD_UNROLL
      for (int b = 0; b < kBatch; ++b) {
        const std::int64_t number = next + b * launch.lanes;
        const Spot spot = spot_of(launch.reduced, number < end ? number : next);
        const std::int64_t width =
            kAcross && number + 1 == launch.reduced.packs ? launch.last_row_width : packed.count;
        counts[b] = number < end ? count_from(kAcross ? column : spot.inner * kPack, width) : 0;
        indices[b] = spot.step;
        sources[b] = base + spot.offset;
        whole = whole && is_one_load<T, kPack>(job, sources[b], packed.stride, counts[b]);
      }
      // With a branch between two loads, the first would be waited for before the second began.
      if (whole) {
        TENFOLD_UNROLL
        for (int b = 0; b < kBatch; ++b)
          packs[b] = *reinterpret_cast<const Pack<T, kPack>*>(sources[b]);
      } else {
        TENFOLD_UNROLL
        for (int b = 0; b < kBatch; ++b)
          packs[b] = load<T, kPack>(job, sources[b], packed.stride, counts[b]);
      }
      TENFOLD_UNROLL
      for (int b = 0; b < kBatch; ++b) {
        TENFOLD_UNROLL
        for (int i = 0; i < kPack; ++i) {
          if (i >= counts[b]) continue;
          const int own = kAcross ? i : 0;
          if constexpr (kMerges) {
            Accumulator::merge(p, runs[own], packs[b].items[i].state);
          } else if constexpr (kCentres) {
            Accumulator::absorb(p, runs[own], packs[b].items[i], origins[own]);
          } else {
            Accumulator::absorb(
                p, runs[own], packs[b].items[i],
                indices[b] + (kAcross ? abreast[own] * launch.abreast_step : i * packed.step));
          }
        }
      }
    }
  }
};

/// Writes a thread's state number `item`, of `items`, once the lanes have merged.
template <class Accumulator>
TENFOLD_INLINE void deliver(const Job& job, const Seat& seat, int item, int items,
                            const typename Accumulator::State& state) {
  const Launch& launch = job.launch;
  if (seat.lane != 0 || seat.pack >= launch.kept.packs) return;
  const Spot home = spot_of(launch.kept, seat.pack);
  const std::int64_t column = home.inner * items + item;
  if (column >= launch.kept.elements.count) return;
  if (launch.partials == 0)
    return store(job.parameters, Accumulator::finish(job.parameters, state),
                 job.output + home.step + item * launch.kept.elements.step);
  const std::int64_t output =
      seat.pack / launch.kept.loops[0].count * launch.columns + column % launch.columns;
  reinterpret_cast<typename Accumulator::State*>(
      job.output)[output * launch.partials + seat.slice * launch.abreast +
                  column / launch.columns] = state;
}

}  // namespace tenfold::cuda
