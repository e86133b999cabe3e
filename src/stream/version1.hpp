#pragma once

#include <string_view>

#include "stream/state.hpp"

namespace tenfold::stream {

/// Version 1 of the stored form had a *cell* of this size for each set, whatever the op.
inline constexpr std::size_t kVersion1CellBytes = 80;

/// Fills `states` from the cells. Returns false if one of them cannot be right.
bool read_version1(std::string_view cells, const OpRow& row, DType input, SetStates& states);

}  // namespace tenfold::stream
