#pragma once

// The backward passes of training: from the gradient of an op's result to that of its input.

#include <optional>

#include "tenfold/axes.hpp"
#include "tenfold/export.h"
#include "tenfold/op.hpp"
#include "tenfold/options.hpp"
#include "tenfold/view.hpp"

namespace tenfold {

/// Where the gradients go. They are floats, and overlap nothing that is read.
struct Gradients {
  /// It has the input's shape.
  MutableView input;
  /// For a norm. The first has the weight's shape, and the second too if both are wanted.
  std::optional<MutableView> weight = {};
  std::optional<MutableView> bias = {};
};

/// Takes the op, the axes and the options of the forward call, and the gradient of its result,
/// which may keep the reduced axes or not. Of the options it reads `weight`, `eps`, `correction`,
/// `domain` and `executor`, and it refuses a mask.
///
/// The ops are the normalisations, `logsumexp`, `var`, `std`, `l1`, `l2` and `sum_square`; and
/// `sum` and `mean` over groups or segments along one axis. `saved` is the forward call's input, or
/// for the two softmaxes its result. Over groups and segments it is not read.
///
/// Sums are taken in float64, and the bits are the same at any thread count. It returns false if
/// some set has an element or a sum that is not finite, whose gradients may then be NaN.
TENFOLD_API bool backward(Op op, const View& saved, const Axes& axes, const View& gradient,
                          const Gradients& gradients, const Options& options = {});

}  // namespace tenfold
