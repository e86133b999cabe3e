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

constexpr OpRow definition_of(Op op);

constexpr OpRow row(std::string_view name, Map map, A accumulator, F finisher, R result) {
  return {{map, accumulator, finisher, result}, name};
}

constexpr OpRow without_nan(std::string_view name, Op plain) {
  OpRow made = definition_of(plain);
  made.name = name;
  made.elements = Elements::not_nan;
  return made;
}

constexpr OpRow pair(std::string_view name, Op first, Op second) {
  return {Statistic(definition_of(second)), name, Epilogue::none, {first, second}, 2};
}

constexpr OpRow normalization(std::string_view name, Map map, A accumulator, F finisher,
                              Epilogue epilogue) {
  return {{map, accumulator, finisher, R::real}, name, epilogue};
}

constexpr OpRow order_statistic(std::string_view name, Ranks ranks) {
  return {{Map::identity, A::selection, F::identity, R::real, Elements::all, ranks}, name};
}

/// Its results have the types of a maximum and its index.
constexpr OpRow first_k(std::string_view name) {
  OpRow made = pair(name, Op::max, Op::argmax);
  made.accumulator = A::selection;
  made.ranks = Ranks::first_k;
  return made;
}

/// The table is a switch, so that an op without a row does not compile.
constexpr OpRow definition_of(Op op) {
  // clang-format off
  switch (op) {
    case Op::sum:              return row("sum",              Map::identity,           A::sum,         F::identity,         R::wide_integer);
    case Op::mean:             return row("mean",             Map::identity,           A::sum,         F::divide_by_count,  R::real);
    case Op::prod:             return row("prod",             Map::identity,           A::product,     F::identity,         R::wide_integer);
    case Op::min:              return row("min",              Map::identity,           A::minimum,     F::identity,         R::input);
    case Op::max:              return row("max",              Map::identity,           A::maximum,     F::identity,         R::input);
    case Op::l1:               return row("l1",               Map::absolute,           A::sum,         F::identity,         R::wide_integer);
    case Op::l2:               return row("l2",               Map::square,             A::sum,         F::square_root,      R::real);
    case Op::linf:             return row("linf",             Map::absolute,           A::maximum,     F::identity,         R::real);
    case Op::sum_square:       return row("sum_square",       Map::square,             A::sum,         F::identity,         R::wide_integer);
    case Op::log_sum:          return row("log_sum",          Map::identity,           A::sum,         F::logarithm,        R::real);
    case Op::logsumexp:        return row("logsumexp",        Map::identity,           A::exp_sum,     F::logarithm,        R::real);
    case Op::all:              return row("all",              Map::identity,           A::all,         F::identity,         R::boolean);
    case Op::any:              return row("any",              Map::identity,           A::any,         F::identity,         R::boolean);
    case Op::argmin:           return row("argmin",           Map::identity,           A::arg_minimum, F::identity,         R::index);
    case Op::argmax:           return row("argmax",           Map::identity,           A::arg_maximum, F::identity,         R::index);
    case Op::var:              return row("var",              Map::identity,           A::moments,     F::variance,         R::real);
    case Op::std:              return row("std",              Map::identity,           A::moments,     F::deviation,        R::real);
    case Op::count_nonzero:    return row("count_nonzero",    Map::nonzero,            A::sum,         F::identity,         R::count);
    case Op::vecdot:           return row("vecdot",           Map::product,            A::sum,         F::identity,         R::wide_integer);
    case Op::squared_distance: return row("squared_distance", Map::squared_difference, A::sum,         F::identity,         R::wide_integer);
    case Op::average:          return row("average",          Map::product,            A::sum,         F::divide_by_weight, R::real);

    case Op::count:      return {{Map::one, A::sum, F::identity, R::count, Elements::not_nan}, "count"};
    case Op::nansum:     return without_nan("nansum", Op::sum);
    case Op::nanmean:    return without_nan("nanmean", Op::mean);
    case Op::nanprod:    return without_nan("nanprod", Op::prod);
    case Op::nanvar:     return without_nan("nanvar", Op::var);
    case Op::nanstd:     return without_nan("nanstd", Op::std);
    case Op::nanmin:     return without_nan("nanmin", Op::min);
    case Op::nanmax:     return without_nan("nanmax", Op::max);
    case Op::nanargmin:  return without_nan("nanargmin", Op::argmin);
    case Op::nanargmax:  return without_nan("nanargmax", Op::argmax);
    case Op::nanaverage: return without_nan("nanaverage", Op::average);

    case Op::mean_var:   return pair("mean_var", Op::mean, Op::var);
    case Op::min_max:    return pair("min_max", Op::min, Op::max);
    case Op::min_argmin: return pair("min_argmin", Op::min, Op::argmin);
    case Op::max_argmax: return pair("max_argmax", Op::max, Op::argmax);

    case Op::median:        return order_statistic("median", Ranks::middle);
    case Op::quantile:      return order_statistic("quantile", Ranks::quantiles);
    case Op::percentile:    return order_statistic("percentile", Ranks::percentiles);
    case Op::nanmedian:     return without_nan("nanmedian", Op::median);
    case Op::nanquantile:   return without_nan("nanquantile", Op::quantile);
    case Op::nanpercentile: return without_nan("nanpercentile", Op::percentile);
    case Op::top_k:         return first_k("top_k");

    case Op::softmax:      return normalization("softmax",      Map::identity,    A::exp_sum, F::identity,        Epilogue::softmax);
    case Op::log_softmax:  return normalization("log_softmax",  Map::identity,    A::exp_sum, F::logarithm,       Epilogue::log_softmax);
    case Op::layer_norm:   return normalization("layer_norm",   Map::identity,    A::moments, F::deviation,       Epilogue::layer_norm);
    case Op::rms_norm:     return normalization("rms_norm",     Map::square,      A::sum,     F::divide_by_count, Epilogue::rms_norm);
    case Op::l2_normalize: return normalization("l2_normalize", Map::square,      A::sum,     F::square_root,     Epilogue::l2_normalize);
  }
  // clang-format on
  return {};
}

constexpr std::size_t count_ops() {
  std::size_t count = 0;
  while (!definition_of(static_cast<Op>(count)).name.empty()) ++count;
  return count;
}

constexpr auto kOps = [] {
  std::array<OpRow, count_ops()> rows = {};
  for (std::size_t i = 0; i < rows.size(); ++i) {
    rows[i] = definition_of(static_cast<Op>(i));
    rows[i].op = static_cast<Op>(i);
    if (rows[i].results == 1) rows[i].parts[0] = rows[i].op;
  }
  return rows;
}();

/// Only sums, products and logsumexp have integer kernels, and each finisher has them for one map.
bool may_give_integers(const OpRow& row) {
  const bool has_kernels =
      row.accumulator == A::sum || row.accumulator == A::product || row.accumulator == A::exp_sum;
  if (!has_kernels || row.epilogue != Epilogue::none) return false;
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

Parameter parameter_of(const Statistic& statistic) {
  if (statistic.ranks == Ranks::first_k) return Parameter::k;
  if (selects(statistic)) return statistic.ranks == Ranks::middle ? Parameter::none : Parameter::q;
  if (statistic.result == R::index) return Parameter::last;
  if (statistic.result == R::input) return Parameter::initial;
  return statistic.accumulator == A::moments ? Parameter::correction : Parameter::none;
}

bool skips_nan(const Statistic& statistic, DType input) {
  return statistic.elements == Elements::not_nan && is_float(input);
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

std::vector<std::string_view> ops_of_one_array() {
  std::vector<std::string_view> names;
  for (const OpRow& row : kOps) {
    if (reduces_one_operand(row)) names.push_back(row.name);
  }
  return names;
}

void refuse_to_fold(const OpRow& row) {
  fail(ErrorCode::invalid_argument,
       "{} is an order statistic, which cannot be accumulated or share a reading with other ops",
       row.name);
}

Op parse_op_of_one_array(std::string_view name) {
  const auto* const row = std::ranges::find(kOps, name, &OpRow::name);
  if (row != kOps.end() && reduces_one_operand(*row)) return row->op;
  if (row != kOps.end() && selects(*row)) refuse_to_fold(*row);
  fail(ErrorCode::invalid_argument, "{}; the ops are {}",
       row != kOps.end() ? formatted("{} is no reduction of one array", name)
                         : formatted("unknown op '{}'", name),
       joined(ops_of_one_array()));
}

bool takes_dtype_in(std::span<const Op> ops, const OpRow& row) {
  return lets_caller_choose_dtype(row) ||
         std::ranges::none_of(ops, [](Op op) { return lets_caller_choose_dtype(row_of(op)); });
}

DType result_dtype(Op op, DType input) {
  size_of(input);  // Refuses a value that is no dtype.
  input = read_as(input);
  switch (row_of(row_of(op).parts[0]).result) {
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
    case R::count:
      break;
  }
  return DType::int64;
}

DType common_dtype(DType a, DType b) {
  a = read_as(a);
  b = read_as(b);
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
  const bool is_weighted = row_of(op).finisher == F::divide_by_weight;
  return is_weighted && !is_float(first) ? DType::float64 : result_dtype(op, common);
}

void check_result_dtype(const OpRow& row, DType input, DType result) {
  const DType usual = result_dtype(row.op, input);
  if (result == usual) return;
  if (is_float8(result)) refuse_float8(result);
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
