// Selection among the adjacent keys of one set.

#include <algorithm>
#include <numeric>

#include "cpu/kernels/families.hpp"
#include "cpu/selection_loops.hpp"
#include "cpu/simd/compress.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// Calls `visit(i, keys, only_real)` for each vector. `only_real(mask)` clears the lanes past the
/// end.
template <class Key, class Visitor>
HWY_INLINE void for_each_vector(const Key* keys, std::size_t count, const Visitor& visit) {
  std::size_t i = 0;
  for (; i + kLanesOf<Key> <= count; i += kLanesOf<Key>)
    visit(i, from_array(keys + i), [](Mask<Key> mask) HWY_ATTR { return mask; });
  if (i == count) return;
  const auto is_real = first_lanes<Key>(count - i);
  visit(i, from_array(keys + i), [=](Mask<Key> mask) HWY_ATTR { return both(mask, is_real); });
}

/// Up to `kCount` keys, each with the number of those that are less.
template <class Key, std::size_t kCount>
class RankedFew {
 public:
  HWY_INLINE RankedFew(const Key* keys, std::size_t count) {
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v) {
      const std::size_t first = std::min(v * kLanesOf<Key>, count);
      keys_[v] =
          choose(first_lanes<Key>(count - first), from_array(keys + first), splat(kHiddenKey<Key>));
      below_[v] = splat(Key{0});
    }
    for (std::size_t i = 0; i < count; ++i) {
      TENFOLD_UNROLL
      for (std::size_t v = 0; v < kVectors; ++v)
        below_[v] = plus_one_where<Key>(below_[v], splat(keys[i]) < keys_[v]);
    }
  }

  /// It is the greatest key with at most that many below it.
  [[nodiscard]] HWY_INLINE Key at(std::size_t rank) const {
    auto found = splat(std::numeric_limits<Key>::lowest());
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v)
      found = choose(below_[v] > splat(static_cast<Key>(rank)), found, greater(found, keys_[v]));
    return hn::GetLane(hn::MaxOfLanes(Tag<Key>(), found));
  }

 private:
  static constexpr std::size_t kVectors = kCount / kLanesOf<Key>;

  Vec<Key> keys_[kVectors];
  Vec<Key> below_[kVectors];
};

/// Of scattered keys, one that is likely to leave the rank on its smaller side.
template <class Key>
HWY_INLINE Key pivot_near(const Key* keys, std::size_t count, std::size_t rank) {
  constexpr std::size_t kSamples = 16;
  Key sample[kSamples];
  std::uint64_t state = count;
  for (Key& key : sample) {
    state += 0x9E3779B97F4A7C15;
    const std::uint64_t mixed = state * (state >> 29U);
    key = keys[static_cast<std::size_t>(UInt128{mixed} * count >> 64U)];
  }
  const auto share = static_cast<float>(rank) / static_cast<float>(count);
  return RankedFew<Key, kSamples>(sample, kSamples)
      .at(static_cast<std::size_t>(1.5F + share * (kSamples - 3)));
}

/// Keys from which some ranks are yet to be found. The first has the rank `first`.
template <class Key>
struct Part {
  Key* keys;
  std::size_t count;
  Key* spare;
  std::size_t first;
  /// No key lies outside these.
  Key least;
  Key greatest;
};

/// Each step keeps the keys under the pivot in place, and moves those over it to the spare buffer.
/// If pivots keep splitting badly, every other step halves the range of the keys instead, which can
/// happen only once for each of their bits. So the time is linear on any input.
template <class Key>
void select_in(Part<Key> part, std::span<const Mass> ranks, Key* found, int patience) {
  constexpr std::size_t kFew = std::max<std::size_t>(16, 2 * kLanesOf<Key>);
  const auto own_rank = [&](std::size_t i) {
    return static_cast<std::size_t>(ranks[i]) - part.first;
  };
  while (part.count > kFew) {
    const bool halves_range = patience < 0;
    const Key pivot = halves_range ? std::midpoint(part.least, part.greatest)
                                   : pivot_near(part.keys, part.count, own_rank(ranks.size() / 2));
    std::size_t under = 0;
    std::size_t over = 0;
    for_each_vector(part.keys, part.count,
                    [&](std::size_t /*i*/, Vec<Key> x, auto only_real) HWY_ATTR {
                      under += store_chosen(x, only_real(x < splat(pivot)), part.keys + under);
                      over += store_chosen(x, only_real(x > splat(pivot)), part.spare + over);
                    });
    std::size_t low_ranks = 0;
    while (low_ranks < ranks.size() && own_rank(low_ranks) < under) ++low_ranks;
    std::size_t done = low_ranks;
    for (; done < ranks.size() && own_rank(done) < part.count - over; ++done) found[done] = pivot;
    const std::size_t left = std::max(low_ranks > 0 ? under : 0, done < ranks.size() ? over : 0);
    patience = halves_range ? 0 : patience - (left > part.count - part.count / 16 ? 1 : 0);
    if (low_ranks > 0) {
      const Part<Key> lower = {part.keys,  under,      part.spare + over,
                               part.first, part.least, pivot - 1};
      if (done == ranks.size()) {
        part = lower;
        ranks = ranks.first(low_ranks);
        continue;
      }
      select_in(lower, ranks.first(low_ranks), found, patience);
    }
    if (done == ranks.size()) return;
    part = {part.spare, over, part.keys, part.first + part.count - over, pivot + 1, part.greatest};
    ranks = ranks.subspan(done);
    found += done;
  }
  const RankedFew<Key, kFew> few(part.keys, part.count);
  for (std::size_t i = 0; i < ranks.size(); ++i)
    found[i] = i > 0 && ranks[i] == ranks[i - 1] ? found[i - 1] : few.at(own_rank(i));
}

template <class Key>
void select(Key* keys, std::size_t count, Key* spare, std::span<const Mass> ranks, Key* found) {
  constexpr int kBadPivotsAllowed = 1;
  using Limits = std::numeric_limits<Key>;
  select_in<Key>({keys, count, spare, 0, Limits::lowest(), Limits::max()}, ranks, found,
                 kBadPivotsAllowed);
}

template <class Key>
std::size_t count_equal(const Key* keys, std::size_t count, Key key) {
  auto found = splat(Key{0});
  for_each_vector(keys, count, [&](std::size_t /*i*/, Vec<Key> x, auto only_real) HWY_ATTR {
    found = plus_one_where<Key>(found, only_real(x == splat(key)));
  });
  return total_of<Key>(found);
}

template <class Key>
BandCounts keep_between(const Key* keys, std::size_t count, Key low, Key high, Key* kept) {
  auto below = splat(Key{0});
  std::size_t within = 0;
  for_each_vector(keys, count, [&](std::size_t /*i*/, Vec<Key> x, auto only_real) HWY_ATTR {
    const auto is_below = x < splat(low);
    below = plus_one_where<Key>(below, only_real(is_below));
    within += store_chosen(x, only_real(hn::Not(either(is_below, x > splat(high)))), kept + within);
  });
  return {total_of<Key>(below), within};
}

template <class Key>
std::size_t keep_up_to(const Key* keys, std::size_t count, Key limit, std::int64_t first, Key* kept,
                       std::int64_t* indices) {
  std::size_t taken = 0;
  const auto lanes = hn::Iota(Tag<Key>(), 0);
  for_each_vector(keys, count, [&](std::size_t i, Vec<Key> x, auto only_real) HWY_ATTR {
    const auto passes = only_real(hn::Not(x > splat(limit)));
    if (HWY_LIKELY(hn::AllFalse(Tag<Key>(), passes))) return;
    Key chosen[kLanesOf<Key>];
    store_chosen(lanes, passes, chosen);
    Vec<std::int64_t> wide[8 / sizeof(Key)];
    widen_all<std::int64_t>(from_array(chosen), wide);
    for (std::size_t v = 0; v < std::size(wide); ++v) {
      to_array(wide[v] + splat(first + static_cast<std::int64_t>(i)),
               indices + taken + v * kLanesOf<std::int64_t>);
    }
    taken += store_chosen(x, passes, kept + taken);
  });
  return taken;
}

template <class Key>
void least_of_piles(const Key* keys, std::size_t count, std::size_t piles, Key* least) {
  for (std::size_t pile = 0; pile < piles; pile += kLanesOf<Key>) {
    auto even = from_array(keys + pile);
    auto odd = even;
    std::size_t i = pile + piles;
    for (; i + piles + kLanesOf<Key> <= count; i += 2 * piles) {
      even = lesser(even, from_array(keys + i));
      odd = lesser(odd, from_array(keys + i + piles));
    }
    for (; i < count; i += piles)
      even = choose(first_lanes<Key>(std::min(count - i, kLanesOf<Key>)),
                    lesser(even, from_array(keys + i)), even);
    to_array(lesser(even, odd), least + pile);
  }
}

template <class Key>
void find_places(const Key* keys, std::size_t count, Key* places) {
  for (std::size_t first = 0; first < count; first += kLanesOf<Key>) {
    const auto own = from_array(keys + first);
    const auto indices = hn::Iota(Tag<Key>(), static_cast<Key>(first));
    auto before = splat(Key{0});
    auto index = splat(Key{0});
    for (std::size_t i = 0; i < count; ++i, index = index + splat(Key{1})) {
      const auto other = splat(keys[i]);
      before =
          plus_one_where<Key>(before, either(other < own, both(other == own, index < indices)));
    }
    to_array(before, places + first);
  }
}

}  // namespace

template <class Key>
void add_partition_loops(SelectionLoops<Key>& loops) {
  loops.count = &count_equal<Key>;
  loops.select = &select<Key>;
  loops.keep_between = &keep_between<Key>;
  loops.keep_up_to = &keep_up_to<Key>;
  loops.least_of_piles = &least_of_piles<Key>;
  loops.find_places = &find_places<Key>;
}

template void add_partition_loops(SelectionLoops<std::int32_t>&);
template void add_partition_loops(SelectionLoops<std::int64_t>&);

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
