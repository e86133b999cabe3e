#include "core/results.hpp"

#include <algorithm>

#include "core/bins.hpp"
#include "core/fail.hpp"
#include "core/selection.hpp"
#include "tenfold/reduce.hpp"

namespace tenfold {

Dims common_shape(List<View> operands) {
  if (operands.empty() || operands.size() > 2)
    fail(ErrorCode::invalid_argument, "a call has one or two operands, not {}", operands.size());
  return operands.size() == 1 ? operands[0].shape
                              : broadcast_shape(operands[0].shape, operands[1].shape);
}

void describe_shape(const OpRow& row, const Dims& input, const Axes& axes, const Options& options,
                    const Series* series, const ResultChoices& choices, ResultInfo& info) {
  const auto add = [&info](std::int64_t extent, std::int64_t input_axis) {
    info.shape.push_back(extent);
    info.input_axes.push_back(input_axis);
  };
  const bool is_top_k = row.options.has(Option::k);
  if (is_top_k) check_top_k(input, axes, options.k);
  if (selects(row) && !is_top_k) {
    const std::int64_t count = row.options.has(Option::q) ? std::ssize(options.q) : 1;
    if (count != 1 || choices.keeps_axis_of_q) add(count, -1);
  }
  const std::uint32_t reduced = axes.mask(input.size());
  for (std::size_t axis = 0; axis < input.size(); ++axis) {
    const auto own = static_cast<std::int64_t>(axis);
    if ((reduced >> axis & 1U) == 0 || row.epilogue != Epilogue::none) {
      add(input[axis], own);
    } else if (series != nullptr && series->keeps_axes()) {
      add(series->extents[axis], own);
    } else if (series != nullptr && !has_bins(row)) {
      if (axis == series->axis) add(series->sets, own);
    } else if (is_top_k || choices.keepdims) {
      add(is_top_k ? options.k : 1, own);
    }
  }
  if (has_bins(row)) add(count_bins(row, options.edges, options.bins), -1);
}

void check_ticks(const OpRow& row, Ticks ticks, DType input) {
  if (ticks == Ticks::none) return;
  if (ticks != Ticks::dates && ticks != Ticks::durations)
    fail(ErrorCode::invalid_argument, "{} is not the code of a kind of ticks",
         static_cast<int>(ticks));
  if (input != DType::int64)
    fail(ErrorCode::unsupported_dtype, "dates and durations are int64, not {}", name_of(input));
  if (row.of_times == OfTimes::nothing ||
      (row.of_times == OfTimes::total && ticks == Ticks::dates)) {
    fail(ErrorCode::unsupported_dtype, "{} has no meaning for {}", row.name,
         ticks == Ticks::dates ? "dates" : "durations");
  }
}

DType usual_dtype(const OpRow& part, List<View> operands, const Options& options) {
  const DType input = operands[0].dtype;
  if (gives_ticks(part, options.ticks)) return DType::int64;
  if (selects(part)) return selected_dtype(part.op, input, options.method);
  if (has_bins(part)) return dtype_of_bins(part, options.weight);
  const DType usual = operands.size() == 2 ? result_dtype(part.op, input, operands[1].dtype)
                                           : result_dtype(part.op, input);
  if (!is_float(usual) && std::holds_alternative<Decay>(options.domain)) return DType::float64;
  const bool is_weighed = options.weight && has_fold(part) && is_float(usual);
  return is_weighed ? common_dtype(usual, options.weight->dtype) : usual;
}

void check_asked_dtype(const OpRow& part, DType element, const Options& options, DType asked) {
  if (has_bins(part) && options.weight)
    return check_result_dtype(row_of(Op::sum), options.weight->dtype, asked);
  check_result_dtype(part, element, asked);
}

ResultInfo describe_results(List<Op> ops, List<View> operands, const Axes& axes,
                            const Options& options, const ResultChoices& choices) {
  if (ops.empty()) fail(ErrorCode::invalid_argument, "the call names no op");
  const Dims shape = common_shape(operands);
  std::optional<Series> series;
  if (has_domain(options)) series.emplace(shape, axes, options);
  ResultInfo info;
  const DType element =
      operands.size() == 2 ? common_dtype(operands[0].dtype, operands[1].dtype) : operands[0].dtype;
  for (const Op op : ops) {
    const OpRow& row = row_of(op);
    if (series) series->check_op(row);
    check_ticks(row, options.ticks, element);
    if (info.dtypes.size() + row.results > max_outputs)
      fail(ErrorCode::limit_exceeded, "a call may have at most {} results", max_outputs);
    for (const Op each : std::span(row.parts).first(row.results)) {
      const OpRow& part = row_of(each);
      const DType usual = usual_dtype(part, operands, options);
      const bool is_asked =
          choices.dtype && takes_dtype_in(ops, row) && !(row.results == 2 && gives_index(part));
      const DType dtype = is_asked ? *choices.dtype
                          : series ? series->dtype_for(usual, gives_ticks(part, options.ticks))
                                   : usual;
      if (is_asked && dtype != usual && !series) check_asked_dtype(part, element, options, dtype);
      info.dtypes.push_back(dtype);
    }
  }
  if (options.returned) info.dtypes.push_back(DType{info.dtypes[0]});
  if (options.marks_missing) info.dtypes.push_back(DType::boolean);
  describe_shape(row_of(ops[0]), shape, axes, options, series ? &*series : nullptr, choices, info);
  return info;
}

}  // namespace tenfold
