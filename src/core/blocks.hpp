#pragma once

// Blocks need no driver. With each named axis split in two by strides, they are a reduction over
// the inner halves. The smaller blocks at the ends of the axes are reductions of their own.

#include "core/parts.hpp"

namespace tenfold {

/// Adds the reductions that fill the outputs of a part over blocks.
void add_parts_for_blocks(const CallPart& whole, std::vector<CallPart>& parts);

/// Once those have run, turns the places within each block into places of the whole series.
void renumber_places_in_blocks(const Call& call, std::size_t output, std::byte* results);

}  // namespace tenfold
