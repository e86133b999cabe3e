#pragma once

#include <cstdint>

#include "core/problem.hpp"

namespace tenfold::plan {

/// One axis after merging, visited in blocks.
struct Loop {
  std::int64_t extent;
  /// Bytes of input from one index to the next.
  std::int64_t stride;
  /// For a kept axis, bytes of output; for a reduced one, the step of an arg op's index.
  std::int64_t step;
  std::int64_t block;
  /// The last block takes what is left, which may be a little over `block`.
  std::int64_t blocks;
  /// Bytes of the second operand or the mask.
  std::int64_t other;
};

using LoopList = PerAxis<Loop>;

/// A problem's axes without the 1s, in the order of memory (innermost first), and merged.
struct Layout {
  explicit Layout(const Problem& problem);

  /// Each is padded with loops of extent 1 to hold at least two.
  LoopList kept;
  LoopList reduced;
  /// Where the loops start, now that backward axes have been turned around.
  std::int64_t input_offset = 0;
  std::int64_t output_offset = 0;
  std::int64_t other_offset = 0;
};

/// Orders strides by size. Broadcast and padding loops come last, since they never make a vector.
inline std::uint64_t depth_of(const Loop& loop) {
  return static_cast<std::uint64_t>(loop.stride < 0 ? -loop.stride : loop.stride) - 1;
}

}  // namespace tenfold::plan
