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
    default:
      return std::int64_t{0};
  }
}

}  // namespace

double highest_lacking_count(const Statistic& statistic, double correction) {
  if (statistic.needs == Needs::nothing) return -1;
  return statistic.needs == Needs::an_element ? 0 : std::max(correction, 0.0);
}

std::uint32_t too_few_by_size(const Call& call) {
  std::uint32_t outputs = 0;
  if (call.marks_missing) return outputs;
  for (std::size_t i = 0; i < call.statistics.size() && call.yield == Yield::results; ++i) {
    const OpRow& row = *call.statistics[i];
    if (static_cast<double>(call.space.set_size) > highest_lacking_count(row, call.correction))
      continue;
    refuse_missing_index(row, call.name, Emptied::by_shape);
    if (!call.has_initial(row) && call.space.set_count > 0) outputs |= 1U << i;
  }
  return outputs;
}

void refuse_missing_index(const OpRow& row, std::string_view name, Emptied cause) {
  if (!gives_index(row)) return;
  constexpr ErrorCode kCode = ErrorCode::empty_reduction;
  switch (cause) {
    case Emptied::by_shape:
      fail(kCode, "attempt to get {} of an empty sequence",
           name == row.name ? name_of(row.plain) : name);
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

void refuse_missing_integer(const OpRow& row, bool takes_fill_value) {
  fail(ErrorCode::empty_reduction,
       "{} of a set in which nothing counts is NaN, which integers lack; {}convert them to floats",
       row.name, takes_fill_value ? "give a fill_value where there is one, or " : "");
}

std::uint64_t neutral_element(const Statistic& statistic, DType dtype, bool skips_nan) {
  const Scalar value =
      skips_nan ? std::numeric_limits<double>::quiet_NaN() : neutral_value(statistic, dtype);
  return std::bit_cast<std::uint64_t>(to_element(value, dtype));
}

}  // namespace tenfold
