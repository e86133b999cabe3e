#pragma once

// A `Scalar` as a number: exactly as a `Real`, or rounded to a double, which is much quicker.

#include <variant>

#include "core/real.hpp"
#include "tenfold/options.hpp"

namespace tenfold {

inline Real as_real(const Scalar& scalar) {
  return std::visit([](auto value) { return static_cast<Real>(value); }, scalar);
}

inline double as_double(const Scalar& scalar) {
  return std::visit([](auto value) { return static_cast<double>(value); }, scalar);
}

}  // namespace tenfold
