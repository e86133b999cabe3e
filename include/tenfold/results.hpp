#pragma once

#include <optional>

#include "tenfold/axes.hpp"
#include "tenfold/export.h"
#include "tenfold/list.hpp"
#include "tenfold/op.hpp"
#include "tenfold/options.hpp"

namespace tenfold {

/// Where a call accepts outputs of several kinds, which of them are wanted.
struct ResultChoices {
  bool keepdims = false;
  /// For the results that take a dtype. By default each has its usual one.
  std::optional<DType> dtype = {};
  /// A single quantile has a first axis too, as several always have.
  bool keeps_axis_of_q = false;
};

/// The outputs that a call fills. They all have one shape.
struct ResultInfo {
  Dims shape;
  /// For each axis of the shape, the input's axis whose place it takes; -1 for that of `q`, or of
  /// bins.
  Dims input_axes;
  /// One for each output, in order.
  PerAxis<DType> dtypes;
};

/// Takes `evaluate`'s arguments, and reads no element.
TENFOLD_API ResultInfo describe_results(List<Op> ops, List<View> operands, const Axes& axes,
                                        const Options& options = {},
                                        const ResultChoices& choices = {});

}  // namespace tenfold
