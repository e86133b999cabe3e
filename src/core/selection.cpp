#include "core/selection.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/fail.hpp"
#include "core/float8.hpp"
#include "core/float_mode.hpp"
#include "core/series.hpp"

namespace tenfold {
namespace {

constexpr auto kMethods = std::to_array<std::string_view>(
    {"linear", "lower", "higher", "nearest", "inverted_cdf", "closest_observation", "midpoint",
     "averaged_inverted_cdf", "interpolated_inverted_cdf", "hazen", "weibull", "median_unbiased",
     "normal_unbiased"});
static_assert(kMethods.size() == static_cast<std::size_t>(QuantileMethod::normal_unbiased) + 1);

std::vector<double> quantiles_of(const OpRow& row, std::vector<double> q) {
  if (row.ranks == Ranks::middle || row.ranks == Ranks::middle_twice) return {0.5};
  const double whole = row.ranks == Ranks::percentiles ? 100 : 1;
  const DefaultFloatMode mode;
  for (double& each : q) {
    if (!(each >= 0 && each <= whole)) {
      fail(ErrorCode::invalid_argument, "{} must be in the range [0, {}], and {} is not",
           whole == 1 ? "Quantiles" : "Percentiles", whole, each);
    }
    each /= whole;
  }
  return q;
}

}  // namespace

std::span<const std::string_view> quantile_methods() { return kMethods; }

QuantileMethod parse_quantile_method(std::string_view name) {
  const auto* found = std::ranges::find(kMethods, name);
  if (found == kMethods.end()) {
    fail(ErrorCode::invalid_argument, "{} is not a valid method; the methods are {}",
         in_quotes(name), joined(kMethods));
  }
  return static_cast<QuantileMethod>(found - kMethods.begin());
}

DType selected_dtype(Op op, DType input, QuantileMethod method) {
  return picks_an_element(method) ? read_as(input) : result_dtype(op, input);
}

void check_top_k(const Dims& input, const Axes& axes, std::int64_t k) {
  const std::uint32_t reduced = axes.mask(input.size());
  if (!std::has_single_bit(reduced))
    fail(ErrorCode::invalid_argument, "top_k takes one axis, not {}", std::popcount(reduced));
  const std::int64_t extent = input[static_cast<std::size_t>(std::countr_zero(reduced))];
  if (k < 0 || k > extent) {
    fail(ErrorCode::invalid_argument, "k is {}, but must be from 0 to the axis' length, {}", k,
         extent);
  }
}

Selection::Selection(const OpRow& row, const Options& options)
    : gives_indices(row.ranks == Ranks::first_k),
      quantiles(quantiles_of(row, options.q)),
      method(options.method),
      smallest(options.smallest),
      sorted(options.sorted),
      nan_is_greatest(options.nan_is_greatest),
      needs_weight(row.elements == Elements::all && !has_domain(options) && !options.marks_missing),
      is_median(row.ranks == Ranks::middle),
      is_deviation(row.ranks == Ranks::middle_twice),
      scale(options.scale.value_or(1)),
      results(gives_indices ? options.k : std::ssize(quantiles)) {
  const auto number = static_cast<std::size_t>(method);
  if (number >= kMethods.size())
    fail(ErrorCode::invalid_argument, "{} is not the code of a method", static_cast<int>(method));
  if (!(scale > 0) || std::isinf(scale))
    fail(ErrorCode::invalid_argument, "scale is {}, but must be finite and positive", scale);
  if (options.weight && method != QuantileMethod::inverted_cdf) {
    fail(ErrorCode::invalid_argument, "Only method 'inverted_cdf' supports weights");
  }
}

}  // namespace tenfold
