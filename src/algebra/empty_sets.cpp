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
  if (statistic.map == Map::shifted_exp) return -kInfinity;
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
      break;
  }
  return std::int64_t{0};
}

}  // namespace

double most_too_few(const Statistic& statistic, double correction) {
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
    if (static_cast<double>(call.domain.set_size) > most_too_few(row, call.correction)) continue;
    refuse_missing_index(row, true);
    const bool has_initial = call.initial && parameter_of(row) == Parameter::initial;
    if (!has_initial && call.domain.set_count > 0) outputs |= 1U << i;
  }
  return outputs;
}

void refuse_missing_index(const OpRow& row, bool sets_are_empty) {
  if (row.result != ResultRule::index) return;
  if (sets_are_empty)
    fail(ErrorCode::empty_reduction, "attempt to get {} of an empty sequence", row.name);
  fail(ErrorCode::empty_reduction, "{}: {} has no index for a set in which no element counts",
       row.elements == Elements::not_nan ? "All-NaN slice encountered" : "an empty sequence",
       row.name);
}

std::uint64_t neutral_element(const Statistic& statistic, DType dtype, bool skips_nan) {
  const Scalar value =
      skips_nan ? std::numeric_limits<double>::quiet_NaN() : neutral_value(statistic, dtype);
  return std::bit_cast<std::uint64_t>(to_element(value, dtype));
}

}  // namespace tenfold
