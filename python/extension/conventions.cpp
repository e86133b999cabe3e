#include "conventions.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/dtype_traits.hpp"
#include "core/fail.hpp"
#include "gil.hpp"
#include "warnings.hpp"

namespace tenfold::python {
namespace {

/// Raises NumPy's own error, whose attributes callers read.
std::int64_t in_range(std::int64_t axis, std::size_t rank) {
  if (axis >= -static_cast<std::int64_t>(rank) && axis < static_cast<std::int64_t>(rank))
    return axis;
  const nb::object type = nb::module_::import_("numpy.exceptions").attr("AxisError");
  const nb::tuple arguments = nb::make_tuple(axis, rank);
  const nb::object error =
      nb::steal(enter_python([&] { return PyObject_CallObject(type.ptr(), arguments.ptr()); }));
  if (error.is_valid()) PyErr_SetObject(type.ptr(), error.ptr());
  throw nb::python_error();
}

/// NumPy's name for a minimum or a maximum, which callers match on in its messages.
const char* ufunc_of(const OpRow& row) {
  const bool is_least = row_of(row.parts[0]).accumulator == AccumulatorKind::minimum;
  if (row.elements == Elements::not_nan) return is_least ? "fmin" : "fmax";
  return is_least ? "minimum" : "maximum";
}

}  // namespace

std::int64_t to_axis(nb::handle item) {
  if (PyBool_Check(item.ptr())) throw nb::type_error("an axis must be an integer, not a bool");
  const Py_ssize_t axis =
      enter_python([&] { return PyNumber_AsSsize_t(item.ptr(), PyExc_OverflowError); });
  if (axis == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return axis;
}

Axes to_axes(nb::handle axis, const OpRow& row, std::size_t rank) {
  if (axis.is_none()) return Axes::all();
  if (PyList_Check(axis.ptr())) return to_axes(nb::tuple(axis), row, rank);
  if (PyTuple_Check(axis.ptr())) {
    Dims axes;
    for (const nb::handle item : nb::borrow<nb::tuple>(axis))
      axes.push_back(in_range(to_axis(item), rank));
    return axes;
  }
  const std::int64_t only = to_axis(axis);
  // NumPy lets a lone 0 or -1 name the axis that a scalar lacks, except in mean and var.
  if (rank == 0 && (only == 0 || only == -1) && row.op != Op::mean &&
      !row.options.has(Option::correction) && !row.options.has(Option::k))
    return Axes::none();
  return {in_range(only, rank)};
}

Scalar to_scalar(nb::handle value) {
  if (std::int64_t integer = 0; nb::try_cast(value, integer, false)) return integer;
  if (std::uint64_t integer = 0; nb::try_cast(value, integer, false)) return integer;
  const double real = PyFloat_AsDouble(value.ptr());
  if (real == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return real;
}

nb::object descr_named(nb::handle dtype) {
  // NumPy knows this name only if the package ml_dtypes has been imported.
  if (PyUnicode_Check(dtype.ptr()) &&
      PyUnicode_CompareWithASCIIString(dtype.ptr(), "bfloat16") == 0)
    return nb::borrow(raw_bfloat16());
  PyArray_Descr* asked = nullptr;
  if (PyArray_DescrConverter(dtype.ptr(), &asked) == 0) throw nb::python_error();
  return nb::steal(reinterpret_cast<PyObject*>(asked));
}

Dims strides_like(const View& input, const ResultInfo& result, DType dtype) {
  const Dims& shape = result.shape;
  if (shape.size() < 2) return dense_strides(shape, dtype);
  Dims distances;
  for (const std::int64_t axis : result.input_axes)
    distances.push_back(axis < 0 ? 0 : std::abs(input.strides[static_cast<std::size_t>(axis)]));
  // An axis of extent 1 or stride 0 has no order in memory, so it stays in its place.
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

Result::Result(const OpRow& row, nb::handle descr, const Dims& shape, const Dims& strides,
               nb::handle out)
    : array_(out.is_none() ? make_array(descr, shape, strides) : nb::borrow(out)),
      view_(view_of<void*>(as_array(array_))),
      as_scalar_(out.is_none() && shape.empty() && !descr.is(raw_bfloat16())) {
  if (out.is_none()) return;
  if (is_float8(view_.dtype)) refuse_float8(view_.dtype);
  if (view_.shape != shape) {
    fail(ErrorCode::shape_mismatch, "out has shape {}, but the result has shape {}",
         to_string(view_.shape), to_string(shape));
  }
  if (PyArray_FailUnlessWriteable(as_array(out), "out") != 0) throw nb::python_error();
  if (view_.dtype == dtype_of(descr)) return;
  if (PyArray_CanCastTypeTo(reinterpret_cast<PyArray_Descr*>(descr.ptr()),
                            PyArray_DESCR(as_array(out)), NPY_SAME_KIND_CASTING) == 0) {
    fail(ErrorCode::unsupported_dtype, "out has dtype {}, but the result of {} is {}",
         name_of(view_.dtype), row.name, name_of(dtype_of(descr)));
  }
  before_cast_ = make_array(descr, shape, strides);
  view_ = view_of<void*>(as_array(before_cast_));
}

nb::object Result::release() {
  if (before_cast_.is_valid() && is_integer(view_.dtype) && PyArray_ISINTEGER(as_array(array_))) {
    // A sum over no axis converts each element, and unlike NumPy's cast refuses to wrap it.
    const MutableView out = view_of<void*>(as_array(array_));
    try {
      without_gil_if_long(element_count(out.shape), [&] {
        reduce(Op::sum, {view_.data, view_.dtype, view_.shape, view_.strides}, Axes::none(), out);
      });
    } catch (const Error& error) {
      if (error.code() != ErrorCode::overflow) throw;
      fail(ErrorCode::overflow, "a result does not fit the {} of out", name_of(out.dtype));
    }
    return std::move(array_);
  }
  if (before_cast_.is_valid() &&
      enter_python([&] { return PyArray_CopyInto(as_array(array_), as_array(before_cast_)); }) != 0)
    throw nb::python_error();
  return as_scalar_ ? nb::steal(PyArray_Return(as_array(array_.release()))) : std::move(array_);
}

void fail_without_identity(const OpRow& row) {
  fail(ErrorCode::empty_reduction,
       "zero-size array to reduction operation {} which has no identity; give initial=",
       ufunc_of(row));
}

void fail_for_hidden_set() {
  fail(ErrorCode::empty_reduction,
       "the mask hides the whole of a set, and a minimum or a maximum has no identity; give "
       "initial=");
}

void check_initial_for_mask(const OpRow& row) {
  if (!row.is_extreme || row.results > 1) return;
  fail(ErrorCode::invalid_argument,
       "reduction operation '{}' does not have an identity, so to use a where mask one has to "
       "specify 'initial'",
       ufunc_of(row));
}

void report_too_few_elements(const OpRow& row) {
  const bool skips = row.elements == Elements::not_nan;
  if (row.is_extreme && !skips) fail_without_identity(row);
  if (is_weighted(row) && !skips) {
    PyErr_SetString(PyExc_ZeroDivisionError, "Weights sum to zero, can't be normalized");
    throw nb::python_error();
  }
  if (row.needs == Needs::more_than_the_correction)
    return warn(skips ? "Degrees of freedom <= 0 for slice." : "Degrees of freedom <= 0 for slice");
  if (is_weighted(row)) return warn("Mean of empty slice, or of one whose weights sum to zero");
  if (row.plain == Op::mean) return warn("Mean of empty slice");
  if (skips) return warn("All-NaN slice encountered");
  warn(selects(row) ? "Quantile of empty slice" : formatted("{} of empty slice", row.name).c_str());
}

}  // namespace tenfold::python
