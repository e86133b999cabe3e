#pragma once

#include <cstdint>
#include <utility>

#include "plan/layout.hpp"

namespace tenfold::plan {

/// `Box(loops, number).offset`, for a box that exists.
inline std::int64_t offset_of(const LoopList& loops, std::int64_t number) {
  std::int64_t offset = 0;
  for (const Loop& loop : loops) {
    if (number < loop.blocks) return offset + number * loop.block * loop.stride;
    offset += number % loop.blocks * loop.block * loop.stride;
    number /= loop.blocks;
  }
  return offset;
}

/// One block of each loop in a list: a tile or a chunk.
struct Box {
  /// Boxes are numbered with the innermost loop's block changing fastest.
  Box(const LoopList& loops, std::int64_t number) : number(number) {
    for (const Loop& loop : loops) {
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
      offset += first * loop.stride;
      step += first * loop.step;
      other += first * loop.other;
    }
  }

  /// Writes `loop.*unit` summed over the loops, for each place in the box, the first loop fastest.
  void tabulate(const LoopList& loops, std::int64_t Loop::* unit, std::int64_t* table) const {
    table[0] = 0;
    std::int64_t filled = 1;
    for (std::size_t axis = 0; axis < loops.size(); ++axis) {
      const std::int64_t distance = loops[axis].*unit;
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
  /// The first place's strides, and its steps, summed.
  std::int64_t offset = 0;
  std::int64_t step = 0;
  std::int64_t other = 0;
};

}  // namespace tenfold::plan
