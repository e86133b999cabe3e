#include "core/op_table.hpp"

#include <array>
#include <string>

#include "core/dtype_traits.hpp"
#include "core/fail.hpp"

namespace tenfold {
namespace {

using A = Accumulator;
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
});
// clang-format on

constexpr bool rows_follow_the_enum() {
  for (std::size_t i = 0; i < kOps.size(); ++i) {
    if (static_cast<std::size_t>(kOps[i].op) != i) return false;
  }
  return true;
}
static_assert(rows_follow_the_enum());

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
      break;
  }
  return DType::int64;
}

void check_result_dtype(const OpRow& row, DType input, DType result) {
  const DType usual = result_dtype(row.op, input);
  if (result == usual) return;
  const std::string_view asked = name_of(result);
  if (!lets_caller_choose_dtype(row)) {
    fail(ErrorCode::unsupported_dtype, "{} of {} gives {}, not {}", row.name, name_of(input),
         name_of(usual), asked);
  }
  if (is_float(result) || (is_integer(result) && !is_float(input))) return;
  fail(ErrorCode::unsupported_dtype, "{} of {} cannot give {}; ask for {} type", row.name,
       name_of(input), asked, is_float(input) ? "a float" : "an integer or a float");
}

}  // namespace tenfold
