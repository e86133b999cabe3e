#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "tenfold/executor.hpp"
#include "tenfold/view.hpp"

namespace tenfold {

/// Holds a value of any dtype without rounding.
using Scalar = std::variant<std::int64_t, std::uint64_t, double>;

/// New members are added at the end, so set these by name: `{.last = true}`.
struct Options {
  /// `argmin` and `argmax`: a tie goes to the last index instead of the first.
  bool last = false;
  /// The minima and maxima: one more element in every set. An integer dtype must hold it exactly.
  std::optional<Scalar> initial = {};
  /// Null for `default_executor()`. It must outlive the call or the plan.
  Executor* executor = nullptr;
  /// Variances divide by the count less this.
  double correction = 0;
  /// Bools that broadcast to the input's shape: only elements where it is true count.
  std::optional<View> mask = {};
  /// For views on a CUDA device: the `cudaStream_t` on which the work is ordered.
  void* stream = nullptr;
  /// For the norms, as in `NormalizeOptions`.
  std::optional<View> weight = {};
  std::optional<View> bias = {};
  std::optional<double> eps = {};
};

}  // namespace tenfold
