#include "algebra/empty_sets.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "core/dtype_traits.hpp"
#include "core/fail.hpp"

namespace tenfold {
namespace {

Scalar neutral_value(const Statistic& statistic, DType dtype) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (statistic.map == Map::absolute) return std::int64_t{0};
  switch (statistic.accumulator) {
    case AccumulatorKind::product:
    case AccumulatorKind::all:
      return std::int64_t{1};
    case AccumulatorKind::minimum:
    case AccumulatorKind::arg_minimum:
      return is_float(dtype) ? Scalar(kInfinity) : Scalar(integer_range(dtype).highest);
    case AccumulatorKind::maximum:
    case AccumulatorKind::arg_maximum:
    case AccumulatorKind::exp_sum:
      return is_float(dtype) ? Scalar(-kInfinity) : Scalar(integer_range(dtype).lowest);
    case AccumulatorKind::sum:
    case AccumulatorKind::any:
    case AccumulatorKind::moments:
    case AccumulatorKind::selection:
      break;
  }
  return std::int64_t{0};
}

}  // namespace

double highest_lacking_count(const Statistic& statistic, double correction) {
  switch (statistic.finisher) {
    case Finisher::variance:
    case Finisher::deviation:
      return std::max(correction, 0.0);
    case Finisher::divide_by_count:
    case Finisher::divide_by_weight:
      return 0;
    case Finisher::identity:
    case Finisher::square_root:
    case Finisher::logarithm:
      break;
  }
  return statistic.result == ResultRule::input || statistic.result == ResultRule::index ? 0 : -1;
}

std::uint32_t too_few_by_size(const Call& call) {
  std::uint32_t outputs = 0;
  for (std::size_t i = 0; i < call.statistics.size() && call.yield == Yield::results; ++i) {
    const OpRow& row = *call.statistics[i];
    if (static_cast<double>(call.domain.set_size) > highest_lacking_count(row, call.correction))
      continue;
    refuse_missing_index(row, call.name, Emptied::by_shape);
    const bool has_initial = call.initial && parameter_of(row) == Parameter::initial;
    if (!has_initial && call.domain.set_count > 0) outputs |= 1U << i;
  }
  return outputs;
}

void refuse_missing_index(const OpRow& row, std::string_view name, Emptied cause) {
  if (row.result != ResultRule::index) return;
  constexpr ErrorCode kCode = ErrorCode::empty_reduction;
  switch (cause) {
    case Emptied::by_shape:
      fail(kCode, "attempt to get {} of an empty sequence",
           name.substr(name.starts_with("nan") ? 3 : 0));
    case Emptied::by_nan:
      fail(kCode, "All-NaN slice encountered: {} has no index for it", name);
    case Emptied::by_mask:
      fail(kCode, "{}{} has no index for a set that the mask hides wholly",
           row.elements == Elements::not_nan ? "All-NaN slice encountered, or " : "", name);
    case Emptied::somehow:
      break;
  }
  fail(kCode, "attempt to get {} of an empty sequence or an All-NaN slice", name);
}

std::uint64_t neutral_element(const Statistic& statistic, DType dtype, bool skips_nan) {
  const Scalar value =
      skips_nan ? std::numeric_limits<double>::quiet_NaN() : neutral_value(statistic, dtype);
  return std::bit_cast<std::uint64_t>(to_element(value, dtype));
}

}  // namespace tenfold
