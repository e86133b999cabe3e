#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "tenfold/options.hpp"

namespace tenfold {

/// NaT, among the ticks of dates and durations.
inline constexpr std::int64_t kNotATime = std::numeric_limits<std::int64_t>::lowest();

/// One element of any dtype, in native byte order.
using Element = std::array<std::byte, 8>;

/// Throws if an integer dtype cannot hold it. The message says which `kind` of value it is.
Element to_element(const Scalar& scalar, DType dtype, const char* kind = "initial");

/// The nearest float64.
inline double nearest_real(const Scalar& value) {
  return std::visit([](auto own) { return static_cast<double>(own); }, value);
}

}  // namespace tenfold
