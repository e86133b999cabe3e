#pragma once

// The one way in which axes become loops, for any number of tensors: drop the axes of extent 1,
// order the rest by stride, merge neighbours, and cut into blocks.

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include "core/dtype_traits.hpp"
#include "tenfold/dims.hpp"

namespace tenfold::plan {

inline std::int64_t divide_up(std::int64_t a, std::int64_t b) {
  return a / b + (a % b != 0 ? 1 : 0);
}
inline std::int64_t round_up(std::int64_t a, std::int64_t b) { return divide_up(a, b) * b; }

/// A distance in each of several tensors. The first one *leads*: it decides the order of the loops.
template <std::size_t kTensors>
using Offsets = std::array<std::int64_t, kTensors>;

template <std::size_t kTensors>
Offsets<kTensors> advanced(Offsets<kTensors> from, const Offsets<kTensors>& by,
                           std::int64_t times = 1) {
  for (std::size_t tensor = 0; tensor < kTensors; ++tensor) from[tensor] += times * by[tensor];
  return from;
}

/// One axis, or several that were merged, visited in blocks.
template <std::size_t kTensors>
struct Loop {
  /// Orders loops from the innermost. One with no stride comes last, since it never fills a vector.
  [[nodiscard]] std::uint64_t depth() const {
    return static_cast<std::uint64_t>(strides[0] < 0 ? -strides[0] : strides[0]) - 1;
  }
  [[nodiscard]] std::int64_t largest_block() const {
    return std::max(block, extent - (blocks - 1) * block);
  }

  void set_block(std::int64_t size) {
    block = std::clamp<std::int64_t>(size, 1, extent);
    blocks = block == extent ? 1 : divide_up(extent, block);
  }
  /// Makes blocks of about equal size, of at most `limit` rounded up to `multiple`.
  void cut_evenly(std::int64_t limit, std::int64_t multiple = 1) {
    if (extent <= limit) return set_block(extent);
    const std::int64_t count = divide_up(extent, std::max<std::int64_t>(limit, 1));
    set_block(round_up(divide_up(extent, count), multiple));
  }

  std::int64_t extent;
  /// From one index to the next.
  Offsets<kTensors> strides;
  /// It starts as 1. The last block takes what is left, which may be a little more.
  std::int64_t block;
  std::int64_t blocks;
};

/// Nested loops, innermost first.
template <std::size_t kTensors>
struct Nest : PerAxis<Loop<kTensors>> {
  // Not defaulted, for the reason that PerAxis gives.
  Nest() noexcept {}  // NOLINT(modernize-use-equals-default)

  /// Adds an axis at its depth. Of two at one depth, the earlier stays inner.
  void insert(std::int64_t extent, const Offsets<kTensors>& strides) {
    if (extent == 1) return;
    push_loop(extent, strides);
    for (auto* loop = this->end() - 1; loop != this->begin() && loop->depth() < loop[-1].depth();
         --loop)
      std::swap(loop[0], loop[-1]);
  }

  /// Adds an axis outside the others. It joins the last if it continues that in every tensor.
  void append(std::int64_t extent, const Offsets<kTensors>& strides) {
    if (extent == 1) return;
    Loop<kTensors>* inner = this->empty() ? nullptr : this->end() - 1;
    for (std::size_t tensor = 0; inner != nullptr && tensor < kTensors; ++tensor) {
      if (Int128{inner->strides[tensor]} * inner->extent != strides[tensor]) inner = nullptr;
    }
    if (inner == nullptr) return push_loop(extent, strides);
    inner->blocks = inner->extent *= extent;
  }

  /// Merges neighbours, and pads with loops of extent 1, since kernels take two loops at a time.
  void merge() {
    // The list is rebuilt in place: it never grows past the loop that is being read.
    const std::span<const Loop<kTensors>> separate(this->data(), this->size());
    this->clear();
    for (const Loop<kTensors>& loop : separate) append(loop.extent, loop.strides);
    while (this->size() < 2) this->push_back({1, {}, 1, 1});
  }

  [[nodiscard]] std::int64_t boxes() const {
    std::int64_t count = 1;
    for (const Loop<kTensors>& loop : *this) count *= loop.blocks;
    return count;
  }

  /// The most places that one box has.
  [[nodiscard]] std::int64_t largest_box() const {
    std::int64_t size = 1;
    for (const Loop<kTensors>& loop : *this) size *= loop.largest_block();
    return size;
  }

 private:
  /// It is made in place. A copy would read pairs of fields that were just stored singly, which
  /// stalls the CPU. The strides may be those of the place that is taken.
  void push_loop(std::int64_t extent, const Offsets<kTensors> strides) {
    this->push_back({});
    Loop<kTensors>& loop = this->end()[-1];
    loop.extent = loop.blocks = extent;
    loop.block = 1;
    for (std::size_t tensor = 0; tensor < kTensors; ++tensor)
      loop.strides[tensor] = strides[tensor];
  }
};

/// One block of each loop of a nest.
template <std::size_t kTensors>
struct Box {
  /// Boxes are numbered with the innermost loop's block changing fastest.
  Box(const Nest<kTensors>& loops, std::int64_t number) : number(number) {
    for (const Loop<kTensors>& loop : loops) {
      std::int64_t block = 0;
      if (number < loop.blocks) {
        block = std::exchange(number, 0);
      } else if (loop.blocks > 1) {
        block = number % loop.blocks;
        number /= loop.blocks;
      }
      const std::int64_t first = block * loop.block;
      const std::int64_t extent = block + 1 == loop.blocks ? loop.extent - first : loop.block;
      extents.push_back(extent);
      size *= extent;
      if (first != 0) offsets = advanced(offsets, loop.strides, first);
    }
  }

  /// The offsets of one place, counted with the first loop fastest.
  [[nodiscard]] Offsets<kTensors> offsets_of(const Nest<kTensors>& loops,
                                             std::int64_t place) const {
    Offsets<kTensors> at = offsets;
    for (std::size_t i = 0; i < loops.size() && place > 0; place /= extents[i++])
      at = advanced(at, loops[i].strides, place % extents[i]);
    return at;
  }

  /// Writes each place's offset in one tensor from the box's first, with the first loop fastest.
  void tabulate(const Nest<kTensors>& loops, std::size_t tensor, std::int64_t* table) const {
    table[0] = 0;
    std::int64_t filled = 1;
    for (std::size_t axis = 0; axis < loops.size(); ++axis) {
      const std::int64_t distance = loops[axis].strides[tensor];
      const std::int64_t extent = extents[axis];
      if (filled == 1) {
        for (std::int64_t i = 1; i < extent; ++i) table[i] = i * distance;
      } else {
        for (std::int64_t i = 1; i < extent; ++i) {
          for (std::int64_t j = 0; j < filled; ++j) table[i * filled + j] = table[j] + i * distance;
        }
      }
      filled *= extent;
    }
  }

  std::int64_t number;
  Dims extents;
  std::int64_t size = 1;
  /// Of its first place.
  Offsets<kTensors> offsets = {};
};

/// Calls `visit(offsets)` for each index of the loops from `first` outward.
template <std::size_t kTensors, class Visitor>
void for_each_index(const Nest<kTensors>& loops, std::size_t first, Offsets<kTensors> offsets,
                    const Visitor& visit) {
  Dims index;
  for (std::size_t level = 0; level < loops.size(); ++level) index.push_back(0);
  for (;;) {
    visit(std::as_const(offsets));
    std::size_t level = first;
    for (; level < loops.size() && ++index[level] == loops[level].extent; ++level)
      offsets = advanced(offsets, loops[level].strides, 1 - std::exchange(index[level], 0));
    if (level >= loops.size()) return;
    offsets = advanced(offsets, loops[level].strides);
  }
}

}  // namespace tenfold::plan
