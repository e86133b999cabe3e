#pragma once

// Turns short rows into columns, so that each lane of the column kernel owns one row.

#include <algorithm>

#include "cpu/kernels/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

/// Shuffles work within blocks of 16 bytes.
inline constexpr std::size_t kBlockBytes = 16;

/// One block from each of `kVectorBytes / 16` places that lie `apart`.
template <class T, std::size_t kBytes = kVectorBytes>
HWY_INLINE Vec<T> load_blocks(const std::byte* from, std::ptrdiff_t apart) {
  constexpr std::size_t kSide = kBlockBytes / sizeof(T);
  if constexpr (kBytes == kBlockBytes) {
    return load<T>(from);
  } else {
    return hn::Combine(Tag<T>(), load<T, kSide>(from + apart), load<T, kSide>(from));
  }
}

/// Transposes 16 bytes of each of `kLanesOf<T>` lines. Interleaving the first half of the vectors
/// with the second rotates the bits of an element's number; log2(side) rounds swap row and column.
template <class T>
HWY_INLINE void transpose_blocks(const std::byte* from, std::ptrdiff_t stride, std::byte* to,
                                 std::size_t pitch_bytes) {
  constexpr std::ptrdiff_t kSide = kBlockBytes / sizeof(T);
  Vec<T> vectors[kSide];
  TENFOLD_UNROLL
  for (std::ptrdiff_t i = 0; i < kSide; ++i) {
    vectors[i] = load_blocks<T>(from + i * stride, kSide * stride);
  }
  TENFOLD_UNROLL
  for (std::ptrdiff_t round = 1; round < kSide; round *= 2) {
    Vec<T> next[kSide];
    TENFOLD_UNROLL
    for (std::ptrdiff_t i = 0; i < kSide / 2; ++i) {
      next[2 * i] = hn::InterleaveLower(Tag<T>(), vectors[i], vectors[i + kSide / 2]);
      next[2 * i + 1] = hn::InterleaveUpper(Tag<T>(), vectors[i], vectors[i + kSide / 2]);
    }
    TENFOLD_UNROLL
    for (std::ptrdiff_t i = 0; i < kSide; ++i) vectors[i] = next[i];
  }
  TENFOLD_UNROLL
  for (std::size_t i = 0; i < kSide; ++i) store(vectors[i], to + i * pitch_bytes);
}

/// Dense lines of 2 to 4 elements. Returns how many it has done.
template <class T, std::size_t kLength>
std::size_t deinterleave(const std::byte* from, std::size_t count, std::byte* to,
                         std::size_t pitch_bytes) {
  std::size_t line = 0;
  for (; line + kLanesOf<T> <= count; line += kLanesOf<T>) {
    const auto* at = reinterpret_cast<const T*>(from + line * kLength * sizeof(T));
    Vec<T> v[kLength];
    if constexpr (kLength == 2) hn::LoadInterleaved2(Tag<T>(), at, v[0], v[1]);
    if constexpr (kLength == 3) hn::LoadInterleaved3(Tag<T>(), at, v[0], v[1], v[2]);
    if constexpr (kLength == 4) hn::LoadInterleaved4(Tag<T>(), at, v[0], v[1], v[2], v[3]);
    TENFOLD_UNROLL
    for (std::size_t i = 0; i < kLength; ++i) store(v[i], to + i * pitch_bytes + line * sizeof(T));
  }
  return line;
}

/// Any lines, as far as whole blocks can be read. Returns how many it has done.
template <class T>
std::size_t transpose_by_blocks(const Lines lines, std::byte* to, std::size_t pitch_bytes) {
  constexpr std::ptrdiff_t kLines = kLanesOf<T>;
  const std::size_t blocks = (lines.length * sizeof(T) + kBlockBytes - 1) / kBlockBytes;
  const std::ptrdiff_t reach = std::max<std::ptrdiff_t>((kLines - 1) * lines.stride, 0) +
                               static_cast<std::ptrdiff_t>(blocks * kBlockBytes);
  const std::byte* from = lines.data;
  std::size_t line = 0;
  for (; line + kLines <= lines.count && lines.limit - from >= reach; line += kLines) {
    for (std::size_t block = 0; block < blocks; ++block) {
      transpose_blocks<T>(from + block * kBlockBytes, lines.stride,
                          to + block * (kBlockBytes / sizeof(T)) * pitch_bytes + line * sizeof(T),
                          pitch_bytes);
    }
    from += kLines * lines.stride;
  }
  return line;
}

template <class T>
void transpose(const Lines& given, std::byte* to, std::size_t pitch) {
  const Lines lines = given;
  const std::size_t pitch_bytes = pitch * sizeof(T);
  const bool dense = lines.stride == static_cast<std::ptrdiff_t>(lines.length * sizeof(T));
  std::size_t line = 0;
  if (dense && lines.length == 2) {
    line = deinterleave<T, 2>(lines.data, lines.count, to, pitch_bytes);
  } else if (dense && lines.length == 3) {
    line = deinterleave<T, 3>(lines.data, lines.count, to, pitch_bytes);
  } else if (dense && lines.length == 4) {
    line = deinterleave<T, 4>(lines.data, lines.count, to, pitch_bytes);
  } else {
    line = transpose_by_blocks<T>(lines, to, pitch_bytes);
  }
  for (; line < lines.count; ++line) {
    const std::byte* from = lines.data + static_cast<std::ptrdiff_t>(line) * lines.stride;
    for (std::size_t i = 0; i < lines.length; ++i) {
      write_element(read_element<T>(from + i * sizeof(T)), to + i * pitch_bytes + line * sizeof(T));
    }
  }
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
