#pragma once

#include <cstdint>

#include "core/call.hpp"
#include "plan/nest.hpp"

namespace tenfold::plan {

/// The tensors along the loops of a reduction. Strides are in bytes.
enum Role : std::uint8_t {
  kInput,
  /// The first output. It does not move along a reduced loop, where an arg op's index does.
  kOutput,
  kIndex = kOutput,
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
