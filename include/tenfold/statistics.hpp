#pragma once

// The ops with several results or two operands. Outputs are as for `reduce`.

#include "tenfold/axes.hpp"
#include "tenfold/export.h"
#include "tenfold/list.hpp"
#include "tenfold/op.hpp"
#include "tenfold/options.hpp"
#include "tenfold/view.hpp"

namespace tenfold {

// Each reads the input once. The outputs have one shape, and the same strides in elements.

TENFOLD_API void mean_var(const View& input, const Axes& axes, const MutableView& mean,
                          const MutableView& variance, const Options& options = {});
TENFOLD_API void min_max(const View& input, const Axes& axes, const MutableView& minimum,
                         const MutableView& maximum, const Options& options = {});
TENFOLD_API void min_argmin(const View& input, const Axes& axes, const MutableView& minimum,
                            const MutableView& index, const Options& options = {});
TENFOLD_API void max_argmax(const View& input, const Axes& axes, const MutableView& maximum,
                            const MutableView& index, const Options& options = {});
/// Any reductions of one operand. `outputs` take their results in order.
TENFOLD_API void summarize(List<Op> ops, const View& input, const Axes& axes,
                           List<MutableView> outputs, const Options& options = {});

// The operands broadcast, with no temporary, and `axes` are those of `broadcast_shape`.

TENFOLD_API void vecdot(const View& a, const View& b, const Axes& axes, const MutableView& output,
                        const Options& options = {});
TENFOLD_API void squared_distance(const View& a, const View& b, const Axes& axes,
                                  const MutableView& output, const Options& options = {});
/// Where the weights add to 0, the result is NaN or infinite.
TENFOLD_API void average(const View& input, const View& weights, const Axes& axes,
                         const MutableView& output, const Options& options = {});
/// It passes over each element that is NaN, together with its weight.
TENFOLD_API void nanaverage(const View& input, const View& weights, const Axes& axes,
                            const MutableView& output, const Options& options = {});

// These take `Options::weight`. `evaluate` has their `nan` forms, which pass over a pair if either
// member is NaN.

/// It divides by the count less `Options::correction`, so give that as 1 for a sample's.
TENFOLD_API void covariance(const View& x, const View& y, const Axes& axes,
                            const MutableView& output, const Options& options = {});
TENFOLD_API void correlation(const View& x, const View& y, const Axes& axes,
                             const MutableView& output, const Options& options = {});
/// The line that gives y from x with the least squared error.
TENFOLD_API void linear_fit(const View& x, const View& y, const Axes& axes,
                            const MutableView& slope, const MutableView& intercept,
                            const Options& options = {});

}  // namespace tenfold
