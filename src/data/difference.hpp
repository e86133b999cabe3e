#pragma once

// How far a tensor lies from another.

#include <string>

#include "data/tensor_file.hpp"

namespace tenfold::data {

/// Two NaNs do not differ, and nor do equal infinities. Any other pair with a NaN or an infinity
/// differs without bound.
struct Difference {
  double max_abs = 0;
  /// The L2 norm of the differences, over that of the other tensor's finite elements.
  double relative_l2 = 0;
  /// If the tensors cannot be compared, why.
  std::string refusal = {};
};

/// The dtypes and the layouts may differ.
Difference difference_of(const Tensor& own, const Tensor& other);

}  // namespace tenfold::data
