#pragma once

// The ops that reduce, and then apply the result to each element. The output has the input's shape
// and any float dtype, and may be the input itself.

#include <optional>

#include "tenfold/axes.hpp"
#include "tenfold/executor.hpp"
#include "tenfold/export.h"
#include "tenfold/view.hpp"

namespace tenfold {

/// New members are added at the end, so set these by name. The softmaxes take no weight, bias or
/// eps.
struct NormalizeOptions {
  /// They broadcast to the input's shape. The result is multiplied by one, and then has the other
  /// added.
  std::optional<View> weight = {};
  std::optional<View> bias = {};
  /// By default 1e-5, or 1e-12 for `l2_normalize`.
  std::optional<double> eps = {};
  /// Null for `default_executor()`.
  Executor* executor = nullptr;
  /// Bools that broadcast to the input's shape. An element where it is false does not count, and
  /// its result is 0, or -inf in `log_softmax`.
  std::optional<View> mask = {};
};

TENFOLD_API void softmax(const View& input, const Axes& axes, const MutableView& output,
                         const NormalizeOptions& options = {});
TENFOLD_API void log_softmax(const View& input, const Axes& axes, const MutableView& output,
                             const NormalizeOptions& options = {});
/// (x - mean) / sqrt(var + eps)
TENFOLD_API void layer_norm(const View& input, const Axes& axes, const MutableView& output,
                            const NormalizeOptions& options = {});
/// x / sqrt(mean(x^2) + eps)
TENFOLD_API void rms_norm(const View& input, const Axes& axes, const MutableView& output,
                          const NormalizeOptions& options = {});
/// x / max(l2(x), eps)
TENFOLD_API void l2_normalize(const View& input, const Axes& axes, const MutableView& output,
                              const NormalizeOptions& options = {});

}  // namespace tenfold
