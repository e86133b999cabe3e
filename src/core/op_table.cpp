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
using O = Option;
using T = OfTimes;

constexpr SetOf<SetKind> kOnlyAxes = {SetKind::whole};

constexpr OpRow definition_of(Op op);

constexpr OpRow row(std::string_view name, const Statistic& statistic) { return {statistic, name}; }

/// The same, for a statistic that has loops of its own over axes.
constexpr OpRow with_reader(std::string_view name, Statistic statistic) {
  statistic.has_reader = true;
  statistic.streams_by_reader = statistic.second == SecondOperand::none;
  return row(name, statistic);
}

/// For a statistic that has a meaning when its elements have weights that fade.
constexpr OpRow decaying(OpRow made) {
  made.domains.add(SetKind::decays);
  return made;
}

constexpr OpRow without_nan(std::string_view name, Op plain) {
  OpRow made = definition_of(plain);
  made.name = name;
  made.elements = Elements::not_nan;
  made.plain = plain;
  return made;
}

constexpr OpRow pair(std::string_view name, Op first, Op second) {
  OpRow made = {Statistic(definition_of(second)), name, Epilogue::none, {first, second}, 2};
  if (made.options.has(O::mean)) made.options = {O::correction, O::weight};
  if (definition_of(first).of_times == T::nothing) made.of_times = T::nothing;
  return made;
}

constexpr OpRow pair_without_nan(std::string_view name, Op plain, Op first, Op second) {
  OpRow made = without_nan(name, plain);
  made.parts = {first, second};
  return made;
}

constexpr OpRow extreme(std::string_view name, A accumulator) {
  return with_reader(name, {.accumulator = accumulator,
                            .result = R::input,
                            .needs = Needs::an_element,
                            .of_times = T::time,
                            .options = {O::initial},
                            .is_extreme = true});
}

constexpr OpRow index_of_extreme(std::string_view name, A accumulator) {
  return with_reader(name, {.accumulator = accumulator,
                            .result = R::index,
                            .needs = Needs::an_element,
                            .of_times = T::number,
                            .options = {O::last},
                            .order_matters = true});
}

constexpr OpRow spread(std::string_view name, F finisher, T of_times) {
  return with_reader(name, {.accumulator = A::moments,
                            .finisher = finisher,
                            .needs = Needs::more_than_the_correction,
                            .of_times = of_times,
                            .options = {O::correction, O::mean, O::weight}});
}

constexpr OpRow of_partners(std::string_view name, Map map) {
  return with_reader(name,
                     {.map = map, .result = R::wide_integer, .second = SecondOperand::partner});
}

constexpr OpRow of_two_series(std::string_view name, F finisher) {
  return row(name, {.accumulator = A::co_moments,
                    .finisher = finisher,
                    .second = SecondOperand::partner,
                    .needs = Needs::an_element,
                    .options = {O::weight}});
}

constexpr OpRow covariance(std::string_view name) {
  OpRow made = of_two_series(name, F::covariance);
  made.needs = Needs::more_than_the_correction;
  made.options = {O::correction, O::weight};
  made.usual_correction = 1;
  return made;
}

/// `bins` is the option that says which there are.
constexpr OpRow by_bins(std::string_view name, Option bins) {
  return row(
      name,
      {.map = Map::one, .result = R::count, .options = {bins, O::weight}, .domains = kOnlyAxes});
}

constexpr OpRow at_an_end(std::string_view name, A accumulator) {
  return row(name, {.accumulator = accumulator,
                    .result = R::input,
                    .needs = Needs::an_element,
                    .of_times = T::time,
                    .order_matters = true});
}

constexpr OpRow of_shape(std::string_view name, F finisher, SetOf<Option> options) {
  return row(name, {.accumulator = A::higher_moments,
                    .finisher = finisher,
                    .needs = Needs::an_element,
                    .options = options,
                    .has_reader = true});
}

constexpr OpRow normalization(std::string_view name, Statistic statistic, Epilogue epilogue) {
  statistic.domains = kOnlyAxes;
  OpRow made = with_reader(name, statistic);
  made.epilogue = epilogue;
  return made;
}

constexpr OpRow order_statistic(std::string_view name, Ranks ranks, SetOf<Option> options) {
  return row(name, {.accumulator = A::selection,
                    .ranks = ranks,
                    .needs = Needs::an_element,
                    .of_times = T::time,
                    .options = options,
                    .domains = {SetKind::whole, SetKind::groups, SetKind::segments,
                                SetKind::windows, SetKind::blocks}});
}

constexpr OpRow median_deviation(std::string_view name) {
  OpRow made = order_statistic(name, Ranks::middle_twice, {O::scale});
  made.of_times = T::nothing;
  made.domains = {SetKind::whole, SetKind::groups, SetKind::segments, SetKind::blocks};
  return made;
}

/// Its results have the types of a maximum and its index.
constexpr OpRow first_k(std::string_view name) {
  OpRow made = pair(name, Op::max, Op::argmax);
  made.accumulator = A::selection;
  made.ranks = Ranks::first_k;
  made.options = {O::k};
  made.domains = kOnlyAxes;
  return made;
}

/// The table is a switch, so that an op without a row does not compile.
constexpr OpRow definition_of(Op op) {
  // clang-format off
  switch (op) {
    case Op::sum:           return decaying(with_reader("sum",  {.result = R::wide_integer, .of_times = T::total, .options = {O::initial}}));
    case Op::mean:          return decaying(with_reader("mean", {.finisher = F::divide_by_count, .needs = Needs::an_element, .of_times = T::time}));
    case Op::prod:          return with_reader("prod",          {.accumulator = A::product, .result = R::wide_integer, .options = {O::initial}});
    case Op::l1:            return with_reader("l1",            {.map = Map::absolute, .result = R::wide_integer});
    case Op::l2:            return with_reader("l2",            {.map = Map::square, .finisher = F::square_root});
    case Op::linf:          return with_reader("linf",          {.map = Map::absolute, .accumulator = A::maximum});
    case Op::sum_square:    return with_reader("sum_square",    {.map = Map::square, .result = R::wide_integer});
    case Op::log_sum:       return with_reader("log_sum",       {.finisher = F::logarithm});
    case Op::logsumexp:     return with_reader("logsumexp",     {.accumulator = A::exp_sum, .finisher = F::logarithm});
    case Op::all:           return with_reader("all",           {.accumulator = A::all, .result = R::boolean, .of_times = T::number});
    case Op::any:           return with_reader("any",           {.accumulator = A::any, .result = R::boolean, .of_times = T::number});
    case Op::count_nonzero: return with_reader("count_nonzero", {.map = Map::nonzero, .result = R::count, .of_times = T::number});
    case Op::count:         return with_reader("count",         {.map = Map::one, .result = R::count, .elements = Elements::not_nan, .of_times = T::number});
    case Op::average:       return with_reader("average",       {.map = Map::product, .finisher = F::divide_by_weight, .second = SecondOperand::weights, .needs = Needs::an_element,
                                                                 .options = {O::returned}});

    case Op::min:              return extreme("min", A::minimum);
    case Op::max:              return extreme("max", A::maximum);
    case Op::argmin:           return index_of_extreme("argmin", A::arg_minimum);
    case Op::argmax:           return index_of_extreme("argmax", A::arg_maximum);
    case Op::first:            return at_an_end("first", A::first);
    case Op::last:             return at_an_end("last", A::last);
    case Op::var:              return decaying(spread("var", F::variance, T::nothing));
    case Op::std:              return decaying(spread("std", F::deviation, T::duration));
    case Op::skew:             return of_shape("skew", F::skewness, {O::unbiased});
    case Op::kurtosis:         return of_shape("kurtosis", F::kurtosis, {O::unbiased, O::pearson});
    case Op::vecdot:           return of_partners("vecdot", Map::product);
    case Op::squared_distance: return of_partners("squared_distance", Map::squared_difference);
    case Op::covariance:       return decaying(covariance("covariance"));
    case Op::correlation:      return decaying(of_two_series("correlation", F::correlation));
    case Op::slope:            return of_two_series("slope", F::slope);
    case Op::intercept:        return of_two_series("intercept", F::intercept);
    case Op::histogram:        return by_bins("histogram", O::edges);
    case Op::bincount:         return by_bins("bincount", O::bins);

    case Op::nansum:      return without_nan("nansum", Op::sum);
    case Op::nanmean:     return without_nan("nanmean", Op::mean);
    case Op::nanprod:     return without_nan("nanprod", Op::prod);
    case Op::nanvar:      return without_nan("nanvar", Op::var);
    case Op::nanstd:      return without_nan("nanstd", Op::std);
    case Op::nanmin:      return without_nan("nanmin", Op::min);
    case Op::nanmax:      return without_nan("nanmax", Op::max);
    case Op::nanargmin:   return without_nan("nanargmin", Op::argmin);
    case Op::nanargmax:   return without_nan("nanargmax", Op::argmax);
    case Op::nanaverage:  return without_nan("nanaverage", Op::average);
    case Op::nanfirst:    return without_nan("nanfirst", Op::first);
    case Op::nanlast:     return without_nan("nanlast", Op::last);
    case Op::nanskew:     return without_nan("nanskew", Op::skew);
    case Op::nankurtosis: return without_nan("nankurtosis", Op::kurtosis);

    case Op::nancovariance:  return without_nan("nancovariance", Op::covariance);
    case Op::nancorrelation: return without_nan("nancorrelation", Op::correlation);
    case Op::nanslope:       return without_nan("nanslope", Op::slope);
    case Op::nanintercept:   return without_nan("nanintercept", Op::intercept);
    case Op::nanlinear_fit:  return pair_without_nan("nanlinear_fit", Op::linear_fit, Op::nanslope, Op::nanintercept);

    case Op::linear_fit: return pair("linear_fit", Op::slope, Op::intercept);
    case Op::mean_var:   return pair("mean_var", Op::mean, Op::var);
    case Op::min_max:    return pair("min_max", Op::min, Op::max);
    case Op::min_argmin: return pair("min_argmin", Op::min, Op::argmin);
    case Op::max_argmax: return pair("max_argmax", Op::max, Op::argmax);

    case Op::median:        return order_statistic("median", Ranks::middle, {});
    case Op::quantile:      return order_statistic("quantile", Ranks::quantiles, {O::q});
    case Op::percentile:    return order_statistic("percentile", Ranks::percentiles, {O::q});
    case Op::nanmedian:     return without_nan("nanmedian", Op::median);
    case Op::nanquantile:   return without_nan("nanquantile", Op::quantile);
    case Op::nanpercentile: return without_nan("nanpercentile", Op::percentile);
    case Op::top_k:         return first_k("top_k");

    case Op::median_abs_deviation:    return median_deviation("median_abs_deviation");
    case Op::nanmedian_abs_deviation: return without_nan("nanmedian_abs_deviation", Op::median_abs_deviation);

    case Op::softmax:      return normalization("softmax",      {.accumulator = A::exp_sum}, Epilogue::softmax);
    case Op::log_softmax:  return normalization("log_softmax",  {.accumulator = A::exp_sum, .finisher = F::logarithm}, Epilogue::log_softmax);
    case Op::layer_norm:   return normalization("layer_norm",   {.accumulator = A::moments, .finisher = F::deviation, .options = {O::affine}}, Epilogue::layer_norm);
    case Op::rms_norm:     return normalization("rms_norm",     {.map = Map::square, .finisher = F::divide_by_count, .options = {O::affine}}, Epilogue::rms_norm);
    case Op::l2_normalize: return normalization("l2_normalize", {.map = Map::square, .finisher = F::square_root, .options = {O::affine}}, Epilogue::l2_normalize);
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
    if (rows[i].plain == kItself) rows[i].plain = rows[i].op;
  }
  return rows;
}();

/// The row of `kOp` with a change, which has no reader.
template <auto kChange, Op kOp>
constexpr OpRow kChanged = [] {
  // NOLINTNEXTLINE(modernize-avoid-c-style-cast): the cast is the compiler's, of the argument.
  OpRow made = kOps[static_cast<std::size_t>(kOp)];
  made.has_reader = made.streams_by_reader = false;
  kChange(made);
  return made;
}();

template <auto kChange, Op... kAmong>
const OpRow& changed(Op op) {
  for (const OpRow* row : {&kChanged<kChange, kAmong>...}) {
    if (row->op == op) return *row;
  }
  fail(ErrorCode::internal, "{} has no such form", name_of(op));
}

constexpr void measure_from_centre(OpRow& row) {
  row.map = Map::squared_difference;
  row.accumulator = A::sum;
  row.second = SecondOperand::centre;
}

constexpr void weigh(OpRow& row) { row.accumulator = A::co_moments; }

constexpr void give_weight(OpRow& row) {
  row.finisher = F::weight;
  row.needs = Needs::nothing;
}

constexpr void tell_if_weighted(OpRow& row) {
  give_weight(row);
  row.finisher = F::has_weight;
  row.result = R::boolean;
}

constexpr void tell_if_any_counts(OpRow& row) {
  static_cast<Statistic&>(row) = {
      .map = Map::one, .accumulator = A::any, .result = R::boolean, .elements = row.elements};
}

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

const OpRow& about_given_mean(const OpRow& variance) {
  return changed<measure_from_centre, Op::var, Op::std, Op::nanvar, Op::nanstd>(variance.op);
}

const OpRow& with_weights(const OpRow& row) {
  if (row.accumulator == A::co_moments) return row_of(row.op);
  return changed<weigh, Op::var, Op::std, Op::nanvar, Op::nanstd, Op::mean, Op::mean_var>(row.op);
}

const OpRow& total_weight_of(const OpRow& weighted_mean) {
  return changed<give_weight, Op::average, Op::nanaverage>(weighted_mean.op);
}

const OpRow& presence_for(const OpRow& row, bool has_weights) {
  const bool skips = row.elements == Elements::not_nan;
  // A pair counts only if both members do, and weights count against the correction.
  if (row.accumulator == A::co_moments && (has_weights || skips)) {
    return changed<tell_if_weighted, Op::covariance, Op::nancovariance>(skips ? Op::nancovariance
                                                                              : Op::covariance);
  }
  if (has_weights)
    return changed<tell_if_weighted, Op::average, Op::nanaverage>(skips ? Op::nanaverage
                                                                        : Op::average);
  return changed<tell_if_any_counts, Op::any, Op::count>(skips ? Op::count : Op::any);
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

std::vector<std::string_view> ops_over(SetKind kind) {
  std::vector<std::string_view> names;
  for (const OpRow& row : kOps) {
    if (row.domains.has(kind)) names.push_back(row.name);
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

bool is_read_by(std::span<const Op> ops, Option option) {
  return std::ranges::any_of(ops, [&](Op op) {
    const OpRow& row = row_of(op);
    const bool must_be_alone =
        option == O::mean || option == O::weight || (option == O::initial && !row.is_extreme);
    return row.options.has(option) && (ops.size() == 1 || !must_be_alone);
  });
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
  return is_weighted(row_of(op)) && !is_float(first) ? DType::float64 : result_dtype(op, common);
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
