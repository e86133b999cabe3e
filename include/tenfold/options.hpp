#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "tenfold/executor.hpp"
#include "tenfold/view.hpp"

namespace tenfold {

/// Holds a value of any dtype without rounding.
using Scalar = std::variant<std::int64_t, std::uint64_t, double>;

/// How a quantile is found when it falls between two elements. The names and meanings are NumPy's.
enum class QuantileMethod {
  linear,
  // These give one of the elements.
  lower,
  higher,
  nearest,
  inverted_cdf,
  closest_observation,
  // These may give a value between two, as `linear` may.
  midpoint,
  averaged_inverted_cdf,
  interpolated_inverted_cdf,
  hazen,
  weibull,
  median_unbiased,
  normal_unbiased,
};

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
  /// For the norms, as in `NormalizeOptions`. A quantile by `inverted_cdf` also takes a weight.
  std::optional<View> weight = {};
  std::optional<View> bias = {};
  std::optional<double> eps = {};
  /// The quantiles to find, from 0 to 1; or the percentiles, from 0 to 100.
  std::vector<double> q = {};
  QuantileMethod method = QuantileMethod::linear;
  /// `top_k`: how many elements to give, and whether those are the least instead of the greatest.
  std::int64_t k = 0;
  bool smallest = false;
  /// If false, `top_k` gives its elements in the order of their indices, instead of best first.
  bool sorted = true;
};

}  // namespace tenfold
