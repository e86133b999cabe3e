// tenfold._core: applies NumPy's conventions to NumPy arrays, and calls the engine.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <optional>

#include "accumulator.hpp"
#include "api/calls.hpp"
#include "conventions.hpp"
#include "core/fail.hpp"
#include "cpu/execute.hpp"
#include "cpu/tasks.hpp"
#include "cuda/runtime.hpp"
#include "dlpack.hpp"
#include "model.hpp"

namespace tenfold::python {
namespace {

template <class Work>
auto without_gil_if_long(std::int64_t elements, const Work& work) {
  std::optional<nb::gil_scoped_release> unlocked;
  if (elements >= kReleaseGilFrom) unlocked.emplace();
  return work();
}

DType dtype_in(nb::handle descr) { return dtype_of(reinterpret_cast<PyArray_Descr*>(descr.ptr())); }

std::optional<View> optional_view(nb::handle array) {
  return array.is_none() ? std::nullopt : std::optional(view_of<const void*>(as_array(array)));
}

/// An address, and strides in bytes.
using Memory = std::pair<std::uintptr_t, std::vector<std::int64_t>>;

void* to_pointer(std::uintptr_t address) { return std::bit_cast<void*>(address); }

/// The arguments that `reduce` and `explain` share.
struct Call {
  Call(std::string_view name, nb::handle x, nb::handle axis, bool keepdims, nb::handle dtype)
      : row(row_of(parse_op(name))),
        input(view_of<const void*>(as_array(x))),
        axes(to_axes(axis, row.op, input.shape.size())),
        descr(result_descr(dtype, result_dtype(row.op, input.dtype), as_array(x))),
        dtype(dtype_in(descr)),
        shape(result_shape(input.shape, axes, keepdims)) {
    check_result_dtype(row, input.dtype, this->dtype);
  }

  [[nodiscard]] bool has_empty_sets() const {
    const std::uint32_t mask = axes.mask(input.shape.size());
    for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
      if ((mask >> axis & 1U) != 0 && input.shape[axis] == 0) return true;
    }
    return false;
  }

  [[nodiscard]] Result result(nb::handle of, nb::handle out) const {
    return {row, of, shape, strides_like(input, axes, shape, dtype_in(of)), out};
  }

  const OpRow& row;
  View input;
  Axes axes;
  nb::object descr;
  DType dtype;
  Dims shape;
};

/// With two results, `out` is None or a pair.
nb::object run(const Call& call, nb::handle out, const Options& options) {
  const std::int64_t elements = element_count(call.input.shape);
  const bool empty_sets = elements == 0 && call.has_empty_sets();
  if (call.row.result == ResultRule::input && !options.initial && empty_sets)
    fail_without_identity(call.row);
  if (options.mask) check_takes_mask(call.row, options.initial);
  const bool pair = call.row.form == Form::two_results;
  Result first =
      call.result(call.descr, pair && !out.is_none() ? nb::object(out[0]) : nb::borrow(out));
  std::optional<Result> second;
  if (pair) {
    second = call.result(call.row.result == ResultRule::index ? descr_of(DType::int64) : call.descr,
                         out.is_none() ? nb::none() : nb::object(out[1]));
  }
  const bool starved = without_gil_if_long(elements, [&] {
    return api::reduce_one(call.row.op, call.input, call.axes, first.view(),
                           second ? &second->view() : nullptr, options);
  });
  if (starved || (empty_sets && call.row.op == Op::mean)) report_starved(call.row);
  return second ? nb::make_tuple(first.release(), second->release()) : first.release();
}

/// For a call with no other option, whose cost on a tiny array is mostly that of its arguments.
nb::object reduce_plainly(std::string_view name, nb::handle x, nb::handle axis,
                          nb::handle keepdims) {
  static const Options none;
  return run(Call(name, x, axis, static_cast<bool>(nb::bool_(keepdims)), nb::none()), nb::none(),
             none);
}

nb::object reduce_array(std::string_view name, nb::handle x, nb::handle axis, bool keepdims,
                        nb::handle dtype, nb::handle out, nb::handle initial, bool last,
                        double correction, nb::handle where, bool alone) {
  Options options = {.last = last,
                     .executor = alone ? &cpu::serial_executor() : nullptr,
                     .correction = correction,
                     .mask = optional_view(where)};
  if (!initial.is_none()) options.initial = to_scalar(initial);
  return run(Call(name, x, axis, keepdims, dtype), out, options);
}

/// `like` has the input's dtype and shape. `allocate` takes the result's shape and dtype, and gives
/// a `Memory`.
void reduce_at(std::string_view name, nb::handle like, nb::handle axis, bool keepdims,
               nb::handle dtype, nb::handle initial, bool last, double correction,
               const Memory& source, const nb::callable& allocate, std::optional<int> device,
               std::uintptr_t stream, bool wait) {
  Call call(name, like, axis, keepdims, dtype);
  Options options = {.last = last, .correction = correction, .stream = to_pointer(stream)};
  if (!initial.is_none()) options.initial = to_scalar(initial);
  if (call.row.result == ResultRule::input && !options.initial && call.has_empty_sets())
    fail_without_identity(call.row);
  const Device place = {device ? DeviceType::cuda : DeviceType::cpu, device.value_or(0)};
  const View input = {to_pointer(source.first), call.input.dtype, call.input.shape, source.second,
                      place};
  const auto target = nb::cast<Memory>(
      allocate(std::vector(call.shape.begin(), call.shape.end()), name_of(call.dtype)));
  bool starved = false;
  {
    const nb::gil_scoped_release unlocked;
    starved = api::reduce_one(
        call.row.op, input, call.axes,
        {to_pointer(target.first), call.dtype, call.shape, target.second, place}, nullptr, options);
    if (device && wait) cuda::wait_for(*device, options.stream);
  }
  if (starved || (call.row.op == Op::mean && call.has_empty_sets())) report_starved(call.row, 3);
}

nb::object reduce_two(std::string_view name, nb::handle a, nb::handle b, nb::handle axis,
                      bool keepdims, nb::handle dtype, nb::handle out) {
  const OpRow& row = row_of(parse_op(name));
  const View first = view_of<const void*>(as_array(a));
  const View second = view_of<const void*>(as_array(b));
  const Dims common = broadcast_shape(first.shape, second.shape);
  const Axes axes = to_axes(axis, row.op, common.size());
  const nb::object descr = result_descr(dtype, result_dtype(row.op, first.dtype, second.dtype),
                                        as_array(first.dtype == DType::bfloat16 ? a : b));
  const Dims shape = result_shape(common, axes, keepdims);
  const bool leads = first.shape == common;
  Result result(row, descr, shape,
                leads ? strides_like(first, axes, shape, dtype_in(descr))
                      : dense_strides(shape, dtype_in(descr)),
                out);
  if (without_gil_if_long(element_count(common), [&] {
        return api::reduce_two(row.op, first, second, axes, result.view(), {});
      }))
    report_starved(row);
  return result.release();
}

nb::object normalize(std::string_view name, nb::handle x, nb::handle axis, nb::handle weight,
                     nb::handle bias, nb::handle eps, nb::handle out) {
  const Call call(name, x, axis, true, nb::none());
  const Dims& shape = call.input.shape;
  Result result(call.row, call.descr, shape,
                strides_like(call.input, Axes::none(), shape, call.dtype), out);
  NormalizeOptions options = {optional_view(weight), optional_view(bias)};
  if (!eps.is_none()) options.eps = nb::cast<double>(eps);
  without_gil_if_long(element_count(shape), [&] {
    api::normalize(call.row.op, call.input, call.axes, result.view(), options);
  });
  return result.release();
}

std::string explain_array(std::string_view name, nb::handle x, nb::handle axis, nb::handle dtype) {
  const Call call(name, x, axis, false, dtype);
  if (!has_one_operand(call.row))
    fail(ErrorCode::invalid_argument, "explain takes reductions of one array, which {} is not",
         name);
  const MutableView output = {nullptr, call.dtype, call.shape,
                              strides_like(call.input, call.axes, call.shape, call.dtype)};
  return cpu::explain(
      cpu::Program(call.row.op, call.input, call.axes, output, {}, cpu::active_table()), nullptr);
}

void raise_in_python(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyObject* type = PyExc_ValueError;
    if (error.code() == ErrorCode::unsupported_dtype) type = PyExc_TypeError;
    if (error.code() == ErrorCode::unsupported_op) type = PyExc_NotImplementedError;
    if (error.code() == ErrorCode::out_of_memory) type = PyExc_MemoryError;
    if (error.code() == ErrorCode::unsupported_device || error.code() == ErrorCode::internal)
      type = PyExc_RuntimeError;
    if (error.code() == ErrorCode::io) type = PyExc_OSError;
    // This, unlike PyErr_SetString, takes a path that is not UTF-8.
    PyErr_Format(type, "%s", error.what());
  }
}

}  // namespace
}  // namespace tenfold::python

NB_MODULE(_core, module) {
  // Dask and tracebacks may hold objects past the end of the interpreter.
  nanobind::set_leak_warnings(false);
  using namespace tenfold;
  using namespace tenfold::python;

  import_numpy();
  nb::register_exception_translator(&raise_in_python);

  module.attr("version") = version();
  module.attr("max_threads") = max_threads;
  module.attr("raw_bfloat16") = raw_bfloat16();
  const auto any = nb::arg().none();
  module.def("reduce_plainly", &reduce_plainly, any, any, any, any);
  module.def("reduce", &reduce_array, any, any, any, any, any, any, any, any, any, any, any);
  module.def("reduce_at", &reduce_at, any, any, any, any, any, any, any, any, any, any, any, any,
             any);
  module.def("require_cuda", &cuda::require);
  module.def("cuda_status", &cuda_status);
  module.def("reduce_two", &reduce_two, any, any, any, any, any, any, any);
  module.def("normalize", &normalize, any, any, any, any, any, any, any);
  module.def("explain", &explain_array, any, any, any, any);
  module.def("check_dtype", [](nb::handle x) { dtype_of(PyArray_DESCR(as_array(x))); });
  module.def("from_dlpack", &from_dlpack);
  module.def("to_dlpack", &to_dlpack);
  module.def("set_num_threads", &set_num_threads);
  module.def("get_num_threads", &get_num_threads);
  module.def("instruction_set", &instruction_set);
  module.def("available_instruction_sets", &available_instruction_sets);
  define_accumulator(module);
  define_model(module);
}
