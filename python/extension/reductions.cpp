#include "reductions.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include "conventions.hpp"
#include "core/fail.hpp"
#include "gil.hpp"
#include "request.hpp"
#include "warnings.hpp"

namespace tenfold::python {
namespace {

/// One of a request's ops applied to one array, which settles the result's type and shape.
struct Reduction {
  Reduction(const Request& request, const OpRow& row, nb::handle x)
      : row(row),
        input(view_of<const void*>(as_array(x))),
        axes(to_axes(request.axis, request.row.op, input.shape.size())),
        descr(result_descr(
            request.is_list && !takes_dtype_in(request.ops, row) ? nb::none() : request.dtype,
            result_dtype(row.op, input.dtype), as_array(x))),
        dtype(dtype_of(descr)),
        shape(result_shape(input.shape, axes, request.keepdims)) {
    check_result_dtype(row, input.dtype, dtype);
  }
  Reduction(const Request& request, nb::handle x) : Reduction(request, request.row, x) {}

  [[nodiscard]] bool has_empty_sets() const {
    const std::uint32_t reduced = axes.mask(input.shape.size());
    for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
      if ((reduced >> axis & 1U) != 0 && input.shape[axis] == 0) return true;
    }
    return false;
  }

  /// The first result, or the second of a pair.
  [[nodiscard]] Result result(nb::handle out, std::size_t part = 0) const {
    const nb::object own =
        part == 1 && row.result == ResultRule::index ? descr_of(DType::int64) : descr;
    return {row, own, shape, strides_like(input, axes, shape, dtype_of(own)), out};
  }

  const OpRow& row;
  View input;
  Axes axes;
  nb::object descr;
  DType dtype;
  Dims shape;
};

Options options_of(const Request& request, nb::handle where) {
  return {.last = request.last,
          .initial = request.initial,
          .executor = request.executor(),
          .correction = request.correction,
          .mask = optional_view(where),
          .eps = request.eps,
          .wrap = request.wrap};
}

/// Whether a mask hides the whole of some set. The mask's own reduction tells it.
bool hides_a_set(const Reduction& reduction, const View& mask) {
  View padded = mask;
  const std::size_t rank = reduction.input.shape.size();
  for (Dims* dims : {&padded.shape, &padded.strides}) {
    while (dims->size() < rank) dims->push_back(1);
    std::ranges::rotate(*dims, dims->begin() + mask.shape.size());
  }
  const Dims shape = result_shape(padded.shape, reduction.axes);
  std::vector<std::uint8_t> keeps_some(static_cast<std::size_t>(element_count(shape)));
  reduce(Op::any, padded, reduction.axes, {keeps_some.data(), DType::boolean, shape});
  return std::ranges::count(keeps_some, 0) > 0;
}

/// Runs reductions of one array, and raises or warns as NumPy does of sets with too few elements.
/// `wait` holds the call until a GPU has finished.
void execute(const Request& request, const Reduction& reduction, List<MutableView> outputs,
             const Options& options, bool wait = false) {
  const std::int64_t elements = element_count(reduction.input.shape);
  const bool empty_sets = elements == 0 && reduction.has_empty_sets();
  bool needs_an_element = false;
  for (const Op op : request.ops) {
    const OpRow& row = row_of(op);
    if (row.result != ResultRule::input || options.initial) continue;
    if (empty_sets) fail_without_identity(row);
    if (options.mask && !skips_nan(row, reduction.input.dtype)) needs_an_element = true;
  }
  const auto work = [&] {
    const Outcome outcome =
        evaluate(request.ops, reduction.input, reduction.axes, outputs, options);
    if (wait) synchronize(reduction.input.device, options.stream);
    if (needs_an_element && elements > 0 && options.mask && hides_a_set(reduction, *options.mask))
      fail_for_hidden_set();
    return outcome;
  };
  // Even a small array on a GPU may have to wait for its stream, and an empty array may still have
  // many outputs to write.
  std::uint32_t too_few =
      (reduction.input.device.type == DeviceType::cuda
           ? without_gil(work)
           : reporting_overflow({request.ops, {&reduction.input, 1}}, outputs,
                                empty_sets ? element_count(reduction.shape) : elements, work))
          .too_few;
  if (too_few == 0 && !empty_sets) return;
  for (const Op op : request.ops) {
    const OpRow& row = row_of(op);
    if (too_few % (1U << row.results) != 0 || (empty_sets && op == Op::mean))
      report_too_few_elements(row);
    too_few >>= row.results;
  }
}

nb::object reduce_to_one(const Request& request, nb::handle x, nb::handle out,
                         const Options& options) {
  const Reduction reduction(request, x);
  Result result = reduction.result(out);
  execute(request, reduction, result.view(), options);
  return result.release();
}

/// Gives a tuple of all the ops' results. `out` is None or such a tuple.
nb::object reduce_to_several(const Request& request, nb::handle x, nb::handle out,
                             const Options& options) {
  std::vector<Result> results;
  std::vector<MutableView> views;
  for (const Op op : request.ops) {
    const Reduction reduction(request, row_of(op), x);
    for (std::size_t part = 0; part < reduction.row.results; ++part) {
      const nb::object given = out.is_none() ? nb::none() : nb::object(out[results.size()]);
      views.push_back(results.emplace_back(reduction.result(given, part)).view());
    }
  }
  execute(request, Reduction(request, x), views, options);
  nb::list released;
  for (Result& result : results) released.append(result.release());
  return nb::tuple(released);
}

nb::object reduce_with(const Request& request, nb::handle x, nb::handle out,
                       const Options& options) {
  return (request.is_list || request.row.results > 1 ? reduce_to_several : reduce_to_one)(
      request, x, out, options);
}

/// For a call with no other option, whose cost on a tiny array is mostly that of its arguments.
nb::object reduce_plainly(std::string_view name, nb::handle x, nb::handle axis,
                          nb::handle keepdims) {
  static const Options none;
  const Request request(parse_op(name), axis, static_cast<bool>(nb::bool_(keepdims)));
  return reduce_with(request, x, nb::none(), none);
}

nb::object reduce_array(const nb::tuple& fields, nb::handle x, nb::handle where, nb::handle out) {
  const Request request(fields);
  return reduce_with(request, x, out, options_of(request, where));
}

/// The shape and the dtype of the result for an input with the shape and the dtype of `like`.
std::pair<std::vector<std::int64_t>, std::string_view> describe_result(const nb::tuple& fields,
                                                                       nb::handle like) {
  const Reduction reduction(Request(fields), like);
  return {{reduction.shape.begin(), reduction.shape.end()}, name_of(reduction.dtype)};
}

/// An address, and strides in bytes.
using Memory = std::pair<std::uintptr_t, std::vector<std::int64_t>>;
/// A CUDA device's index, a stream on it, and whether to wait for that. Nothing stands for the CPU.
using Queue = std::optional<std::tuple<int, std::uintptr_t, bool>>;

/// Reduces memory that NumPy cannot view. `like` has the shape and the dtype of `source`, and
/// `target` those that `describe_result` gave.
void reduce_memory(const nb::tuple& fields, nb::handle like, const Memory& source,
                   const Memory& target, const Queue& queue) {
  const Request request(fields);
  const auto [index, stream, wait] = queue.value_or(Queue::value_type());
  const Device device = {queue ? DeviceType::cuda : DeviceType::cpu, index};
  Reduction reduction(request, like);
  reduction.input.data = std::bit_cast<void*>(source.first);
  reduction.input.strides = source.second;
  reduction.input.device = device;
  Options options = options_of(request, nb::none());
  options.stream = std::bit_cast<void*>(stream);
  const MutableView output = {std::bit_cast<void*>(target.first), reduction.dtype, reduction.shape,
                              target.second, device};
  execute(request, reduction, output, options, wait);
}

nb::object reduce_two(const nb::tuple& fields, nb::handle a, nb::handle b, nb::handle where,
                      nb::handle out) {
  const Request request(fields);
  const OpRow& row = request.row;
  const std::array operands = {view_of<const void*>(as_array(a)),
                               view_of<const void*>(as_array(b))};
  const auto& [first, second] = operands;
  const Dims common = broadcast_shape(first.shape, second.shape);
  const Axes axes = to_axes(request.axis, row.op, common.size());
  const nb::object descr =
      result_descr(request.dtype, result_dtype(row.op, first.dtype, second.dtype),
                   as_array(first.dtype == DType::bfloat16 ? a : b));
  const Dims shape = result_shape(common, axes, request.keepdims);
  Result result(row, descr, shape,
                first.shape == common ? strides_like(first, axes, shape, dtype_of(descr))
                                      : dense_strides(shape, dtype_of(descr)),
                out);
  const Options options = options_of(request, where);
  const Outcome outcome = reporting_overflow(
      {row.op, operands}, result.view(), std::max(element_count(common), element_count(shape)),
      [&] { return evaluate(row.op, operands, axes, result.view(), options); });
  if (outcome.too_few != 0) report_too_few_elements(row);
  return result.release();
}

/// `parameters` are the weight and the bias, each of which may be None.
nb::object normalize(const nb::tuple& fields, nb::handle x, const nb::tuple& parameters,
                     nb::handle where, nb::handle out) {
  const Request request(fields);
  const Reduction reduction(request, x);
  const View& input = reduction.input;
  Result result(request.row, reduction.descr, input.shape,
                strides_like(input, Axes::none(), input.shape, reduction.dtype), out);
  Options options = options_of(request, where);
  options.weight = optional_view(parameters[0]);
  options.bias = optional_view(parameters[1]);
  reporting_overflow({request.row.op, {&input, 1}}, result.view(), element_count(input.shape), [&] {
    return evaluate(request.row.op, input, reduction.axes, result.view(), options);
  });
  return result.release();
}

std::string explain_array(const nb::tuple& fields, nb::handle x) {
  const Reduction reduction(Request(fields), x);
  const OpRow& row = reduction.row;
  if (operands_of(row) > 1)
    fail(ErrorCode::invalid_argument, "explain takes ops of one array, which {} is not", row.name);
  const bool reduces = row.epilogue == Epilogue::none;
  // An order statistic is planned for one quantile, or one element.
  Options options = {.k = parameter_of(row) == Parameter::k ? 1 : 0};
  if (parameter_of(row) == Parameter::q) options.q = {0.5};
  const Dims shape = reduces ? result_shape(reduction.input.shape, reduction.axes, options.k > 0)
                             : reduction.input.shape;
  const auto output_of = [&](DType dtype) {
    return MutableView{
        nullptr, dtype, shape,
        strides_like(reduction.input, reduces ? reduction.axes : Axes::none(), shape, dtype)};
  };
  const std::array outputs = {output_of(reduction.dtype),
                              output_of(second_dtype(row, reduction.dtype))};
  return Plan(row.op, reduction.input, reduction.axes, std::span(outputs).first(row.results),
              options)
      .explain();
}

}  // namespace

void define_reductions(nb::module_& module) {
  const auto any = nb::arg().none();
  module.def("reduce_plainly", &reduce_plainly, any, any, any, any);
  module.def("reduce", &reduce_array, any, any, any, any);
  module.def("describe_result", &describe_result);
  module.def("reduce_memory", &reduce_memory, any, any, any, any, any);
  module.def("reduce_two", &reduce_two, any, any, any, any, any);
  module.def("normalize", &normalize, any, any, any, any, any);
  module.def("explain", &explain_array);
}

}  // namespace tenfold::python
