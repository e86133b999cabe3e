// Moves elements into and out of the small buffers that let any layout reach the kernels.

#include <cstring>
#include <utility>

#include "algebra/lanes.hpp"
#include "cpu/kernels/families.hpp"
#include "cpu/simd/transpose.hpp"
#include "plan/caches.hpp"
#include "plan/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// Packs every second element of `kCount` lines side by side, for the sake of several streams.
/// Returns how many of each it has done: not the last, since the gap after it may not exist.
template <class T, std::ptrdiff_t kCount>
HWY_INLINE std::size_t pack_alternate(const std::byte* from, std::ptrdiff_t from_stride,
                                      std::size_t length, std::byte* to, std::size_t to_stride) {
  const std::ptrdiff_t ahead = plan::ahead_in_each_of(kCount).broken;
  std::size_t i = 0;
  for (; i + kLanesOf<T> < length; i += kLanesOf<T>) {
    TENFOLD_UNROLL
    for (std::ptrdiff_t line = 0; line < kCount; ++line) {
      const std::byte* at = from + line * from_stride + 2 * i * sizeof(T);
      prefetch(at, ahead);
      if (2 * kVectorBytes > tuning::kLineBytes) prefetch(at, ahead + tuning::kLineBytes);
      store(hn::ConcatEven(Tag<T>(), load<T>(at + kVectorBytes), load<T>(at)),
            to + static_cast<std::size_t>(line) * to_stride + i * sizeof(T));
    }
  }
  return i;
}

/// Packs the elements from `i` on.
template <class T>
HWY_INLINE void pack_line(const std::byte* HWY_RESTRICT from, std::size_t i, std::size_t length,
                          std::ptrdiff_t stride, std::byte* HWY_RESTRICT to) {
  constexpr std::ptrdiff_t kSize = sizeof(T);
  if (stride == kSize) {
    std::memcpy(to, from, length * kSize);
    return;
  }
  if (stride == 2 * kSize) {
    i += pack_alternate<T, 1>(from + 2 * i * kSize, 0, length - i, to + i * kSize, 0);
  } else if (stride == -kSize) {
    for (; i < length; ++i) write_element(read_element<T>(from - i * kSize), to + i * kSize);
  }
  _Pragma("GCC unroll 4") for (; i < length; ++i) {
    write_element(read_element<T>(from + static_cast<std::ptrdiff_t>(i) * stride), to + i * kSize);
  }
}

/// Each line is one element, repeated. A vector that overhangs is overwritten by the next line.
template <class T>
void repeat(const Lines& lines, std::byte* to, std::size_t to_stride) {
  const std::byte* from = lines.data;
  std::size_t line = 0;
  if constexpr (sizeof(T) >= 4) {
    if (lines.stride == sizeof(T) && to_stride == lines.length * sizeof(T) &&
        2 * lines.length <= kLanesOf<T>) {
      // One permutation spreads as many elements as fill a vector with whole lines.
      const auto length = static_cast<unsigned>(lines.length);
      T sources[kLanesOf<T>];
      for (unsigned lane = 0; lane < kLanesOf<T>; ++lane) sources[lane] = lane / length;
      const auto order = hn::SetTableIndices(Tag<T>(), sources);
      for (const std::size_t each = kLanesOf<T> / length; line + kLanesOf<T> <= lines.count;
           line += each, from += each * sizeof(T), to += each * to_stride)
        store(hn::TableLookupLanes(load<T>(from), order), to);
    }
  }
  for (; line < lines.count; ++line, from += lines.stride, to += to_stride) {
    const auto copies = splat(read_element<T>(from));
    store(copies, to);
    for (std::size_t i = kLanesOf<T>; i < lines.length; i += kLanesOf<T>)
      store(copies, to + i * sizeof(T));
  }
}

/// Moves whole vectors on both sides. The elements of a square's lines are each a stream, which
/// runs on into the next square. The last squares overlap the ones before them.
template <class T, bool kPacks>
HWY_INLINE void move_squares(const Lines& lines, std::byte* buffer, std::ptrdiff_t pitch) {
  constexpr std::ptrdiff_t kSide = kLanesOf<T>;
  constexpr std::ptrdiff_t kSize = sizeof(T);
  const auto length = static_cast<std::ptrdiff_t>(lines.length);
  const auto count = static_cast<std::ptrdiff_t>(lines.count);
  for (std::ptrdiff_t next = 0; next < length; next += kSide) {
    const std::ptrdiff_t i = std::min(next, length - kSide);
    for (std::ptrdiff_t more = 0; more < count; more += kSide) {
      const std::ptrdiff_t line = std::min(more, count - kSide);
      std::byte* strided =
          const_cast<std::byte*>(lines.data) + i * lines.element_stride + line * kSize;
      std::byte* packed = buffer + line * pitch + i * kSize;
      kPacks ? transpose_vectors<T>(strided, lines.element_stride, packed, pitch)
             : transpose_vectors<T>(packed, pitch, strided, lines.element_stride);
    }
  }
}

/// Where it is the lines that lie side by side, as in a column-major tensor, this moves them to or
/// from the buffer by transposing. It returns false, having done nothing, for any other lines.
template <class T, bool kPacks>
bool move_crosswise(const Lines lines, std::byte* buffer, std::size_t pitch) {
  constexpr std::size_t kSide = kBlockBytes / sizeof(T);
  const bool interleaved = lines.count <= 4 && lines.element_stride == static_cast<std::ptrdiff_t>(
                                                                           lines.count * sizeof(T));
  if (lines.stride != sizeof(T) || lines.count < (interleaved ? 2 : kSide) ||
      lines.length < kLanesOf<T>)
    return false;
  if constexpr (sizeof(T) >= 4) {
    if (lines.count >= kLanesOf<T>) {
      move_squares<T, kPacks>(lines, buffer, static_cast<std::ptrdiff_t>(pitch));
      return true;
    }
  }
  // The last group of elements, and the last of lines, overlap the ones before them.
  const auto for_each_group = [&](const auto& move) HWY_ATTR {
    for (std::size_t next = 0; next < lines.length; next += kLanesOf<T>) {
      const std::size_t i = std::min(next, lines.length - kLanesOf<T>);
      move(const_cast<std::byte*>(lines.data) +
               static_cast<std::ptrdiff_t>(i) * lines.element_stride,
           buffer + i * sizeof(T));
    }
  };
  const auto move_interleaved = [&]<std::size_t kCount>() HWY_ATTR {
    for_each_group([=](std::byte* strided, std::byte* packed) HWY_ATTR {
      kPacks ? deinterleave<T, kCount>(strided, packed, pitch)
             : interleave<T, kCount>(packed, pitch, strided);
    });
  };
  if (interleaved && lines.count == 2) {
    move_interleaved.template operator()<2>();
  } else if (interleaved && lines.count == 3) {
    move_interleaved.template operator()<3>();
  } else if (interleaved) {
    move_interleaved.template operator()<4>();
  } else {
    for_each_group([=](std::byte* strided, std::byte* packed) HWY_ATTR {
      for (std::size_t next = 0; next < lines.count; next += kSide) {
        const std::size_t line = std::min(next, lines.count - kSide);
        std::byte* block = strided + line * sizeof(T);
        kPacks ? transpose_blocks<T>(block, lines.element_stride, packed + line * pitch, pitch)
               : restore_blocks<T>(packed + line * pitch, pitch, block, lines.element_stride);
      }
    });
  }
  return true;
}

/// One line, if the lines follow each other both where they lie and in the buffer.
template <class T>
Lines joined_if_adjacent(Lines lines, std::size_t buffer_stride) {
  if (lines.stride == static_cast<std::ptrdiff_t>(lines.length) * lines.element_stride &&
      buffer_stride == lines.length * sizeof(T))
    lines.length *= std::exchange(lines.count, 1);
  return lines;
}

template <class T>
void unpack(const std::byte* from, std::size_t from_stride, const Lines& given) {
  const Lines lines = joined_if_adjacent<T>(given, from_stride);
  if (move_crosswise<T, false>(lines, const_cast<std::byte*>(from), from_stride)) return;
  auto* to = const_cast<std::byte*>(lines.data);
  for (std::size_t line = 0; line < lines.count; ++line, from += from_stride, to += lines.stride) {
    if (lines.element_stride == sizeof(T)) {
      std::memcpy(to, from, lines.length * sizeof(T));
      continue;
    }
    _Pragma("GCC unroll 4") for (std::size_t i = 0; i < lines.length; ++i) {
      write_element(read_element<T>(from + i * sizeof(T)),
                    to + static_cast<std::ptrdiff_t>(i) * lines.element_stride);
    }
  }
}

template <class T>
void pack(const Lines& given, std::byte* to, std::size_t line_bytes) {
  constexpr std::size_t kStreams = tuning::kRowStreams;
  const Lines lines = joined_if_adjacent<T>(given, line_bytes);
  if (lines.element_stride == 0) return repeat<T>(lines, to, line_bytes);
  if (lines.element_stride != sizeof(T) && move_crosswise<T, true>(lines, to, line_bytes)) return;
  const bool alternate = lines.element_stride == 2 * sizeof(T);
  const auto start = [&lines](std::size_t line) {
    return lines.data + static_cast<std::ptrdiff_t>(line) * lines.stride;
  };

  const std::size_t apart = alternate ? lines.count / kStreams : 0;
  for (std::size_t first = 0; first < apart; ++first) {
    const std::size_t done =
        pack_alternate<T, kStreams>(start(first), start(apart) - start(0), lines.length,
                                    to + first * line_bytes, apart * line_bytes);
    for (std::size_t line = first; line < apart * kStreams; line += apart) {
      pack_line<T>(start(line), done, lines.length, lines.element_stride, to + line * line_bytes);
    }
  }
  for (std::size_t line = apart * kStreams; line < lines.count; ++line) {
    // A lone line is its own four streams.
    const std::size_t part =
        alternate ? (lines.length - 1) / (kStreams * kLanesOf<T>)*kLanesOf<T> : 0;
    pack_alternate<T, kStreams>(start(line), static_cast<std::ptrdiff_t>(2 * part * sizeof(T)),
                                part + 1, to + line * line_bytes, part * sizeof(T));
    pack_line<T>(start(line), part * kStreams, lines.length, lines.element_stride,
                 to + line * line_bytes);
  }
}

/// Each row of a matrix is at most `kBytes`, and is moved as that many where it can be.
template <std::size_t kBytes>
void join_rows(const Columns& given, std::size_t row_bytes, std::byte* to,
               std::size_t pitch_bytes) {
  const Columns matrices = given;
  const std::ptrdiff_t reach =
      static_cast<std::ptrdiff_t>(matrices.rows - 1) * matrices.row_stride + std::ptrdiff_t{kBytes};
  const std::byte* matrix = matrices.data;
  for (std::size_t entry = 0; entry < matrices.batch;
       ++entry, matrix += matrices.batch_stride, to += row_bytes) {
    const bool has_room = matrices.limit - matrix >= reach;
    const std::byte* from = matrix;
    for (std::size_t row = 0; row < matrices.rows && has_room; ++row, from += matrices.row_stride) {
      constexpr std::size_t kEach = std::min(kBytes, kVectorBytes);
      for (std::size_t at = 0; at < kBytes; at += kEach)
        store(load<std::uint8_t, kEach>(from + at), to + row * pitch_bytes + at);
    }
    for (std::size_t row = 0; row < matrices.rows && !has_room; ++row, from += matrices.row_stride)
      std::memcpy(to + row * pitch_bytes, from, row_bytes);
  }
  // Stale lanes could be slow to add, or make an exact sum look rounded.
  for (std::size_t row = 0; row < matrices.rows; ++row) store(splat(0U), to + row * pitch_bytes);
}

template <class T>
void join(const Columns& matrices, std::byte* to, std::size_t pitch_bytes) {
  const std::size_t row_bytes = matrices.width * sizeof(T);
  (row_bytes <= 16 ? join_rows<16> : join_rows<tuning::kNarrowRowBytes>)(matrices, row_bytes, to,
                                                                         pitch_bytes);
}

template <class T>
void gather(const std::byte* from, const std::int64_t* offsets, std::size_t count, std::byte* to) {
  _Pragma("GCC unroll 4") for (std::size_t i = 0; i < count; ++i) {
    write_element(read_element<T>(from + offsets[i]), to + i * sizeof(T));
  }
}

template <class T>
void scatter(const std::byte* from, const std::int64_t* offsets, std::size_t count, std::byte* to) {
  _Pragma("GCC unroll 4") for (std::size_t i = 0; i < count; ++i) {
    write_element(read_element<T>(from + i * sizeof(T)), to + offsets[i]);
  }
}

template <class T>
void swap_bytes(std::byte* data, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    T value = read_element<T>(data + i * sizeof(T));
    if constexpr (sizeof(T) == 2) value = __builtin_bswap16(value);
    if constexpr (sizeof(T) == 4) value = __builtin_bswap32(value);
    if constexpr (sizeof(T) == 8) value = __builtin_bswap64(value);
    write_element(value, data + i * sizeof(T));
  }
}

/// All ones in the lanes where the mask is false.
template <class T>
HWY_INLINE Mask<T> left_out(const std::byte* mask) {
  return hn::Eq(widen<T>(load<std::uint8_t, kLanesOf<T>>(mask)), splat(T{0}));
}

template <class T>
void select(const std::byte* mask, const std::byte* from, std::size_t count, std::uint64_t fill,
            std::byte* to) {
  const auto filler = splat(static_cast<T>(fill));
  std::size_t i = 0;
  for (; i + kLanesOf<T> <= count; i += kLanesOf<T>) {
    store(hn::IfThenElse(left_out<T>(mask + i), filler, load<T>(from + i * sizeof(T))),
          to + i * sizeof(T));
  }
  for (; i < count; ++i) {
    write_element(
        mask[i] == std::byte{0} ? static_cast<T>(fill) : read_element<T>(from + i * sizeof(T)),
        to + i * sizeof(T));
  }
}

template <class T>
void replace_nan(const std::byte* tested, std::uint64_t infinity, const std::byte* from,
                 std::size_t count, std::uint64_t fill, std::byte* to) {
  using Bits = Signed<T>;
  for (std::size_t i = 0; i < count * sizeof(T); i += kVectorBytes) {
    const auto bits = load<Bits>(tested + i) & splat(std::numeric_limits<Bits>::max());
    store(choose(bits > splat_bits<Bits>(infinity), splat_bits<Bits>(fill), load<Bits>(from + i)),
          to + i);
  }
}

template <class T>
void mark(const std::byte* mask, std::size_t count, std::byte* to) {
  std::size_t i = 0;
  for (; i + kLanesOf<T> <= count; i += kLanesOf<T>)
    store(hn::VecFromMask(Tag<T>(), left_out<T>(mask + i)), to + i * sizeof(T));
  for (; i < count; ++i)
    write_element(static_cast<T>(mask[i] == std::byte{0} ? ~T{0} : 0), to + i * sizeof(T));
}

template <class T>
constexpr Movers kMovers = {&pack<T>,    &unpack<T>,     &transpose<T>, &join<T>,        &gather<T>,
                            &scatter<T>, &swap_bytes<T>, &select<T>,    &replace_nan<T>, &mark<T>};

}  // namespace

const Movers& movers(std::size_t element_bytes) {
  if (element_bytes == 1) return kMovers<std::uint8_t>;
  if (element_bytes == 2) return kMovers<std::uint16_t>;
  return element_bytes == 4 ? kMovers<std::uint32_t> : kMovers<std::uint64_t>;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
