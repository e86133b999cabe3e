#pragma once

// The ops that reduce, and then apply the result to each element. The output has the input's shape
// and any float dtype, and may be the input itself. An element that `Options::mask` hides does not
// count, and its result is 0, or -inf in `log_softmax`. The softmaxes take no weight, bias or eps.

#include "tenfold/axes.hpp"
#include "tenfold/export.h"
#include "tenfold/options.hpp"
#include "tenfold/view.hpp"

namespace tenfold {

TENFOLD_API void softmax(const View& input, const Axes& axes, const MutableView& output,
                         const Options& options = {});
TENFOLD_API void log_softmax(const View& input, const Axes& axes, const MutableView& output,
                             const Options& options = {});
/// (x - mean) / sqrt(var + eps)
TENFOLD_API void layer_norm(const View& input, const Axes& axes, const MutableView& output,
                            const Options& options = {});
/// x / sqrt(mean(x^2) + eps)
TENFOLD_API void rms_norm(const View& input, const Axes& axes, const MutableView& output,
                          const Options& options = {});
/// x / max(l2(x), eps)
TENFOLD_API void l2_normalize(const View& input, const Axes& axes, const MutableView& output,
                              const Options& options = {});

}  // namespace tenfold
