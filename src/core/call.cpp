#include "core/call.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "core/bins.hpp"
#include "core/dtype_traits.hpp"
#include "core/fail.hpp"

namespace tenfold {
namespace {

static_assert(max_outputs <= max_rank, "lists of outputs are held as PerAxis");

std::string_view name_of_call(List<Op> ops) {
  if (ops.empty()) fail(ErrorCode::invalid_argument, "the call names no op");
  return ops.size() == 1 ? row_of(ops[0]).name : "summarize";
}

/// The operand to follow is one that is not broadcast; or, if both are, the one that varies along
/// the result's last axis.
bool second_leads_better(const OpRow& row, List<View> operands, const Space& space) {
  if (operands.size() < 2 || row.second != SecondOperand::partner) return false;
  const Dims first = broadcast_strides(operands[0], space.shape, "input", operands[0].device);
  const Dims second = broadcast_strides(operands[1], space.shape, "operand", operands[0].device);
  for (const bool reduced : {true, false}) {
    for (std::size_t axis = space.shape.size(); axis-- > 0;) {
      if (space.shape[axis] == 1 || space.reduces(axis) != reduced) continue;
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

Space::Space(const Dims& shape, const Axes& axes)
    : shape(shape), reduced_axes(axes.mask(shape.size())) {
  element_count(shape);  // Refuses a shape whose products would overflow.
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    (reduces(axis) ? set_size : set_count) *= shape[axis];
}

void check_options(List<Op> ops, const Options& options) {
  const bool may_carry = has_bins(row_of(ops[0])) && options.weight;
  if (!has_domain(options) &&
      ((options.fill_value && !options.within) || (options.carry != nullptr && !may_carry)))
    fail(ErrorCode::invalid_argument, "'fill_value' and 'carry' are for a call with a domain");
  const auto require = [&](bool given, Option option, const char* text) {
    if (given && !is_read_by(ops, option)) {
      fail(ErrorCode::invalid_argument, "{}, not {}", text,
           ops.size() == 1 ? name_of(ops[0]) : "any of these");
    }
  };
  require(options.last, Option::last, "'last' is for the ops that give an index");
  require(options.initial.has_value(), Option::initial,
          "'initial' is for the minima and maxima, and for a sum or a product by itself");
  require(options.correction != 0, Option::correction,
          "'correction' is for the variances, standard deviations and covariances");
  require(options.mean.has_value(), Option::mean,
          "'mean' is for a variance or a standard deviation by itself");
  require(options.returned, Option::returned, "'returned' is for the weighted means");
  require(options.unbiased, Option::unbiased, "only skewness and kurtosis have a bias to correct");
  require(options.pearson, Option::pearson, "only kurtosis has Fisher's form and Pearson's");
  require(!options.q.empty() || options.method != QuantileMethod::linear, Option::q,
          "'q' and 'method' are for the quantiles and percentiles");
  require(options.k != 0 || options.smallest || !options.sorted || options.nan_is_greatest,
          Option::k, "'k', 'smallest', 'sorted' and 'nan_is_greatest' are for top_k");
  require(options.scale.has_value(), Option::scale, "'scale' is for the median absolute deviation");
  require(!options.edges.empty(), Option::edges, "'edges' are for histogram");
  require(options.bins != 0, Option::bins, "'bins' is for bincount");
  if (!std::isfinite(options.correction))
    fail(ErrorCode::invalid_argument, "the correction must be finite");
  if (options.mask && options.mask->dtype != DType::boolean) {
    fail(ErrorCode::unsupported_dtype, "a mask must be bool, not {}", name_of(options.mask->dtype));
  }
}

Inputs inputs_of(List<View> operands, const Options& options) {
  const auto data_of = [](const std::optional<View>& view) { return view ? view->data : nullptr; };
  const View* labels = labels_of(options);
  const View* keys = keys_of(options);
  return {operands[0].data,      operands.size() > 1 ? operands[1].data : data_of(options.mean),
          data_of(options.mask), data_of(options.weight),
          data_of(options.bias), labels != nullptr ? labels->data : nullptr,
          options.carry,         keys != nullptr ? keys->data : nullptr};
}

Call::Call(List<Op> ops, List<View> operands, const Axes& axes, List<MutableView> outputs,
           const Options& options, Yield yield)
    : name(name_of_call(ops)),
      device(!operands.empty() && operands[0].device.type == DeviceType::cuda ? operands[0].device
                                                                              : Device()),
      space(common_shape(operands), axes),
      operands_exchanged(second_leads_better(row_of(ops[0]), operands, space)),
      input(operands[operands_exchanged ? 1 : 0], space.shape, "input", device),
      last(options.last),
      correction(options.correction),
      wraps(options.wrap && options.ticks == Ticks::none),
      marks_missing(options.marks_missing),
      unbiased(options.unbiased),
      pearson(options.pearson),
      ticks(options.ticks),
      yield(yield) {
  if (has_domain(options)) add_series(ops, axes, options);
  if (options.within) {
    check_within(row_of(ops[0]), space.shape, axes, options);
    within = {options.within->size, options.fill_value};
  }
  if (series || within) add_labels(options);
  check_options(ops, options);
  add_statistics(ops, operands.size(), options);
  if (operands.size() == 2)
    other.emplace(operands[operands_exchanged ? 0 : 1], space.shape, "second operand", device);
  if (options.mean) other.emplace(*options.mean, space.shape, "mean", device);
  if (options.mask) mask.emplace(*options.mask, space.shape, "mask", device);
  const OpRow& row = row_of(ops[0]);
  selects(row) ? add_selection(row, options) : add_epilogue(options);
  if (yield == Yield::results) check_dtypes(ops, operands, outputs, options);
  if (has_bins(row)) add_bins(row, options);
  add_outputs(row, outputs, axes, options);
  if (options.initial) add_initial(*options.initial);
}

void Call::add_statistics(List<Op> ops, std::size_t operands, const Options& options) {
  const auto add = [this](const OpRow& statistic) {
    if (statistics.size() == max_outputs)
      fail(ErrorCode::limit_exceeded, "a call may have at most {} results", max_outputs);
    statistics.push_back(&statistic);
  };
  for (const Op op : ops) {
    const OpRow& row = row_of(op);
    if (ops.size() > 1 && selects(row)) refuse_to_fold(row);
    if (ops.size() > 1 && !reduces_one_operand(row)) {
      fail(ErrorCode::invalid_argument,
           "only reductions of one operand can be computed together, which {} is not", row.name);
    }
    if ((yield == Yield::results || yield == Yield::state) && operands != operands_of(row)) {
      fail(ErrorCode::invalid_argument, "{} {} second operand", row.name,
           operands == 1 ? "needs a" : "has no");
    }
    check_ticks(row, ticks, input.dtype);
    for (std::size_t i = 0; i < row.results; ++i) add(row_of(row.parts[i]));
    if (row.results == 2) pairs |= 1U << (statistics.size() - 2);
  }
  const OpRow& row = row_of(ops[0]);
  if (options.mean && ticks != Ticks::none)
    fail(ErrorCode::unsupported_dtype, "dates and durations take no mean");
  if (options.mean) statistics[0] = &about_given_mean(row);
  if (options.weight && has_fold(row) && !has_bins(row)) add_weights(ops, *options.weight, options);
  if (options.returned) add(total_weight_of(row));
  if (!marks_missing) return;
  if (ops.size() > 1 || row.epilogue != Epilogue::none || row.options.has(Option::k) ||
      has_bins(row) || options.carry != nullptr) {
    fail(ErrorCode::invalid_argument,
         "missing results are marked for one op that has a result for each set, and no carry");
  }
  add(presence_for(weight ? with_weights(row) : row, is_weighted(row) || options.weight));
}

void Call::add_weights(List<Op> ops, const View& given, const Options& options) {
  // A weighted mean is `average`. `mean` takes weights only so that `mean_var` can be found in
  // parts.
  if (!is_read_by(ops, Option::weight) && (ops.size() > 1 || ops[0] != Op::mean))
    fail(ErrorCode::invalid_argument, "{} takes no weight", name);
  if (options.mean || ticks != Ticks::none)
    fail(ErrorCode::invalid_argument, "{} takes no weights with a mean, or with times", name);
  weight.emplace(given, space.shape, "weights", device);
  for (const OpRow*& statistic : statistics) statistic = &with_weights(*statistic);
}

/// A histogram is a count, or a sum of weights, over groups whose labels follow from the elements.
void Call::add_bins(const OpRow& row, const Options& options) {
  if (row.options.has(Option::bins) && is_float(input.dtype)) {
    fail(ErrorCode::unsupported_dtype, "bincount takes integers, not {}", name_of(input.dtype));
  }
  Series& sets = series.emplace(space.set_size, count_bins(row, options.edges, options.bins));
  sets.carries = options.carry != nullptr;
  edges = options.edges;
  labels = input;
  if (options.weight) input = Operand(*options.weight, space.shape, "weights", device);
  statistics[0] = &row_of(options.weight ? Op::sum : Op::count);
}

void Call::arrange(Inputs& inputs) const {
  if (operands_exchanged) std::swap(inputs.first, inputs.second);
  if (!series || series->kind != SetKind::bins) return;
  inputs.labels = inputs.first;
  if (statistics[0]->op == Op::sum) inputs.first = inputs.weight;
}

void Call::add_initial(const Scalar& value) {
  const OpRow& row = *statistics[0];
  if (statistics.size() - (marks_missing ? 1 : 0) > 1 || !takes_initial_term(row)) {
    initial = to_element(value, input.element());
  } else {
    const DType dtype =
        has_integers_as_floats(0) ? result_dtype(row.op, input.dtype) : outputs[0].dtype;
    static_cast<void>(to_element(value, dtype));
    initial_term = value;
  }
  // An op that passes over NaN passes over such an initial value too.
  const bool is_nat = ticks != Ticks::none &&
                      to_element(value, DType::int64) == to_element(kNotATime, DType::int64);
  if (!is_nat || !passes_over_nan()) return;
  initial.reset();
  initial_term.reset();
}

void Call::add_series(List<Op> ops, const Axes& axes, const Options& options) {
  const Series& sets = series.emplace(space.shape, axes, options);
  for (const Op op : ops) sets.check_op(row_of(op));
  if (sets.kind == SetKind::windows && options.weight && selects(row_of(ops[0])))
    fail(ErrorCode::invalid_argument, "the quantiles of windows take no weights");
  if (sets.kind == SetKind::decays &&
      (options.weight || options.initial || options.mean || ticks != Ticks::none))
    fail(ErrorCode::invalid_argument, "decays take no weights, initial value, mean or times");
  if (const View* given = keys_of(options)) keys.emplace(*given, given->shape, "keys", device);
}

void Call::add_labels(const Options& options) {
  const View* given = labels_of(options);
  if (given == nullptr) return;
  const bool are_offsets = series && series->kind == SetKind::segments;
  Operand& own = labels.emplace(*given, given->shape, are_offsets ? "offsets" : "labels", device);
  if (are_offsets) return;
  Dims spread;
  for (std::size_t axis = 0, next = 0; axis < space.shape.size(); ++axis)
    spread.push_back(space.reduces(axis) ? own.strides[next++] : 0);
  own.strides = spread;
}

void Call::add_epilogue(const Options& options) {
  const OpRow& row = *statistics[0];
  if (yield == Yield::results) epilogue = row.epilogue;
  if (!row.options.has(Option::affine)) {
    if ((options.weight && !has_fold(row)) || options.bias || options.eps)
      fail(ErrorCode::invalid_argument, "{} takes no weight, bias or eps", name);
    return;
  }
  epsilon = options.eps.value_or(row.epilogue == Epilogue::l2_normalize ? 1e-12 : 1e-5);
  if (!(epsilon >= 0) || std::isinf(epsilon))
    fail(ErrorCode::invalid_argument, "eps is {}, but must be finite and not negative", epsilon);
  if (options.weight) weight.emplace(*options.weight, space.shape, "weight", device);
  if (options.bias) bias.emplace(*options.bias, space.shape, "bias", device);
}

void Call::add_selection(const OpRow& row, const Options& options) {
  if (options.bias || options.eps)
    fail(ErrorCode::invalid_argument, "{} takes no bias or eps", name);
  selection.emplace(row, options);
  if (options.weight) weight.emplace(*options.weight, space.shape, "weights", device);
}

void Call::check_dtypes(List<Op> ops, List<View> operands, List<MutableView> views,
                        const Options& options) const {
  if (views.size() != statistics.size()) {
    fail(ErrorCode::invalid_argument, "{} has {} result{}, not {}", name, statistics.size(),
         statistics.size() == 1 ? "" : "s", views.size());
  }
  const DType element =
      operands.size() == 2 ? common_dtype(operands[0].dtype, operands[1].dtype) : input.dtype;
  const MutableView* view = views.data();
  const auto require = [&](const char* which, DType dtype) {
    if (view->dtype == dtype) return;
    fail(ErrorCode::unsupported_dtype, "{} of {} is {}, not {}", which, name, name_of(dtype),
         name_of(view->dtype));
  };
  for (const Op op : ops) {
    const OpRow& row = row_of(op);
    for (std::size_t i = 0; i < row.results; ++i, ++view) {
      const OpRow& part = row_of(row.parts[i]);
      const DType usual = usual_dtype(part, operands, options);
      if (gives_ticks(part, ticks)) {
        require("a time that is the result", usual);
      } else if (series) {
        series->check_dtype(part, element, usual, view->dtype);
      } else if (i > 0) {
        require("the second result", second_dtype(row, view[-1].dtype));
      } else if (view->dtype != usual) {
        check_asked_dtype(row, element, options, view->dtype);
        if ((mask || weight) && row.finisher == Finisher::divide_by_count &&
            !is_float(view->dtype)) {
          fail(ErrorCode::unsupported_dtype,
               "a masked or weighted {} cannot give {}; ask for a float type", row.name,
               name_of(view->dtype));
        }
      }
    }
  }
  if (options.returned) require("the sum of the weights", views[0].dtype);
  view = &views[views.size() - 1];
  if (marks_missing) require("the mark of a missing result", DType::boolean);
}

/// Finds which of the shapes that the call can give the output has, and spreads the output's
/// strides over the input's axes, the sets of a domain and the results of a selection.
void Call::spread_strides(const OpRow& row, const MutableView& first, const Dims& strides,
                          const Axes& axes, const Options& options) {
  const auto described = [&](bool keepdims, bool keeps_axis_of_q) {
    ResultInfo info;
    // The factors of a normalisation have the shape of any reduction.
    const OpRow& own = epilogue == row.epilogue ? row : row_of(Op::sum);
    describe_shape(own, space.shape, axes, options, series ? &*series : nullptr,
                   {keepdims, {}, keeps_axis_of_q}, info);
    return info;
  };
  const std::size_t rank = space.shape.size();
  const bool has_several =
      has_bins(row) || (selection && !selection->gives_indices && selection->results != 1);
  ResultInfo info = described(first.shape.size() == rank + (has_several ? 1 : 0), false);
  if (info.shape != first.shape && selection) {
    if (ResultInfo with_q = described(first.shape.size() == rank + 1, true);
        with_q.shape == first.shape)
      info = with_q;
  }
  if (info.shape != first.shape) {
    fail(ErrorCode::shape_mismatch, "the output has shape {}, but {}{} of {} gives {}",
         to_string(first.shape), name, series ? formatted(" over {}", name_of(series->kind)) : "",
         to_string(space.shape), to_string(info.shape));
  }
  for (std::size_t axis = 0; axis < rank; ++axis) output_strides.push_back(0);
  for (std::size_t own = 0; own < strides.size(); ++own) {
    const std::int64_t axis = info.input_axes[own];
    if (axis >= 0 && (!space.reduces(static_cast<std::size_t>(axis)) ||
                      epilogue != Epilogue::none || (series && series->keeps_axes()))) {
      output_strides[static_cast<std::size_t>(axis)] = strides[own];
    } else if (selection && (axis < 0 || selection->gives_indices)) {
      selection->result_stride = strides[own];
    } else if (series) {
      series->set_stride = strides[own];
    }
  }
}

void Call::add_outputs(const OpRow& row, List<MutableView> views, const Axes& axes,
                       const Options& options) {
  const MutableView& first = views[0];
  const Dims strides = checked_strides(first, "output", device);
  spread_strides(row, first, strides, axes, options);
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

PerAxis<Call::Read> Call::reads() {
  PerAxis<Read> found = {{&input, &Inputs::first}};
  if (other) found.push_back({&*other, &Inputs::second});
  if (mask) found.push_back({&*mask, &Inputs::mask});
  if (weight) found.push_back({&*weight, &Inputs::weight});
  if (bias) found.push_back({&*bias, &Inputs::bias});
  return found;
}

void Call::move_to(const Space& other_space) {
  space = other_space;
  for (const Read& read : reads())
    read.operand->span = span_of(space.shape, read.operand->strides, read.operand->dtype);
  Dims strides = output_strides;
  if (series && series->slides()) strides[series->axis] = series->set_stride;
  const ByteSpan first = span_of(space.shape, strides, outputs[0].dtype);
  const std::int64_t across = selection ? (selection->results - 1) * selection->result_stride : 0;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].span = {offset_in_output(i, first.begin + std::min<std::int64_t>(across, 0)),
                       offset_in_output(i, first.end + std::max<std::int64_t>(across, 0))};
  }
}

bool Call::order_matters() const {
  return std::ranges::count(statistics, true, &OpRow::order_matters) > 0;
}

bool Call::needs_fold(const Statistic& statistic) const {
  if (!statistic.has_reader || (initial_term && takes_initial_term(statistic))) return true;
  if (yield == Yield::state && !statistic.streams_by_reader) return true;
  // The reader of skewness and kurtosis takes float64, which would round these.
  if (statistic.accumulator == AccumulatorKind::higher_moments && is_wide_integer(input.dtype))
    return true;
  if (space.set_size == 0 && (marks_missing || ticks != Ticks::none)) return true;
  // The readers know nothing of NaT. As the least int64, it spoils a plain minimum all the same,
  // and like NaN it is not 0.
  const bool is_blind = (statistic.accumulator == AccumulatorKind::minimum && !mask) ||
                        statistic.result == ResultRule::boolean || statistic.map == Map::nonzero;
  return ticks != Ticks::none && (!is_blind || statistic.elements != Elements::all);
}

Call Call::with_outputs(std::uint32_t chosen) const {
  Call part = *this;
  part.statistics.clear();
  part.outputs.clear();
  part.pairs = 0;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if ((chosen >> i & 1U) == 0) continue;
    if (starts_a_pair(i)) part.pairs |= 1U << part.statistics.size();
    part.statistics.push_back(statistics[i]);
    part.outputs.push_back(outputs[i]);
  }
  const auto first = static_cast<std::size_t>(std::countr_zero(chosen));
  for (std::int64_t& stride : part.output_strides) stride = offset_in_output(first, stride);
  if (part.series) part.series->set_stride = offset_in_output(first, part.series->set_stride);
  return part;
}

bool Call::has_integers_as_floats(std::size_t output) const {
  if (wraps || !series || !series->fills_with_nan() || outputs[output].dtype != DType::float64 ||
      series->kind == SetKind::decays)
    return false;
  const OpRow& row = *statistics[output];
  return is_integer(selection ? selected_dtype(row.op, input.dtype, selection->method)
                              : result_dtype(row.op, element(row)));
}

Element Call::filling(std::size_t output, const Scalar& value) const {
  const auto* real = std::get_if<double>(&value);
  const bool is_nat =
      gives_ticks(*statistics[output], ticks) && real != nullptr && std::isnan(*real);
  return to_element(is_nat ? kNotATime : value, outputs[output].dtype, "fill");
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
  if (keys) require(*keys, addresses.inputs.keys, "list of keys");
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
        (bias && meets(*bias, data.bias)) || (labels && meets(*labels, data.labels)) ||
        (keys && meets(*keys, data.keys)))
      return true;
  }
  return false;
}

}  // namespace tenfold
