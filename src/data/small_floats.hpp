#pragma once

// The 8-bit floats that the engine does not read: E8M0, and the two FNUZ types.

#include <optional>
#include <string_view>

#include "data/tensor_file.hpp"

namespace tenfold::data {

/// A tensor of such a type, as any format spells it, from the bytes of its elements. Its view is a
/// copy in float32. Nothing if the type is another.
std::optional<Tensor> of_small_floats(std::string_view dtype, const View& codes);

}  // namespace tenfold::data
