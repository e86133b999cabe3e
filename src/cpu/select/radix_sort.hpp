#pragma once

#include <array>
#include <limits>
#include <numeric>
#include <utility>

#include "core/dtype_traits.hpp"
#include "core/interrupt.hpp"

namespace tenfold::cpu {

/// Sorts at least one entry by key, stably, moving them to and fro between two buffers. It returns
/// the buffer that has the result. A buffer offers `key(i)`, and `take(place, other, i)`, which
/// copies entry i of the other.
template <class Entries>
Entries radix_sort(Entries from, Entries to, std::size_t count) {
  using Key = decltype(from.key(0));
  // With its sign flipped, a key has the order of its bytes.
  const auto digit = [](Key key, std::size_t byte) {
    return static_cast<std::uint8_t>(
        static_cast<Unsigned<Key>>(key ^ std::numeric_limits<Key>::min()) >> (8 * byte));
  };
  std::array<std::array<std::size_t, 256>, sizeof(Key)> counts = {};
  for (std::size_t i = 0; i < count; ++i) {
    const Key key = from.key(i);
    for (std::size_t byte = 0; byte < sizeof(Key); ++byte) ++counts[byte][digit(key, byte)];
  }
  for (std::size_t byte = 0; byte < sizeof(Key); ++byte) {
    check_interrupt();
    auto& places = counts[byte];
    const bool all_agree = places[digit(from.key(0), byte)] == count;
    if (all_agree) continue;
    std::exclusive_scan(places.begin(), places.end(), places.begin(), std::size_t{0});
    for (std::size_t i = 0; i < count; ++i) to.take(places[digit(from.key(i), byte)]++, from, i);
    std::swap(from, to);
  }
  return from;
}

}  // namespace tenfold::cpu
