// tenfold._core: applies NumPy's conventions to NumPy arrays, and calls the engine.

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "arrays.hpp"
#include "core/fail.hpp"
#include "core/op_table.hpp"
#include "dlpack.hpp"
#include "model.hpp"

namespace tenfold::python {
namespace {

/// Below this many elements the work is shorter than taking the GIL back may be.
constexpr npy_intp kReleaseGilFrom = 4096;

std::int64_t to_axis(nb::handle item) {
  if (PyBool_Check(item.ptr())) throw nb::type_error("an axis must be an integer, not a bool");
  const Py_ssize_t axis = PyNumber_AsSsize_t(item.ptr(), PyExc_OverflowError);
  if (axis == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return axis;
}

/// Raises NumPy's own error, whose attributes callers read.
std::int64_t in_range(std::int64_t axis, std::size_t rank) {
  if (axis >= -static_cast<std::int64_t>(rank) && axis < static_cast<std::int64_t>(rank))
    return axis;
  const nb::object type = nb::module_::import_("numpy.exceptions").attr("AxisError");
  PyErr_SetObject(type.ptr(), type(axis, rank).ptr());
  throw nb::python_error();
}

Axes to_axes(nb::handle axis, Op op, std::size_t rank) {
  if (axis.is_none()) return Axes::all();
  if (PyList_Check(axis.ptr())) return to_axes(nb::tuple(axis), op, rank);
  if (PyTuple_Check(axis.ptr())) {
    Dims axes;
    for (const nb::handle item : nb::borrow<nb::tuple>(axis))
      axes.push_back(in_range(to_axis(item), rank));
    return axes;
  }
  const std::int64_t only = to_axis(axis);
  // NumPy lets a lone 0 or -1 name the axis that a scalar lacks, except in mean.
  if (rank == 0 && (only == 0 || only == -1) && op != Op::mean) return Axes::none();
  return {in_range(only, rank)};
}

Scalar to_scalar(nb::handle value) {
  if (std::int64_t integer = 0; nb::try_cast(value, integer, false)) return integer;
  if (std::uint64_t integer = 0; nb::try_cast(value, integer, false)) return integer;
  const double real = PyFloat_AsDouble(value.ptr());
  if (real == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return real;
}

nb::object result_descr(Op op, PyArrayObject* input, DType input_dtype, nb::handle dtype) {
  if (!dtype.is_none()) {
    PyArray_Descr* asked = nullptr;
    if (PyArray_DescrConverter(dtype.ptr(), &asked) == 0) throw nb::python_error();
    return nb::steal(reinterpret_cast<PyObject*>(asked));
  }
  const DType usual = result_dtype(op, input_dtype);
  if (usual != DType::bfloat16) return descr_of(usual);
  const nb::handle own(reinterpret_cast<PyObject*>(PyArray_DESCR(input)));
  return PyArray_ISBYTESWAPPED(input) ? own.attr("newbyteorder")() : nb::borrow(own);
}

/// As in NumPy, the result's axes lie in memory in the order of the input's.
Dims strides_like(const View& input, const Axes& axes, const Dims& shape, DType dtype) {
  if (shape.size() < 2) return dense_strides(shape, dtype);
  const std::uint32_t mask = axes.mask(input.shape.size());
  Dims distances;
  for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
    if ((mask >> axis & 1U) == 0 || shape.size() == input.shape.size()) {
      distances.push_back(std::abs(input.strides[axis]));
    }
  }
  // Only axes with an order in memory change places, and only among themselves.
  PerAxis<std::size_t> order;
  PerAxis<std::size_t> movable;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    order.push_back(axis);
    if (shape[axis] > 1 && distances[axis] != 0) movable.push_back(axis);
  }
  PerAxis<std::size_t> sorted = movable;
  std::ranges::sort(sorted, {},
                    [&](std::size_t axis) { return std::pair(-distances[axis], axis); });
  for (std::size_t i = 0; i < movable.size(); ++i) order[movable[i]] = sorted[i];

  Dims permuted;
  for (const std::size_t axis : order) permuted.push_back(shape[axis]);
  const Dims dense = dense_strides(permuted, dtype);
  Dims strides = dense;
  for (std::size_t i = 0; i < order.size(); ++i) strides[order[i]] = dense[i];
  return strides;
}

/// The arguments that `reduce` and `explain` share.
struct Call {
  Call(std::string_view name, nb::handle x, nb::handle axis, bool keepdims, nb::handle dtype)
      : op(parse_op(name)),
        input(view_of<const void*>(as_array(x))),
        axes(to_axes(axis, op, input.shape.size())),
        descr(result_descr(op, as_array(x), input.dtype, dtype)),
        dtype(dtype_of(reinterpret_cast<PyArray_Descr*>(descr.ptr()))),
        shape(result_shape(input.shape, axes, keepdims)) {
    check_result_dtype(row_of(op), input.dtype, this->dtype);
  }

  [[nodiscard]] bool has_empty_sets() const {
    const std::uint32_t mask = axes.mask(input.shape.size());
    for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
      if ((mask >> axis & 1U) != 0 && input.shape[axis] == 0) return true;
    }
    return false;
  }

  Op op;
  View input;
  Axes axes;
  nb::object descr;
  DType dtype;
  Dims shape;
};

void check_empty_sets(const Call& call, bool has_initial) {
  if (!call.has_empty_sets()) return;
  if (row_of(call.op).result == ResultRule::input && !has_initial) {
    fail(ErrorCode::empty_reduction,
         "zero-size array to reduction operation {} which has no identity; give initial=",
         name_of(call.op));
  }
  // The level passes over the package's own two frames.
  if (call.op == Op::mean && PyErr_WarnEx(PyExc_RuntimeWarning, "Mean of empty slice", 3) != 0) {
    throw nb::python_error();
  }
}

void check_out(const Call& call, PyArrayObject* out, const MutableView& view) {
  if (view.dtype != call.dtype) {
    fail(ErrorCode::unsupported_dtype, "out has dtype {}, but the result is {}{}",
         name_of(view.dtype), name_of(call.dtype),
         lets_caller_choose_dtype(row_of(call.op)) ? "; dtype= sets that" : "");
  }
  if (view.shape != call.shape) {
    fail(ErrorCode::shape_mismatch, "out has shape {}, but the result has shape {}",
         to_string(view.shape), to_string(call.shape));
  }
  if (PyArray_FailUnlessWriteable(out, "out") != 0) throw nb::python_error();
}

nb::object reduce_array(std::string_view name, nb::handle x, nb::handle axis, nb::handle keepdims,
                        nb::handle dtype, nb::handle out, nb::handle initial, nb::handle last) {
  const Call call(name, x, axis, static_cast<bool>(nb::bool_(keepdims)), dtype);
  const npy_intp elements = PyArray_SIZE(as_array(x));
  if (elements == 0) check_empty_sets(call, !initial.is_none());
  Options options = {.last = static_cast<bool>(nb::bool_(last))};
  if (!initial.is_none()) options.initial = to_scalar(initial);

  nb::object result = out.is_none()
                          ? make_array(call.descr, call.shape,
                                       strides_like(call.input, call.axes, call.shape, call.dtype))
                          : nb::borrow(out);
  const MutableView output = view_of<void*>(as_array(result));
  if (!out.is_none()) check_out(call, as_array(out), output);
  {
    std::optional<nb::gil_scoped_release> unlocked;
    if (elements >= kReleaseGilFrom) unlocked.emplace();
    reduce(call.op, call.input, call.axes, output, options);
  }
  if (!out.is_none() || !call.shape.empty() || call.descr.is(raw_bfloat16())) return result;
  return nb::steal(PyArray_Return(as_array(result.release())));
}

std::string explain_array(std::string_view name, nb::handle x, nb::handle axis, nb::handle dtype) {
  const Call call(name, x, axis, false, dtype);
  const Dims strides = strides_like(call.input, call.axes, call.shape, call.dtype);
  return Plan(call.op, call.input, call.axes, {nullptr, call.dtype, call.shape, strides}).explain();
}

void raise_in_python(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyObject* type = PyExc_ValueError;
    if (error.code() == ErrorCode::unsupported_dtype) type = PyExc_TypeError;
    if (error.code() == ErrorCode::unsupported_op) type = PyExc_NotImplementedError;
    if (error.code() == ErrorCode::out_of_memory) type = PyExc_MemoryError;
    if (error.code() == ErrorCode::io) type = PyExc_OSError;
    // This, unlike PyErr_SetString, takes a path that is not UTF-8.
    PyErr_Format(type, "%s", error.what());
  }
}

}  // namespace
}  // namespace tenfold::python

NB_MODULE(_core, module) {
  using namespace tenfold;
  using namespace tenfold::python;
  using namespace nb::literals;
  import_numpy();
  nb::register_exception_translator(&raise_in_python);

  module.attr("version") = version();
  module.attr("max_threads") = max_threads;
  module.attr("raw_bfloat16") = raw_bfloat16();
  module.def("reduce", &reduce_array, "op"_a, "x"_a, "axis"_a.none(), "keepdims"_a,
             "dtype"_a.none(), "out"_a.none(), "initial"_a.none(), "last"_a);
  module.def("explain", &explain_array, "op"_a, "x"_a, "axis"_a.none(), "dtype"_a.none());
  module.def("check_dtype", [](nb::handle x) { dtype_of(PyArray_DESCR(as_array(x))); });
  module.def("from_dlpack", &from_dlpack);
  module.def("to_dlpack", &to_dlpack);
  module.def("set_num_threads", &set_num_threads);
  module.def("get_num_threads", &get_num_threads);
  module.def("instruction_set", &instruction_set);
  module.def("available_instruction_sets", &available_instruction_sets);
  define_model(module);
}
