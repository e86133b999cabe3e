#pragma once

#include <cstdint>

#include "core/call.hpp"
#include "plan/nest.hpp"

namespace tenfold::plan {

/// The tensors along the loops of a reduction. Strides are in bytes.
enum Role : std::uint8_t {
  kInput,
  /// These two share a place. Along a kept loop it holds the first output's stride. Along a reduced
  /// loop, where no output moves, it holds the step of an arg op's index.
  kOutput,
  kIndex = kOutput,
  /// The second operand, or a quantile's weights.
  kOther,
  kMask,
  kRoles,
};

using AxisLoop = Loop<kRoles>;
using AxisNest = Nest<kRoles>;
using AxisBox = Box<kRoles>;
using AxisOffsets = Offsets<kRoles>;

/// A reduction's axes as two nests of loops, in the order of the input's memory.
struct Layout {
  explicit Layout(const Call& call);

  AxisNest kept;
  AxisNest reduced;
  /// Where the loops start, now that backward axes have been turned around.
  AxisOffsets start = {};
};

}  // namespace tenfold::plan
