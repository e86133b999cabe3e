#pragma once

// Counting and gathering the lanes of a mask, for integers of 32 and 64 bits.

#include <array>

#include "cpu/simd/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

/// Adds 1 in the lanes of the mask.
template <class T>
HWY_INLINE Vec<T> plus_one_where(Vec<T> counts, Mask<T> mask) {
  if constexpr (kVectorBytes == 64) return choose(mask, counts + splat(T{1}), counts);
  return counts - hn::VecFromMask(Tag<T>(), mask);
}

template <class T>
HWY_INLINE std::size_t total_of(Vec<T> counts) {
  return static_cast<std::size_t>(hn::GetLane(hn::SumOfLanes(Tag<T>(), counts)));
}

/// For each mask of `kLanes` lanes, the 32-bit words of its lanes in order.
template <std::size_t kLanes>
static constexpr auto kWordsOfMasks = [] {
  constexpr std::size_t kWords = kLanesOf<std::int32_t>;
  std::array<std::array<std::uint8_t, kWords>, std::size_t{1} << kLanes> table = {};
  for (std::size_t mask = 0; mask < table.size(); ++mask) {
    for (std::size_t word = 0, taken = 0; word < kWords; ++word) {
      if ((mask >> (word * kLanes / kWords) & 1U) != 0)
        table[mask][taken++] = static_cast<std::uint8_t>(word);
    }
  }
  return table;
}();

/// Writes a whole vector that begins with the lanes of the mask, and returns how many those are.
/// Highway's own would store by an instruction that takes a Zen 4 over a hundred cycles, and GCC
/// copies its tables to the stack in each call.
template <class T>
HWY_INLINE std::size_t store_chosen(Vec<T> x, Mask<T> mask, T* to) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  if constexpr (sizeof(T) == 4) x.raw = _mm512_mask_compress_epi32(x.raw, mask.raw, x.raw);
  if constexpr (sizeof(T) == 8) x.raw = _mm512_mask_compress_epi64(x.raw, mask.raw, x.raw);
#else
  std::uint8_t bits[8] = {};
  hn::StoreMaskBits(Tag<T>(), mask, bits);
  const auto* words =
      reinterpret_cast<const std::byte*>(kWordsOfMasks<kLanesOf<T> >[bits[0]].data());
  const auto order = widen<std::int32_t>(load<std::uint8_t, kLanesOf<std::int32_t> >(words));
  x = as<T>(
      hn::TableLookupLanes(as<std::int32_t>(x), hn::IndicesFromVec(Tag<std::int32_t>(), order)));
#endif
  to_array(x, to);
  return hn::CountTrue(Tag<T>(), mask);
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
