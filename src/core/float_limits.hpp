#pragma once

#include <limits>

#include "tenfold/dtype.hpp"

namespace tenfold {

/// Of a float type that a result may have.
constexpr double largest_finite(DType dtype) {
  constexpr double kLargestFloat16 = 0x1.ffcp15;
  constexpr double kLargestBfloat16 = 0x1.fep127;
  if (dtype == DType::float16) return kLargestFloat16;
  if (dtype == DType::bfloat16) return kLargestBfloat16;
  return dtype == DType::float32 ? std::numeric_limits<float>::max()
                                 : std::numeric_limits<double>::max();
}

}  // namespace tenfold
