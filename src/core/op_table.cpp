#include "core/op_table.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <string>

#include "core/dtype_traits.hpp"
#include "core/fail.hpp"

namespace tenfold {
namespace {

using A = AccumulatorKind;
using F = Finisher;
using R = ResultRule;

// clang-format off
constexpr auto kOps = std::to_array<OpRow>({
    {Op::sum,        "sum",        Map::identity, A::sum,         F::identity,        R::wide_integer},
    {Op::mean,       "mean",       Map::identity, A::sum,         F::divide_by_count, R::real},
    {Op::prod,       "prod",       Map::identity, A::product,     F::identity,        R::wide_integer},
    {Op::min,        "min",        Map::identity, A::minimum,     F::identity,        R::input},
    {Op::max,        "max",        Map::identity, A::maximum,     F::identity,        R::input},
    {Op::l1,         "l1",         Map::absolute, A::sum,         F::identity,        R::wide_integer},
    {Op::l2,         "l2",         Map::square,   A::sum,         F::square_root,     R::real},
    {Op::sum_square, "sum_square", Map::square,   A::sum,         F::identity,        R::wide_integer},
    {Op::log_sum,    "log_sum",    Map::identity, A::sum,         F::logarithm,       R::real},
    {Op::logsumexp,  "logsumexp",  Map::identity, A::exp_sum,     F::logarithm,       R::real},
    {Op::all,        "all",        Map::identity, A::all,         F::identity,        R::boolean},
    {Op::any,        "any",        Map::identity, A::any,         F::identity,        R::boolean},
    {Op::argmin,     "argmin",     Map::identity, A::arg_minimum, F::identity,        R::index},
    {Op::argmax,     "argmax",     Map::identity, A::arg_maximum, F::identity,        R::index},

    {Op::var,              "var",              Map::identity,           A::moments,     F::variance,         R::real},
    {Op::std,              "std",              Map::identity,           A::moments,     F::deviation,        R::real},
    {Op::nansum,           "nansum",           Map::identity,           A::sum,         F::identity,         R::wide_integer, Form::skips_nan},
    {Op::nanmean,          "nanmean",          Map::identity,           A::sum,         F::divide_by_count,  R::real, Form::skips_nan},
    {Op::nanvar,           "nanvar",           Map::identity,           A::moments,     F::variance,         R::real, Form::skips_nan},
    {Op::nanstd,           "nanstd",           Map::identity,           A::moments,     F::deviation,        R::real, Form::skips_nan},
    {Op::nanmin,           "nanmin",           Map::identity,           A::minimum,     F::identity,         R::input, Form::skips_nan},
    {Op::nanmax,           "nanmax",           Map::identity,           A::maximum,     F::identity,         R::input, Form::skips_nan},
    {Op::nanargmin,        "nanargmin",        Map::identity,           A::arg_minimum, F::identity,         R::index, Form::skips_nan},
    {Op::nanargmax,        "nanargmax",        Map::identity,           A::arg_maximum, F::identity,         R::index, Form::skips_nan},
    {Op::count_nonzero,    "count_nonzero",    Map::nonzero,            A::sum,         F::identity,         R::count},
    {Op::mean_var,         "mean_var",         Map::identity,           A::moments,     F::variance,         R::real, Form::two_results},
    {Op::min_max,          "min_max",          Map::identity,           A::extremes,    F::identity,         R::input, Form::two_results},
    {Op::min_argmin,       "min_argmin",       Map::identity,           A::arg_minimum, F::identity,         R::index, Form::two_results},
    {Op::max_argmax,       "max_argmax",       Map::identity,           A::arg_maximum, F::identity,         R::index, Form::two_results},
    {Op::vecdot,           "vecdot",           Map::product,            A::sum,         F::identity,         R::wide_integer, Form::two_operands},
    {Op::squared_distance, "squared_distance", Map::squared_difference, A::sum,         F::identity,         R::wide_integer, Form::two_operands},
    {Op::average,          "average",          Map::product,            A::sum,         F::divide_by_weight, R::real, Form::two_operands},
    {Op::softmax,          "softmax",          Map::shifted_exp,        A::sum,         F::identity,         R::real, Form::normalizes},
    {Op::log_softmax,      "log_softmax",      Map::shifted_exp,        A::sum,         F::logarithm,        R::real, Form::normalizes},
    {Op::layer_norm,       "layer_norm",       Map::identity,           A::moments,     F::deviation,        R::real, Form::normalizes},
    {Op::rms_norm,         "rms_norm",         Map::square,             A::sum,         F::divide_by_count,  R::real, Form::normalizes},
    {Op::l2_normalize,     "l2_normalize",     Map::square,             A::sum,         F::square_root,      R::real, Form::normalizes},
});
// clang-format on

constexpr bool rows_follow_the_enum() {
  for (std::size_t i = 0; i < kOps.size(); ++i) {
    if (static_cast<std::size_t>(kOps[i].op) != i) return false;
  }
  return true;
}
static_assert(rows_follow_the_enum());

/// Each finisher has exact kernels for only one map.
bool may_give_integers(const OpRow& row) {
  if (row.accumulator == A::moments || row.form == Form::normalizes) return false;
  return row.finisher == F::identity ||
         row.map == (row.finisher == F::square_root ? Map::square : Map::identity);
}

}  // namespace

std::span<const OpRow> op_table() { return kOps; }

const OpRow& row_of(Op op) {
  const auto index = static_cast<std::size_t>(op);
  if (index >= kOps.size()) {
    fail(ErrorCode::invalid_argument, "{} is not the code of an op", static_cast<int>(op));
  }
  return kOps[index];
}

std::string_view name_of(Op op) { return row_of(op).name; }

Op parse_op(std::string_view name) {
  for (const OpRow& row : kOps) {
    if (row.name == name) return row.op;
  }
  std::string names;
  for (const OpRow& row : kOps) names.append(names.empty() ? "" : ", ").append(row.name);
  fail(ErrorCode::invalid_argument, "unknown op '{}'; the ops are {}", name, names);
}

DType result_dtype(Op op, DType input) {
  size_of(input);  // Refuses a value that is no dtype.
  switch (row_of(op).result) {
    case R::wide_integer:
      if (is_float(input)) return input;
      return is_unsigned_integer(input) ? DType::uint64 : DType::int64;
    case R::real:
      return is_float(input) ? input : DType::float64;
    case R::input:
      return input;
    case R::boolean:
      return DType::boolean;
    case R::index:
      if (row_of(op).form == Form::two_results) return input;
      break;
    case R::count:
      break;
  }
  return DType::int64;
}

DType common_dtype(DType a, DType b) {
  if (size_of(a) < size_of(b) || (size_of(a) == size_of(b) && a < b)) std::swap(a, b);
  if (a == b || b == DType::boolean) return a;
  const auto wider = [](DType narrowest, std::size_t bytes) {
    return static_cast<DType>(static_cast<int>(narrowest) + std::countr_zero(bytes));
  };
  if (is_float(a) || is_float(b)) {
    // An integer needs a float of twice its size; float16 and bfloat16 meet in float32.
    const auto needed = [](DType dtype) { return size_of(dtype) * (is_float(dtype) ? 1 : 2); };
    const std::size_t bytes = std::max(needed(a), needed(b));
    if (bytes > 4) return DType::float64;
    return bytes == 4 || is_float(b) ? DType::float32 : a;
  }
  if (is_signed_integer(a) || is_unsigned_integer(b)) return a;
  return a == DType::uint64 ? DType::float64 : wider(DType::int8, 2 * size_of(a));
}

DType result_dtype(Op op, DType first, DType second) {
  const DType common = common_dtype(first, second);
  return op == Op::average && !is_float(first) ? DType::float64 : result_dtype(op, common);
}

void check_result_dtype(const OpRow& row, DType input, DType result) {
  const DType usual = result_dtype(row.op, input);
  if (result == usual) return;
  const std::string_view asked = name_of(result);
  if (!lets_caller_choose_dtype(row)) {
    fail(ErrorCode::unsupported_dtype, "{} of {} gives {}, not {}", row.name, name_of(input),
         name_of(usual), asked);
  }
  const bool only_floats = is_float(input) || !may_give_integers(row);
  if (is_float(result) || (is_integer(result) && !only_floats)) return;
  fail(ErrorCode::unsupported_dtype, "{} of {} cannot give {}; ask for {} type", row.name,
       name_of(input), asked, only_floats ? "a float" : "an integer or a float");
}

}  // namespace tenfold
