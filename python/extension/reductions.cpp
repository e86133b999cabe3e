#include "reductions.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include "api/calls.hpp"
#include "conventions.hpp"
#include "core/fail.hpp"
#include "cpu/execute.hpp"
#include "cuda/runtime.hpp"
#include "gil.hpp"
#include "request.hpp"

namespace tenfold::python {
namespace {

/// A request applied to one array, which settles the axes and the result's type and shape.
struct Call {
  Call(const Request& request, nb::handle x)
      : row(request.row),
        input(view_of<const void*>(as_array(x))),
        axes(to_axes(request.axis, row.op, input.shape.size())),
        descr(result_descr(request.dtype, result_dtype(row.op, input.dtype), as_array(x))),
        dtype(dtype_of(descr)),
        shape(result_shape(input.shape, axes, request.keepdims)) {
    check_result_dtype(row, input.dtype, dtype);
  }

  [[nodiscard]] bool has_empty_sets() const {
    const std::uint32_t mask = axes.mask(input.shape.size());
    for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
      if ((mask >> axis & 1U) != 0 && input.shape[axis] == 0) return true;
    }
    return false;
  }

  [[nodiscard]] Result result(nb::handle of, nb::handle out) const {
    return {row, of, shape, strides_like(input, axes, shape, dtype_of(of)), out};
  }

  const OpRow& row;
  View input;
  Axes axes;
  nb::object descr;
  DType dtype;
  Dims shape;
};

Options options_of(const Request& request) {
  return {.last = request.last,
          .initial = request.initial,
          .executor = request.executor(),
          .correction = request.correction};
}

/// Runs a reduction of one array, and raises or warns as NumPy does of sets with too few elements.
/// `wait` holds the call until a GPU has finished.
void execute(const Call& call, const MutableView& first, const MutableView* second,
             const Options& options, bool wait = false) {
  const std::int64_t elements = element_count(call.input.shape);
  const bool empty_sets = elements == 0 && call.has_empty_sets();
  if (call.row.result == ResultRule::input && !options.initial && empty_sets)
    fail_without_identity(call.row);
  if (options.mask) check_takes_mask(call.row, options.initial);
  const auto work = [&] {
    const bool too_few =
        api::reduce_one(call.row.op, call.input, call.axes, first, second, options);
    if (wait) cuda::wait_for(call.input.device.index, options.stream);
    return too_few;
  };
  // Even a small array on a GPU may have to wait for its stream, and an empty array may still have
  // many outputs to write.
  const bool too_few =
      call.input.device.type == DeviceType::cuda
          ? without_gil(work)
          : without_gil_if_long(empty_sets ? element_count(call.shape) : elements, work);
  if (too_few || (empty_sets && call.row.op == Op::mean)) report_too_few_elements(call.row);
}

/// With two results, `out` is None or a pair.
nb::object reduce_into(const Call& call, nb::handle out, const Options& options) {
  const bool pair = call.row.form == Form::two_results;
  Result first =
      call.result(call.descr, pair && !out.is_none() ? nb::object(out[0]) : nb::borrow(out));
  std::optional<Result> second;
  if (pair) {
    second = call.result(call.row.result == ResultRule::index ? descr_of(DType::int64) : call.descr,
                         out.is_none() ? nb::none() : nb::object(out[1]));
  }
  execute(call, first.view(), second ? &second->view() : nullptr, options);
  return second ? nb::make_tuple(first.release(), second->release()) : first.release();
}

/// For a call with no other option, whose cost on a tiny array is mostly that of its arguments.
nb::object reduce_plainly(std::string_view name, nb::handle x, nb::handle axis,
                          nb::handle keepdims) {
  static const Options none;
  const Request request(parse_op(name), axis, static_cast<bool>(nb::bool_(keepdims)));
  return reduce_into(Call(request, x), nb::none(), none);
}

nb::object reduce_array(const nb::tuple& fields, nb::handle x, nb::handle where, nb::handle out) {
  const Request request(fields);
  Options options = options_of(request);
  options.mask = optional_view(where);
  return reduce_into(Call(request, x), out, options);
}

/// The shape and the dtype of the result for an input with the shape and the dtype of `like`.
std::pair<std::vector<std::int64_t>, std::string_view> describe_result(const nb::tuple& fields,
                                                                       nb::handle like) {
  const Call call(Request(fields), like);
  return {{call.shape.begin(), call.shape.end()}, name_of(call.dtype)};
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
  Call call(request, like);
  call.input.data = std::bit_cast<void*>(source.first);
  call.input.strides = source.second;
  call.input.device = device;
  Options options = options_of(request);
  options.stream = std::bit_cast<void*>(stream);
  execute(call, {std::bit_cast<void*>(target.first), call.dtype, call.shape, target.second, device},
          nullptr, options, wait);
}

nb::object reduce_two(const nb::tuple& fields, nb::handle a, nb::handle b, nb::handle out) {
  const Request request(fields);
  const OpRow& row = request.row;
  const View first = view_of<const void*>(as_array(a));
  const View second = view_of<const void*>(as_array(b));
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
  const bool too_few =
      without_gil_if_long(std::max(element_count(common), element_count(shape)), [&] {
        return api::reduce_two(row.op, first, second, axes, result.view(), options_of(request));
      });
  if (too_few) report_too_few_elements(row);
  return result.release();
}

nb::object normalize(const nb::tuple& fields, nb::handle x, nb::handle weight, nb::handle bias,
                     nb::handle out) {
  const Request request(fields);
  const Call call(request, x);
  const Dims& shape = call.input.shape;
  Result result(call.row, call.descr, shape,
                strides_like(call.input, Axes::none(), shape, call.dtype), out);
  const NormalizeOptions options = {optional_view(weight), optional_view(bias), request.eps};
  without_gil_if_long(element_count(shape), [&] {
    api::normalize(call.row.op, call.input, call.axes, result.view(), options);
  });
  return result.release();
}

std::string explain_array(const nb::tuple& fields, nb::handle x) {
  const Call call(Request(fields), x);
  if (!has_one_operand(call.row))
    fail(ErrorCode::invalid_argument, "explain takes reductions of one array, which {} is not",
         call.row.name);
  const MutableView output = {nullptr, call.dtype, call.shape,
                              strides_like(call.input, call.axes, call.shape, call.dtype)};
  return cpu::explain(
      cpu::Program(call.row.op, call.input, call.axes, output, {}, cpu::active_table()), nullptr);
}

}  // namespace

void define_reductions(nb::module_& module) {
  const auto any = nb::arg().none();
  module.def("reduce_plainly", &reduce_plainly, any, any, any, any);
  module.def("reduce", &reduce_array, any, any, any, any);
  module.def("describe_result", &describe_result);
  module.def("reduce_memory", &reduce_memory, any, any, any, any, any);
  module.def("reduce_two", &reduce_two, any, any, any, any);
  module.def("normalize", &normalize, any, any, any, any, any);
  module.def("explain", &explain_array);
}

}  // namespace tenfold::python
