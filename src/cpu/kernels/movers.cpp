// Moves elements into and out of the small buffers that let any layout reach the kernels.

#include <cstring>
#include <utility>

#include "cpu/kernels/families.hpp"
#include "cpu/kernels/transpose.hpp"
#include "plan/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// Packs every second element of `kCount` lines side by side, for the sake of several streams.
/// Returns how many of each it has done: not the last, since the gap after it may not exist.
template <class T, std::ptrdiff_t kCount>
HWY_INLINE std::size_t pack_alternate(const std::byte* from, std::ptrdiff_t from_stride,
                                      std::size_t length, std::byte* to, std::size_t to_stride) {
  std::size_t i = 0;
  for (; i + kLanesOf<T> < length; i += kLanesOf<T>) {
    TENFOLD_UNROLL
    for (std::ptrdiff_t line = 0; line < kCount; ++line) {
      const std::byte* at = from + line * from_stride + 2 * i * sizeof(T);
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
void repeat(const Lines& lines, std::byte* to) {
  const std::byte* from = lines.data;
  for (std::size_t line = 0; line < lines.count;
       ++line, from += lines.stride, to += lines.length * sizeof(T)) {
    const auto copies = splat(read_element<T>(from));
    store(copies, to);
    for (std::size_t i = kLanesOf<T>; i < lines.length; i += kLanesOf<T>)
      store(copies, to + i * sizeof(T));
  }
}

template <class T>
void pack(const Lines& given, std::byte* to) {
  constexpr std::size_t kStreams = tuning::kRowStreams;
  Lines lines = given;
  if (lines.stride == static_cast<std::ptrdiff_t>(lines.length) * lines.element_stride) {
    lines.length *= std::exchange(lines.count, 1);
  }
  if (lines.element_stride == 0) return repeat<T>(lines, to);
  const bool alternate = lines.element_stride == 2 * sizeof(T);
  const std::size_t line_bytes = lines.length * sizeof(T);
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
void mark(const std::byte* mask, std::size_t count, std::byte* to) {
  std::size_t i = 0;
  for (; i + kLanesOf<T> <= count; i += kLanesOf<T>)
    store(hn::VecFromMask(Tag<T>(), left_out<T>(mask + i)), to + i * sizeof(T));
  for (; i < count; ++i)
    write_element(static_cast<T>(mask[i] == std::byte{0} ? ~T{0} : 0), to + i * sizeof(T));
}

template <class T>
constexpr Movers kMovers = {&pack<T>,       &transpose<T>, &gather<T>, &scatter<T>,
                            &swap_bytes<T>, &select<T>,    &mark<T>};

}  // namespace

const Movers& movers(std::size_t element_bytes) {
  if (element_bytes == 1) return kMovers<std::uint8_t>;
  if (element_bytes == 2) return kMovers<std::uint16_t>;
  return element_bytes == 4 ? kMovers<std::uint32_t> : kMovers<std::uint64_t>;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
