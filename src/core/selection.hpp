#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/op_table.hpp"
#include "tenfold/axes.hpp"
#include "tenfold/options.hpp"

namespace tenfold {

/// NumPy's names, in the order of the enumerators.
std::span<const std::string_view> quantile_methods();
/// Throws, listing the names, for any other text.
QuantileMethod parse_quantile_method(std::string_view name);

/// Whether the method always gives one of the elements, and so can keep their dtype.
inline bool picks_an_element(QuantileMethod method) {
  return method >= QuantileMethod::lower && method <= QuantileMethod::closest_observation;
}

/// The type of an order statistic's first result, when the caller asks for no other.
DType selected_dtype(Op op, DType input, QuantileMethod method);

/// Throws unless there is one axis, of at least k elements.
void check_top_k(const Dims& input, const Axes& axes, std::int64_t k);

/// What an order statistic asks of each set.
struct Selection {
  /// Throws for a q that is out of range, or weights that the method does not take.
  Selection(const OpRow& row, const Options& options);

  /// It is `top_k`. Otherwise it is some quantiles.
  bool gives_indices;
  /// From 0 to 1.
  std::vector<double> quantiles;
  QuantileMethod method;
  bool smallest;
  bool sorted;
  bool nan_is_greatest;
  /// As in NumPy, a set whose weights add to 0 is an error in a plain quantile over axes. Elsewhere
  /// it is as if empty.
  bool needs_weight;
  bool is_median;
  /// It is the median of the distances from the median, over `scale`.
  bool is_deviation;
  double scale;

  /// How many results a set has, and the first output's stride from one to the next.
  std::int64_t results;
  std::int64_t result_stride = 0;
};

}  // namespace tenfold
