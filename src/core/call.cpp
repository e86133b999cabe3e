#include "core/call.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "core/dtype_traits.hpp"
#include "core/fail.hpp"

namespace tenfold {
namespace {

static_assert(max_outputs <= max_rank, "lists of outputs are held as PerAxis");

std::string_view name_of_call(List<Op> ops) {
  if (ops.empty()) fail(ErrorCode::invalid_argument, "the call names no op");
  return ops.size() == 1 ? row_of(ops[0]).name : "summarize";
}

Dims common_shape(List<View> operands) {
  if (operands.empty() || operands.size() > 2)
    fail(ErrorCode::invalid_argument, "a call has one or two operands, not {}", operands.size());
  return operands.size() == 1 ? operands[0].shape
                              : broadcast_shape(operands[0].shape, operands[1].shape);
}

/// The operand to follow is one that is not broadcast; or, if both are, the one that varies along
/// the result's last axis.
bool second_leads_better(const OpRow& row, List<View> operands, const Domain& domain) {
  if (operands.size() < 2 || operands_of(row) < 2 || row.finisher == Finisher::divide_by_weight)
    return false;
  const Dims first = broadcast_strides(operands[0], domain.shape, "input", operands[0].device);
  const Dims second = broadcast_strides(operands[1], domain.shape, "operand", operands[0].device);
  for (const bool reduced : {true, false}) {
    for (std::size_t axis = domain.shape.size(); axis-- > 0;) {
      if (domain.shape[axis] == 1 || domain.reduces(axis) != reduced) continue;
      if ((first[axis] == 0) != (second[axis] == 0)) return first[axis] == 0;
    }
  }
  return false;
}

template <class Pointer>
bool is_swapped(const BasicView<Pointer>& view) {
  return view.byte_swapped && size_of(view.dtype) > 1;
}

}  // namespace

Operand::Operand(const View& view, const Dims& shape, const char* role, Device device)
    : Storage{view.dtype, is_swapped(view), {}},
      strides(view.shape == shape ? checked_strides(view, role, device)
                                  : broadcast_strides(view, shape, role, device)) {
  span = span_of(shape, strides, dtype);
}

Domain::Domain(const Dims& shape, const Axes& axes)
    : shape(shape), reduced_axes(axes.mask(shape.size())) {
  element_count(shape);  // Refuses a shape whose products would overflow.
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    (reduces(axis) ? set_size : set_count) *= shape[axis];
}

void check_options(List<Op> ops, const Options& options) {
  if (!has_domain(options) && (options.fill_value || options.carry != nullptr)) {
    fail(ErrorCode::invalid_argument,
         "'fill_value' and 'carry' are for groups, segments, windows and prefixes");
  }
  const auto require = [&](bool given, Parameter parameter, const char* text) {
    const auto reads_it = [&](Op op) {
      return row_of(op).epilogue == Epilogue::none && parameter_of(row_of(op)) == parameter;
    };
    if (given && std::ranges::none_of(ops, reads_it)) {
      fail(ErrorCode::invalid_argument, "{}, not {}", text,
           ops.size() == 1 ? name_of(ops[0]) : "any of these");
    }
  };
  require(options.last, Parameter::last, "'last' is for the ops that give an index");
  require(options.initial.has_value(), Parameter::initial,
          "'initial' is for the minima and maxima");
  require(options.correction != 0, Parameter::correction,
          "'correction' is for the variances and standard deviations");
  require(!options.q.empty() || options.method != QuantileMethod::linear, Parameter::q,
          "'q' and 'method' are for the quantiles and percentiles");
  require(options.k != 0 || options.smallest || !options.sorted || options.nan_is_greatest,
          Parameter::k, "'k', 'smallest', 'sorted' and 'nan_is_greatest' are for top_k");
  if (!std::isfinite(options.correction))
    fail(ErrorCode::invalid_argument, "the correction must be finite");
  if (options.mask && options.mask->dtype != DType::boolean) {
    fail(ErrorCode::unsupported_dtype, "a mask must be bool, not {}", name_of(options.mask->dtype));
  }
}

Inputs inputs_of(List<View> operands, const Options& options) {
  const auto data_of = [](const std::optional<View>& view) { return view ? view->data : nullptr; };
  const View* labels = labels_of(options);
  return {operands[0].data,      operands.size() > 1 ? operands[1].data : nullptr,
          data_of(options.mask), data_of(options.weight),
          data_of(options.bias), labels != nullptr ? labels->data : nullptr,
          options.carry};
}

Call::Call(List<Op> ops, List<View> operands, const Axes& axes, List<MutableView> outputs,
           const Options& options, Yield yield)
    : name(name_of_call(ops)),
      device(!operands.empty() && operands[0].device.type == DeviceType::cuda ? operands[0].device
                                                                              : Device()),
      domain(common_shape(operands), axes),
      operands_exchanged(second_leads_better(row_of(ops[0]), operands, domain)),
      input(operands[operands_exchanged ? 1 : 0], domain.shape, "input", device),
      last(options.last),
      correction(options.correction),
      wraps(options.wrap),
      yield(yield) {
  if (has_domain(options)) add_series(ops, axes, options);
  add_statistics(ops, operands.size());
  check_options(ops, options);
  if (operands.size() == 2)
    other.emplace(operands[operands_exchanged ? 0 : 1], domain.shape, "second operand", device);
  if (options.mask) mask.emplace(*options.mask, domain.shape, "mask", device);
  if (options.initial) initial = to_element(*options.initial, input.element());
  const OpRow& row = row_of(ops[0]);
  selects(row) ? add_selection(row, options) : add_epilogue(options);
  if (yield == Yield::results) check_dtypes(ops, outputs);
  add_outputs(outputs, axes);
}

void Call::add_statistics(List<Op> ops, std::size_t operands) {
  for (const Op op : ops) {
    const OpRow& row = row_of(op);
    if (ops.size() > 1 && selects(row)) refuse_to_fold(row);
    if (ops.size() > 1 && !reduces_one_operand(row)) {
      fail(ErrorCode::invalid_argument,
           "only reductions of one operand can be computed together, which {} is not", row.name);
    }
    if (yield == Yield::results && operands != operands_of(row)) {
      fail(ErrorCode::invalid_argument, "{} {} second operand", row.name,
           operands == 1 ? "needs a" : "has no");
    }
    if (statistics.size() + row.results > max_outputs)
      fail(ErrorCode::limit_exceeded, "a call may have at most {} results", max_outputs);
    for (std::size_t i = 0; i < row.results; ++i) statistics.push_back(&row_of(row.parts[i]));
  }
}

void Call::add_series(List<Op> ops, const Axes& axes, const Options& options) {
  const Series& sets = series.emplace(domain.shape, axes, options);
  for (const Op op : ops) sets.check_op(row_of(op));
  if (sets.kind == SetKind::windows && options.weight)
    fail(ErrorCode::invalid_argument, "windows take no weights");
  const View* given = labels_of(options);
  if (given == nullptr) return;
  Operand& own = labels.emplace(*given, given->shape,
                                sets.kind == SetKind::groups ? "labels" : "offsets", device);
  if (sets.kind != SetKind::groups) return;
  Dims spread;
  for (std::size_t axis = 0, next = 0; axis < domain.shape.size(); ++axis)
    spread.push_back(domain.reduces(axis) ? own.strides[next++] : 0);
  own.strides = spread;
}

void Call::add_epilogue(const Options& options) {
  const OpRow& row = *statistics[0];
  if (yield == Yield::results) epilogue = row.epilogue;
  if (row.epilogue == Epilogue::none || row.accumulator == AccumulatorKind::exp_sum) {
    if (options.weight || options.bias || options.eps)
      fail(ErrorCode::invalid_argument, "{} takes no weight, bias or eps", name);
    return;
  }
  epsilon = options.eps.value_or(row.epilogue == Epilogue::l2_normalize ? 1e-12 : 1e-5);
  if (!(epsilon >= 0) || std::isinf(epsilon))
    fail(ErrorCode::invalid_argument, "eps is {}, but must be finite and not negative", epsilon);
  if (options.weight) weight.emplace(*options.weight, domain.shape, "weight", device);
  if (options.bias) bias.emplace(*options.bias, domain.shape, "bias", device);
}

void Call::add_selection(const OpRow& row, const Options& options) {
  if (options.bias || options.eps)
    fail(ErrorCode::invalid_argument, "{} takes no bias or eps", name);
  selection.emplace(row, options);
  if (options.weight) weight.emplace(*options.weight, domain.shape, "weights", device);
}

void Call::check_dtypes(List<Op> ops, List<MutableView> views) const {
  if (views.size() != statistics.size()) {
    fail(ErrorCode::invalid_argument, "{} has {} result{}, not {}", name, statistics.size(),
         statistics.size() == 1 ? "" : "s", views.size());
  }
  const DType element = other ? common_dtype(input.dtype, other->dtype) : input.dtype;
  const MutableView* view = views.data();
  for (const Op op : ops) {
    const OpRow& row = row_of(op);
    if (series) {
      for (const Op part : std::span(row.parts).first(row.results)) {
        const DType usual = selection ? selected_dtype(part, element, selection->method)
                                      : result_dtype(part, element);
        series->check_dtype(row_of(part), element, usual, (view++)->dtype);
      }
      continue;
    }
    if (!selection || view->dtype != selected_dtype(op, element, selection->method))
      check_result_dtype(row, element, view->dtype);
    if (mask && row.finisher == Finisher::divide_by_count && !is_float(view->dtype)) {
      fail(ErrorCode::unsupported_dtype, "a masked {} cannot give {}; ask for a float type",
           row.name, name_of(view->dtype));
    }
    if (row.results == 2 && view[1].dtype != second_dtype(row, view->dtype)) {
      fail(ErrorCode::unsupported_dtype, "the second result of {} is {}, not {}", row.name,
           name_of(second_dtype(row, view->dtype)), name_of(view[1].dtype));
    }
    view += row.results;
  }
}

/// Spreads the strides of a result for each set, or for each element, over the domain's axes.
Dims Call::strides_by_axis(const Dims& shape, const Dims& strides, const Axes& axes) const {
  const bool keepdims = shape.size() == domain.shape.size();
  const bool whole = epilogue != Epilogue::none;
  const Dims expected = whole ? domain.shape : result_shape(domain.shape, axes, keepdims);
  if (shape != expected) {
    fail(ErrorCode::shape_mismatch, "the output has shape {}, but {} of {} gives {}",
         to_string(shape), name, to_string(domain.shape), to_string(expected));
  }
  Dims spread;
  for (std::size_t axis = 0, own = 0; axis < domain.shape.size(); ++axis) {
    spread.push_back(domain.reduces(axis) && !whole ? 0 : strides[own]);
    if (keepdims || !domain.reduces(axis)) ++own;
  }
  return spread;
}

/// The same for an output that also has an axis along each set's results, whose stride it notes.
Dims Call::strides_of_selected(Selection& asked, const MutableView& output,
                               const Axes& axes) const {
  Dims strides = checked_strides(output, "output", device);
  const Dims& shape = output.shape;
  if (asked.gives_indices) {
    const Dims expected = shape_of_top_k(domain.shape, axes, asked.results);
    if (shape != expected) {
      fail(ErrorCode::shape_mismatch, "the output has shape {}, but top_k of {} gives {}",
           to_string(shape), to_string(domain.shape), to_string(expected));
    }
    asked.result_stride =
        std::exchange(strides[static_cast<std::size_t>(std::countr_zero(domain.reduced_axes))], 0);
    return strides;
  }
  if (asked.results == 1 &&
      shape == result_shape(domain.shape, axes, shape.size() == domain.shape.size()))
    return strides_by_axis(shape, strides, axes);
  if (shape.empty() || shape[0] != asked.results) {
    fail(ErrorCode::shape_mismatch,
         "the output has shape {}, but {} with {} values of q needs a first axis of that length "
         "before {}",
         to_string(shape), name, asked.results, to_string(result_shape(domain.shape, axes)));
  }
  asked.result_stride = strides[0];
  return strides_by_axis(std::span(shape).subspan(1), std::span(strides).subspan(1), axes);
}

/// The same for an output with an axis along each series' sets, after any axis for quantiles.
Dims Call::strides_of_sets(Series& sets, const MutableView& output) {
  const Dims strides = checked_strides(output, "output", device);
  const bool has_axis_of_q =
      selection && (selection->results != 1 || output.shape.size() > sets.shape.size());
  Dims expected = has_axis_of_q ? Dims{selection->results} : Dims();
  for (const std::int64_t extent : sets.shape) expected.push_back(extent);
  if (output.shape != expected) {
    fail(ErrorCode::shape_mismatch, "the output has shape {}, but {} over {} of {} gives {}",
         to_string(output.shape), name, name_of(sets.kind), to_string(domain.shape),
         to_string(expected));
  }
  const std::int64_t* own = strides.data();
  if (has_axis_of_q) selection->result_stride = *own++;
  Dims spread;
  for (std::size_t axis = 0; axis < domain.shape.size(); ++axis) {
    if (axis == sets.axis) sets.set_stride = *own++;
    spread.push_back(domain.reduces(axis) ? 0 : *own++);
  }
  return spread;
}

void Call::add_outputs(List<MutableView> views, const Axes& axes) {
  const MutableView& first = views[0];
  const Dims strides = checked_strides(first, "output", device);
  output_strides = series      ? strides_of_sets(*series, first)
                   : selection ? strides_of_selected(*selection, first, axes)
                               : strides_by_axis(first.shape, strides, axes);
  outputs.push_back({first.dtype, is_swapped(first), span_of(first.shape, strides, first.dtype)});
  const std::int64_t count = element_count(first.shape);
  if (count > 1) check_writable(first.shape, strides, first.dtype);

  for (const MutableView& view : views.subspan(1)) {
    const Dims own = checked_strides(view, "output", device);
    bool alike = view.shape == first.shape;
    for (std::size_t axis = 0; alike && count > 0 && axis < own.size(); ++axis) {
      alike = first.shape[axis] == 1 || Int128{own[axis]} * size_of(first.dtype) ==
                                            Int128{strides[axis]} * size_of(view.dtype);
    }
    if (!alike) {
      fail(ErrorCode::shape_mismatch,
           "the outputs of {} must have the same shape, and the same strides in elements", name);
    }
    outputs.push_back({view.dtype, is_swapped(view), span_of(view.shape, own, view.dtype)});
  }
}

bool Call::gives_an_index() const {
  return std::ranges::count(statistics, ResultRule::index, &OpRow::result) > 0;
}

bool Call::has_integers_as_floats(std::size_t output) const {
  if (wraps || !series || !series->fills_with_nan() || outputs[output].dtype != DType::float64)
    return false;
  const Op op = statistics[output]->op;
  return is_integer(selection ? selected_dtype(op, input.dtype, selection->method)
                              : result_dtype(op, input.dtype));
}

DType Call::working_dtype() const {
  const auto fits = [](const std::optional<Operand>& operand) {
    return !operand || common_dtype(operand->dtype, DType::float32) == DType::float32;
  };
  return fits_float32(input.dtype) && fits(weight) && fits(bias) ? DType::float32 : DType::float64;
}

std::int64_t Call::offset_in_output(std::size_t output, std::int64_t bytes) const {
  if (output == 0) return bytes;
  return bytes * static_cast<std::int64_t>(size_of(outputs[output].dtype)) /
         static_cast<std::int64_t>(size_of(outputs[0].dtype));
}

void Call::check(const Addresses& addresses) const {
  if (addresses.outputs.size() != outputs.size()) {
    fail(ErrorCode::invalid_argument, "the plan of {} has {} output{}, not {}", name,
         outputs.size(), outputs.size() == 1 ? "" : "s", addresses.outputs.size());
  }
  const auto require = [](const Storage& tensor, const void* data, const char* role) {
    if (data == nullptr && tensor.span.end > tensor.span.begin)
      fail(ErrorCode::invalid_argument, "the {}'s data is null", role);
  };
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    require(outputs[i], addresses.outputs[i], "output");
    const auto earlier = addresses.outputs.first(i);
    if (outputs[i].span.end > outputs[i].span.begin &&
        std::ranges::count(earlier, addresses.outputs[i]) > 0)
      fail(ErrorCode::invalid_argument, "two outputs of {} are the same memory", name);
  }
  require(input, addresses.inputs.first, "input");
  if (other) require(*other, addresses.inputs.second, "second operand");
  if (mask) require(*mask, addresses.inputs.mask, "mask");
  if (weight) require(*weight, addresses.inputs.weight, "weight");
  if (bias) require(*bias, addresses.inputs.bias, "bias");
  if (labels) require(*labels, addresses.inputs.labels, "list of labels or offsets");
  if ((series && series->carries) != (addresses.inputs.carry != nullptr))
    fail(ErrorCode::invalid_argument, "a plan is run with a carry just if it was made with one");
}

bool Call::overwrites_inputs(const Addresses& addresses) const {
  const Inputs& data = addresses.inputs;
  // An epilogue may work in place: it reads an element for the last time just before it writes it.
  const bool in_place = epilogue != Epilogue::none && data.first == addresses.outputs[0] &&
                        input.strides == output_strides &&
                        size_of(input.dtype) == size_of(outputs[0].dtype);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto meets = [&](const Storage& tensor, const void* start) {
      return overlap(start, tensor.span, addresses.outputs[i], outputs[i].span);
    };
    if ((!in_place && meets(input, data.first)) || (other && meets(*other, data.second)) ||
        (mask && meets(*mask, data.mask)) || (weight && meets(*weight, data.weight)) ||
        (bias && meets(*bias, data.bias)) || (labels && meets(*labels, data.labels)))
      return true;
  }
  return false;
}

}  // namespace tenfold
