#pragma once

#include <string_view>

#include "tenfold/dtype.hpp"
#include "tenfold/export.h"

namespace tenfold {

enum class Op {
  sum,
  mean,
  prod,
  min,
  max,
  l1,
  l2,
  sum_square,
  log_sum,
  logsumexp,
  all,
  any,
  argmin,
  argmax,
  var,
  std,
  nansum,
  nanmean,
  nanvar,
  nanstd,
  nanmin,
  nanmax,
  nanargmin,
  nanargmax,
  count_nonzero,

  // These have functions of their own, in statistics.hpp and normalize.hpp.
  mean_var,
  min_max,
  min_argmin,
  max_argmax,
  vecdot,
  squared_distance,
  average,
  softmax,
  log_softmax,
  layer_norm,
  rms_norm,
  l2_normalize,

  // New ops go at the end, since C passes these by number.
  count,
  linf,
  nanprod,
  nanaverage,

  // The order statistics, whose functions are in order.hpp.
  median,
  nanmedian,
  quantile,
  nanquantile,
  percentile,
  nanpercentile,
  top_k,

  first,
  last,
  nanfirst,
  nanlast,
  skew,
  kurtosis,
  nanskew,
  nankurtosis,

  // Statistics of two series. `slope` and `intercept` are the parts of `linear_fit`.
  covariance,
  correlation,
  slope,
  intercept,
  linear_fit,
  nancovariance,
  nancorrelation,
  nanslope,
  nanintercept,
  nanlinear_fit,

  median_abs_deviation,
  nanmedian_abs_deviation,
  histogram,
  bincount,
};

TENFOLD_API std::string_view name_of(Op op);

/// The inverse of `name_of`. Throws, listing the names, for any other text.
TENFOLD_API Op parse_op(std::string_view name);

/// The type of the result, or of the first of two, when the caller asks for no other.
TENFOLD_API DType result_dtype(Op op, DType input);

/// The same for two operands, whose types combine as in NumPy.
TENFOLD_API DType result_dtype(Op op, DType first, DType second);

}  // namespace tenfold
