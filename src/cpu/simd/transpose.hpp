#pragma once

// Turns short rows into columns, so that each lane of the column kernel owns one row.

#include <algorithm>

#include "cpu/simd/lanes.hpp"
#include "plan/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

/// Shuffles work within blocks of 16 bytes.
inline constexpr std::size_t kBlockBytes = 16;

/// One block from each of `kBlocks` places that lie `apart`.
template <class T, std::size_t kBlocks = kVectorBytes / kBlockBytes>
HWY_INLINE auto load_blocks(const std::byte* from, std::ptrdiff_t apart) {
  constexpr std::size_t kLanes = kBlocks * kBlockBytes / sizeof(T);
  if constexpr (kBlocks == 1) {
    return load<T, kLanes>(from);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  } else if constexpr (kBlocks == 4) {
    // A masked broadcast from memory needs no shuffle, which only one port could do.
    const auto block = [=](std::ptrdiff_t i)
                           HWY_ATTR { return load<int, 4>(from + i * apart).raw; };
    __m512i all = _mm512_castsi128_si512(block(0));
    all = _mm512_mask_broadcast_i32x4(all, 0x00F0, block(1));
    all = _mm512_mask_broadcast_i32x4(all, 0x0F00, block(2));
    return as<T>(Vec<int>{_mm512_mask_broadcast_i32x4(all, 0xF000, block(3))});
#endif
  } else {
    return hn::Combine(hn::FixedTag<T, kLanes>(), load_blocks<T, 1>(from + apart, apart),
                       load_blocks<T, 1>(from, apart));
  }
}

/// The inverse of `load_blocks`.
template <class V>
HWY_INLINE void store_blocks(V vector, std::byte* to, std::ptrdiff_t apart) {
  if constexpr (sizeof vector == kBlockBytes) {
    store(vector, to);
  } else {
    const hn::Half<hn::DFromV<V>> half;
    constexpr std::ptrdiff_t kBlocks = sizeof vector / kBlockBytes;
    store_blocks(hn::LowerHalf(half, vector), to, apart);
    store_blocks(hn::UpperHalf(half, vector), to + kBlocks / 2 * apart, apart);
  }
}

/// Transposes the square of elements in each block. Interleaving the first half of the vectors with
/// the second rotates the bits of an element's number; log2(side) rounds swap row and column.
template <class T, std::size_t kSide>
HWY_INLINE void transpose_squares(Vec<T> (&vectors)[kSide]) {
  TENFOLD_UNROLL
  for (std::size_t round = 1; round < kSide; round *= 2) {
    Vec<T> next[kSide];
    TENFOLD_UNROLL
    for (std::size_t i = 0; i < kSide / 2; ++i) {
      next[2 * i] = hn::InterleaveLower(Tag<T>(), vectors[i], vectors[i + kSide / 2]);
      next[2 * i + 1] = hn::InterleaveUpper(Tag<T>(), vectors[i], vectors[i + kSide / 2]);
    }
    TENFOLD_UNROLL
    for (std::size_t i = 0; i < kSide; ++i) vectors[i] = next[i];
  }
}

/// Transposes `kLanesOf<T>` whole vectors: first the squares within blocks, and then the blocks.
template <class T>
HWY_INLINE void transpose_vectors(const std::byte* from, std::ptrdiff_t from_stride, std::byte* to,
                                  std::ptrdiff_t to_stride) {
  constexpr std::size_t kSide = kBlockBytes / sizeof(T);
  constexpr std::size_t kBlocks = kVectorBytes / kBlockBytes;
  Vec<T> vectors[kBlocks][kSide];
  TENFOLD_UNROLL
  for (auto& square : vectors) {
    TENFOLD_UNROLL
    for (std::size_t i = 0; i < kSide; ++i, from += from_stride) {
      // Otherwise the compiler works out every line's address ahead, and spills them all.
      asm("" : "+r"(from));
      square[i] = load<T>(from);
    }
    transpose_squares<T>(square);
  }
  TENFOLD_UNROLL
  for (std::size_t i = 0; i < kSide; ++i) {
    if constexpr (kBlocks >= 2) pair_halves<kBlockBytes>(vectors[0][i], vectors[1][i]);
    if constexpr (kBlocks == 4) {
      pair_halves<kBlockBytes>(vectors[2][i], vectors[3][i]);
      pair_halves<2 * kBlockBytes>(vectors[0][i], vectors[2][i]);
      pair_halves<2 * kBlockBytes>(vectors[1][i], vectors[3][i]);
    }
  }
  TENFOLD_UNROLL
  for (std::size_t i = 0; i < kLanesOf<T>; ++i, to += to_stride) {
    asm("" : "+r"(to));
    store(vectors[i / kSide][i % kSide], to);
  }
}

/// Transposes 16 bytes of each of `kLanesOf<T>` lines. Shuffles that feed none of the first
/// `kColumns` are dead code.
template <class T, std::size_t kColumns = kBlockBytes / sizeof(T)>
HWY_INLINE void transpose_blocks(const std::byte* from, std::ptrdiff_t stride, std::byte* to,
                                 std::size_t pitch_bytes) {
  constexpr std::ptrdiff_t kSide = kBlockBytes / sizeof(T);
  Vec<T> vectors[kSide];
  TENFOLD_UNROLL
  for (std::ptrdiff_t i = 0; i < kSide; ++i, from += stride) {
    // Otherwise the compiler works out every line's address ahead, and spills them all.
    asm("" : "+r"(from));
    vectors[i] = load_blocks<T>(from, kSide * stride);
  }
  transpose_squares<T>(vectors);
  TENFOLD_UNROLL
  for (std::size_t i = 0; i < kColumns; ++i) store(vectors[i], to + i * pitch_bytes);
}

/// The inverse of `transpose_blocks`.
template <class T>
HWY_INLINE void restore_blocks(const std::byte* from, std::size_t pitch_bytes, std::byte* to,
                               std::ptrdiff_t stride) {
  constexpr std::ptrdiff_t kSide = kBlockBytes / sizeof(T);
  Vec<T> vectors[kSide];
  TENFOLD_UNROLL
  for (std::size_t i = 0; i < kSide; ++i) vectors[i] = load<T>(from + i * pitch_bytes);
  transpose_squares<T>(vectors);
  TENFOLD_UNROLL
  for (std::ptrdiff_t i = 0; i < kSide; ++i, to += stride)
    store_blocks(vectors[i], to, kSide * stride);
}

/// The inverse of `deinterleave`.
template <class T, std::size_t kLength>
HWY_INLINE void interleave(const std::byte* from, std::size_t pitch_bytes, std::byte* to) {
  auto* at = reinterpret_cast<T*>(to);
  Vec<T> v[kLength];
  TENFOLD_UNROLL
  for (std::size_t i = 0; i < kLength; ++i) v[i] = load<T>(from + i * pitch_bytes);
  if constexpr (kLength == 2) hn::StoreInterleaved2(v[0], v[1], Tag<T>(), at);
  if constexpr (kLength == 3) hn::StoreInterleaved3(v[0], v[1], v[2], Tag<T>(), at);
  if constexpr (kLength == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], Tag<T>(), at);
}

/// Dense lines of 2 to 4 elements.
template <class T, std::size_t kLength>
HWY_INLINE void deinterleave(const std::byte* from, std::byte* to, std::size_t pitch_bytes) {
  const auto* at = reinterpret_cast<const T*>(from);
  Vec<T> v[kLength];
  if constexpr (kLength == 2) hn::LoadInterleaved2(Tag<T>(), at, v[0], v[1]);
  if constexpr (kLength == 3) hn::LoadInterleaved3(Tag<T>(), at, v[0], v[1], v[2]);
  if constexpr (kLength == 4) hn::LoadInterleaved4(Tag<T>(), at, v[0], v[1], v[2], v[3]);
  TENFOLD_UNROLL
  for (std::size_t i = 0; i < kLength; ++i) store(v[i], to + i * pitch_bytes);
}

/// `count` groups of `kLanesOf<T>` lines, which lie `apart` and go to adjacent vectors.
struct LineGroups {
  const std::byte* data;
  std::size_t count;
  std::ptrdiff_t apart;
};

/// Applies one of the two functions above to each group.
template <auto kMove, class... Stride>
HWY_INLINE void move_groups(LineGroups groups, std::byte* to, std::size_t pitch_bytes,
                            Stride... stride) {
  // The groups may be streams from memory, each of which must have its own load instructions.
  constexpr std::size_t kUnrolled = HWY_NATIVE_FMA ? tuning::kRowStreams : 1;
  for (std::size_t group = 0; group < groups.count;) {
    TENFOLD_UNROLL
    for (std::size_t copy = 0; copy < kUnrolled; ++copy, groups.data += groups.apart) {
      kMove(groups.data, stride..., to + group * kVectorBytes, pitch_bytes);
      if (++group == groups.count) break;
    }
  }
}

/// Reads each line up to a whole number of blocks.
template <class T>
HWY_INLINE void transpose_groups(LineGroups groups, std::ptrdiff_t stride, std::size_t length,
                                 std::byte* to, std::size_t pitch_bytes) {
  if (length <= 4 && stride == static_cast<std::ptrdiff_t>(length * sizeof(T))) {
    if (length == 2) return move_groups<deinterleave<T, 2>>(groups, to, pitch_bytes);
    if (length == 3) return move_groups<deinterleave<T, 3>>(groups, to, pitch_bytes);
    if (length == 4) return move_groups<deinterleave<T, 4>>(groups, to, pitch_bytes);
  }
  constexpr std::size_t kSide = kBlockBytes / sizeof(T);
  for (; length > kSide / 2; length -= std::min(length, kSide)) {
    move_groups<transpose_blocks<T>>(groups, to, pitch_bytes, stride);
    groups.data += kBlockBytes;
    to += kSide * pitch_bytes;
  }
  if (length > kSide / 4) {
    move_groups<transpose_blocks<T, kSide / 2>>(groups, to, pitch_bytes, stride);
  } else if (length > 0) {
    move_groups<transpose_blocks<T, kSide / 4>>(groups, to, pitch_bytes, stride);
  }
}

/// How many of the lines `transpose_groups` may read. Their stride is not negative.
template <class T>
HWY_INLINE std::size_t readable_lines(const Lines& lines) {
  const auto padded = static_cast<std::ptrdiff_t>((lines.length * sizeof(T) + kBlockBytes - 1) /
                                                  kBlockBytes * kBlockBytes);
  const std::ptrdiff_t room = lines.limit - lines.data - padded;
  if (room >= static_cast<std::ptrdiff_t>(lines.count - 1) * lines.stride) return lines.count;
  return room < 0 ? 0 : static_cast<std::size_t>(room / lines.stride) + 1;
}

/// `Movers::transpose`.
template <class T>
HWY_NOINLINE void transpose(const Lines& given, std::byte* to, std::size_t pitch) {
  const Lines lines = given;
  const std::size_t pitch_bytes = pitch * sizeof(T);
  const std::size_t groups = lines.count < kLanesOf<T> ? 0 : readable_lines<T>(lines) / kLanesOf<T>;
  if (groups > 0) {
    transpose_groups<T>({lines.data, groups, std::ptrdiff_t{kLanesOf<T>} * lines.stride},
                        lines.stride, lines.length, to, pitch_bytes);
  }
  // Stale lanes beside the last lines could be slow to add, or make an exact sum look rounded.
  for (std::size_t i = 0; i < lines.length && lines.count % kLanesOf<T> != 0; ++i)
    store(splat(T{0}), to + i * pitch_bytes + lines.count / kLanesOf<T> * kVectorBytes);
  for (std::size_t line = groups * kLanesOf<T>; line < lines.count; ++line) {
    const std::byte* from = lines.data + static_cast<std::ptrdiff_t>(line) * lines.stride;
    _Pragma("GCC unroll 4") for (std::size_t i = 0; i < lines.length; ++i) {
      write_element(read_element<T>(from + i * sizeof(T)), to + i * pitch_bytes + line * sizeof(T));
    }
  }
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
