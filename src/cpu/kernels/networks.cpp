// Selection in which each lane owns a set, so that no step depends on the data.
//
// Blocks of 16 vectors are sorted in registers by Batcher's network. They are then merged by the
// form of the bitonic network in which every comparator ascends, up to four of its stages for each
// pass through memory. Keys past the end count as the greatest, and so never move.

#include <array>

#include "cpu/kernels/families.hpp"
#include "cpu/selection_loops.hpp"
#include "cpu/simd/compress.hpp"
#include "plan/selection_tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

constexpr std::size_t kBlockStages = 4;
constexpr std::size_t kBlock = std::size_t{1} << kBlockStages;

struct Network {
  constexpr void add(std::size_t low, std::size_t high) {
    lows[size] = static_cast<std::uint8_t>(low);
    highs[size++] = static_cast<std::uint8_t>(high);
  }

  /// The two places of each comparator.
  std::uint8_t lows[63] = {};
  std::uint8_t highs[63] = {};
  std::size_t size = 0;
};

constexpr Network sorting_network(std::size_t count) {
  Network network;
  for (std::size_t run = 1; run < count; run *= 2) {
    for (std::size_t gap = run; gap > 0; gap /= 2) {
      for (std::size_t low = gap % run; low + gap < count; ++low) {
        const bool is_in_first_half = (low - gap % run) / gap % 2 == 0;
        if (is_in_first_half && low / (2 * run) == (low + gap) / (2 * run))
          network.add(low, low + gap);
      }
    }
  }
  return network;
}

/// With `flips` it merges two ascending halves, and otherwise it sorts a bitonic sequence.
constexpr Network merging_network(std::size_t count, bool flips) {
  Network network;
  for (std::size_t gap = count / 2; gap > 0; gap /= 2) {
    for (std::size_t low = 0; low < count; ++low) {
      if ((low & gap) == 0)
        network.add(low, flips && gap == count / 2 ? count - 1 - low : low + gap);
    }
  }
  return network;
}

template <class V>
HWY_INLINE void put_in_order(V& low, V& high) {
  const V least = lesser(low, high);
  // Intel's CPUs have one port for a maximum of 512 bits, and another for this one instruction.
  high = kVectorBytes == 64 ? low ^ high ^ least : greater(low, high);
  low = least;
}

/// Runs a network on the vectors at `place(0)`, `place(1)` and so on.
template <class Key, std::size_t kCount, Network kNetwork, class Place>
HWY_INLINE void run_network(const Place& place) {
  Vec<Key> vectors[kCount];
  TENFOLD_UNROLL
  for (std::size_t i = 0; i < kCount; ++i) vectors[i] = from_array(place(i));
  _Pragma("GCC unroll 64") for (std::size_t i = 0; i < kNetwork.size; ++i)
      put_in_order(vectors[kNetwork.lows[i]], vectors[kNetwork.highs[i]]);
  TENFOLD_UNROLL
  for (std::size_t i = 0; i < kCount; ++i) to_array(vectors[i], place(i));
}

template <class Key, std::size_t kCount, Network kNetwork>
HWY_NOINLINE void run_on_block(Key* block) {
  run_network<Key, kCount, kNetwork>([=](std::size_t i) { return block + i * kLanesOf<Key>; });
}

/// The first stages of merging the `size` vectors from `first` on. The vector at `end` stands for
/// all those past it.
template <class Key, std::size_t kStages, bool kFlips>
HWY_NOINLINE void merge_stages(Key* strip, std::size_t first, std::size_t size, std::size_t end) {
  constexpr std::size_t kCount = std::size_t{1} << kStages;
  const std::size_t gap = size / kCount;
  for (std::size_t offset = 0; offset < gap; ++offset) {
    run_network<Key, kCount, merging_network(kCount, kFlips)>([=](std::size_t i) {
      const std::size_t within = kFlips && i >= kCount / 2 ? gap - 1 - offset : offset;
      const std::size_t place = first + i * gap + within;
      // A merge that flips has the whole of its first half.
      return strip + (kFlips && i < kCount / 2 ? place : std::min(place, end)) * kLanesOf<Key>;
    });
  }
}

template <class Key>
void sort_bitonic(Key* strip, std::size_t first, std::size_t size, std::size_t end) {
  if (first >= end) return;
  if (size == kBlock)
    return run_on_block<Key, kBlock, merging_network(kBlock, false)>(strip + first * kLanesOf<Key>);
  const std::size_t parts = size == 2 * kBlock ? 2 : 4;
  (parts == 2 ? merge_stages<Key, 1, false> : merge_stages<Key, 2, false>)(strip, first, size, end);
  for (std::size_t part = 0; part < parts; ++part)
    sort_bitonic(strip, first + part * size / parts, size / parts, end);
}

/// `size` is a power of two, and `end` a multiple of the block.
template <class Key>
void sort_blocks(Key* strip, std::size_t first, std::size_t size, std::size_t end) {
  if (size == kBlock)
    return run_on_block<Key, kBlock, sorting_network(kBlock)>(strip + first * kLanesOf<Key>);
  sort_blocks(strip, first, size / 2, end);
  if (first + size / 2 >= end) return;
  sort_blocks(strip, first + size / 2, size / 2, end);
  constexpr std::array kMerges = {&merge_stages<Key, 1, true>, &merge_stages<Key, 2, true>,
                                  &merge_stages<Key, 3, true>, &merge_stages<Key, 4, true>};
  const auto all_stages = static_cast<std::size_t>(std::countr_zero(size / kBlock));
  const std::size_t stages =
      all_stages == kMerges.size() + 1 ? 3 : std::min(all_stages, kMerges.size());
  kMerges[stages - 1](strip, first, size, end);
  for (std::size_t part = first; part < first + size; part += size >> stages)
    sort_bitonic(strip, part, size >> stages, end);
}

template <class Key>
void sort_lanes(Key* strip, std::size_t length) {
  const std::size_t padded = sorted_strip_length(length);
  for (std::size_t i = length; i < padded; ++i)
    to_array(splat(kHiddenKey<Key>), strip + i * kLanesOf<Key>);
  if (padded == 2) run_on_block<Key, 2, sorting_network(2)>(strip);
  if (padded == 4) run_on_block<Key, 4, sorting_network(4)>(strip);
  if (padded == 8) run_on_block<Key, 8, sorting_network(8)>(strip);
  if (padded >= kBlock) sort_blocks(strip, 0, std::bit_ceil(length), padded / kBlock * kBlock);
}

template <class Key>
void sort_windows(const Key* keys, std::size_t length, Key* strip) {
  for (std::size_t i = 0; i < length; ++i)
    to_array(from_array(keys + i), strip + i * kLanesOf<Key>);
  sort_lanes(strip, length);
}

template <class Key>
void count_in_lanes(const Key* strip, std::size_t length, Key key, Key* counts) {
  auto found = splat(Key{0});
  for (std::size_t i = 0; i < length; ++i)
    found = plus_one_where<Key>(found, from_array(strip + i * kLanesOf<Key>) == splat(key));
  to_array(found, counts);
}

/// A key goes behind those that equal it, so a tie is won by the lower index.
template <class Key, std::size_t kKept>
HWY_NOINLINE void insert_among(const Key* strip, std::size_t length, Key first, Key* best) {
  constexpr std::size_t kLanes = kLanesOf<Key>;
  Vec<Key> keys[kKept];
  Vec<Key> indices[kKept];
  TENFOLD_UNROLL
  for (std::size_t place = 0; place < kKept; ++place) {
    keys[place] = first == 0 ? splat(kHiddenKey<Key>) : from_array(best + 2 * place * kLanes);
    indices[place] = first == 0 ? splat(Key{0}) : from_array(best + (2 * place + 1) * kLanes);
  }
  // Before this, some lane is too likely to take each key for a test to pay.
  const bool skips = kKept > 2 && static_cast<std::size_t>(first) > 4 * kKept * kLanes;
  auto index = splat(first);
  for (std::size_t i = 0; i < length; ++i, index = index + splat(Key{1})) {
    const auto x = from_array(strip + i * kLanes);
    auto enters = x < keys[kKept - 1];
    if (skips && hn::AllFalse(Tag<Key>(), enters)) continue;
    TENFOLD_UNROLL
    for (std::size_t place = kKept - 1; place > 0; --place) {
      const auto enters_earlier = x < keys[place - 1];
      indices[place] =
          choose(enters_earlier, indices[place - 1], choose(enters, index, indices[place]));
      keys[place] = choose(enters_earlier, keys[place - 1], lesser(x, keys[place]));
      enters = enters_earlier;
    }
    indices[0] = choose(enters, index, indices[0]);
    keys[0] = lesser(x, keys[0]);
  }
  TENFOLD_UNROLL
  for (std::size_t place = 0; place < kKept; ++place) {
    to_array(keys[place], best + 2 * place * kLanes);
    to_array(indices[place], best + (2 * place + 1) * kLanes);
  }
}

template <class Key>
void insert_in_lanes(const Key* strip, std::size_t length, Key first, std::size_t k, Key* best) {
  static_assert(tuning::kMostInserted == 8);
  constexpr std::array kLoops = {&insert_among<Key, 1>, &insert_among<Key, 2>,
                                 &insert_among<Key, 4>, &insert_among<Key, 6>,
                                 &insert_among<Key, 8>};
  kLoops[k == 1 ? 0 : (k + 1) / 2](strip, length, first, best);
}

}  // namespace

template <class Key>
void add_network_loops(SelectionLoops<Key>& loops) {
  loops.sort_lanes = &sort_lanes<Key>;
  loops.sort_windows = &sort_windows<Key>;
  loops.count_in_lanes = &count_in_lanes<Key>;
  loops.insert_in_lanes = &insert_in_lanes<Key>;
}

template void add_network_loops(SelectionLoops<std::int32_t>&);
template void add_network_loops(SelectionLoops<std::int64_t>&);

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
