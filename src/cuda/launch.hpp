#pragma once

// The shape of a grid. It follows from the problem alone, never from the device or an address.

#include <cstdint>
#include <optional>

#include "plan/layout.hpp"

namespace tenfold::cuda {

inline constexpr int kBlockThreads = 256;
inline constexpr int kWarpThreads = 32;

/// Nested loops, innermost first. The innermost goes a pack of elements at a time.
struct Nest {
  struct Loop {
    std::int64_t count;
    /// As in `plan::AxisLoop`, but from one pack to the next.
    std::int64_t stride;
    std::int64_t step;
  };

  int depth;
  /// The product of the counts.
  std::int64_t packs;
  /// The innermost loop in elements.
  Loop elements;
  Loop loops[max_rank];
};

/// One kernel launch. A block's threads are `lanes` along the reduced axes by `width` along the
/// kept ones, and the blocks are `slices` by `tiles`.
struct Launch {
  /// Packs, and neighbouring threads, lie along the kept axes instead of the reduced ones.
  bool across;
  int lanes;
  int width;
  std::int64_t tiles;
  std::int64_t slices;
  /// In packs of the reduced axes.
  std::int64_t slice_length;
  Nest kept;
  Nest reduced;

  /// The narrow-column view reads [n, columns] as [n / abreast, abreast * columns]. Only its last
  /// row may be narrower.
  int abreast;
  std::int64_t columns;
  std::int64_t last_row_width;
  /// An arg op's index from one fold to the next.
  std::int64_t abreast_step;

  /// How many states it writes for each output, for a second launch to merge; 0 if it writes
  /// results.
  std::int64_t partials;
};

/// What the mapping needs to know of an accumulator.
struct Sizes {
  int element_bytes;
  int state_bytes;
  int pack_along;
  int pack_across;
};

struct Stages {
  /// With `staged` there are always two, so that nothing is written before all has been read.
  Stages(const Call& call, const plan::Layout& layout, const Sizes& sizes, bool staged);

  Launch first;
  std::optional<Launch> second;
  std::size_t scratch_bytes = 0;
};

}  // namespace tenfold::cuda
