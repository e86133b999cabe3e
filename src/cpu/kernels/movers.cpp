// Moves elements into and out of the small buffers that let any layout reach the kernels.

#include <cstring>

#include "cpu/kernels/families.hpp"
#include "cpu/kernels/transpose.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

template <class T>
HWY_INLINE void pack_line(const std::byte* HWY_RESTRICT from, std::size_t length,
                          std::ptrdiff_t stride, std::byte* HWY_RESTRICT to) {
  constexpr std::ptrdiff_t kSize = sizeof(T);
  if (stride == kSize) {
    std::memcpy(to, from, length * kSize);
    return;
  }
  std::size_t i = 0;
  if (stride == 2 * kSize) {
    // The last element is left to the plain loop, since the gap after it may not exist.
    for (; i + kLanesOf<T> < length; i += kLanesOf<T>) {
      const std::byte* at = from + i * 2 * kSize;
      store(hn::ConcatEven(Tag<T>(), load<T>(at + kVectorBytes), load<T>(at)), to + i * kSize);
    }
  } else if (stride == -kSize) {
    for (; i < length; ++i) write_element(read_element<T>(from - i * kSize), to + i * kSize);
  }
  _Pragma("GCC unroll 4") for (; i < length; ++i) {
    write_element(read_element<T>(from + static_cast<std::ptrdiff_t>(i) * stride), to + i * kSize);
  }
}

template <class T>
void pack(const Lines& given, std::byte* to) {
  const Lines lines = given;
  for (std::size_t line = 0; line < lines.count; ++line) {
    pack_line<T>(lines.data + static_cast<std::ptrdiff_t>(line) * lines.stride, lines.length,
                 lines.element_stride, to + line * lines.length * sizeof(T));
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

template <class T>
constexpr Movers kMovers = {&pack<T>, &transpose<T>, &gather<T>, &scatter<T>, &swap_bytes<T>};

}  // namespace

const Movers& movers(std::size_t element_bytes) {
  if (element_bytes == 1) return kMovers<std::uint8_t>;
  if (element_bytes == 2) return kMovers<std::uint16_t>;
  return element_bytes == 4 ? kMovers<std::uint32_t> : kMovers<std::uint64_t>;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
