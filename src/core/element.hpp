#pragma once

#include <array>
#include <cstddef>

#include "tenfold/options.hpp"

namespace tenfold {

/// One element of any dtype, in native byte order.
using Element = std::array<std::byte, 8>;

/// Throws if an integer dtype cannot hold it. The message says which `kind` of value it is.
Element to_element(const Scalar& scalar, DType dtype, const char* kind = "initial");

}  // namespace tenfold
