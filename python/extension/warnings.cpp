#include "warnings.hpp"

#include <cmath>
#include <string_view>

#include "core/dtype_traits.hpp"
#include "core/float_limits.hpp"
#include "core/op_table.hpp"
#include "tenfold/reduce.hpp"
#include "tenfold/statistics.hpp"

namespace tenfold::python {
namespace {

namespace nb = nanobind;

/// The stack level of the nearest caller outside the package, at which a warning should point.
int level_of_users_frame() {
  int level = 1;
  nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  for (; frame.is_valid() && !frame.is_none(); frame = frame.attr("f_back"), ++level) {
    const nb::str module(frame.attr("f_globals").attr("get")("__name__"));
    if (!std::string_view(module.c_str()).starts_with("tenfold._")) break;
  }
  return level;
}

/// Calls a function of Python's that takes no arguments.
nb::object call(const nb::object& function) {
  nb::object result = nb::steal(enter_python([&] { return PyObject_CallNoArgs(function.ptr()); }));
  if (!result.is_valid()) throw nb::python_error();
  return result;
}

nb::object setting(const char* name) {
  return nb::module_::import_("tenfold._settings").attr(name);
}

bool has_infinity(const MutableView& output) {
  if (!is_float(output.dtype) || output.device.type != DeviceType::cpu) return false;
  std::uint64_t least = 0;
  std::uint64_t greatest = 0;
  const View all = {output.data,    output.dtype, output.shape,
                    output.strides, {},           output.byte_swapped};
  without_gil_if_long(element_count(output.shape), [&] {
    summarize({Op::nanmin, Op::nanmax}, all, Axes::all(),
              {{&least, output.dtype}, {&greatest, output.dtype}}, {.initial = 0.0});
  });
  const std::uint64_t sign = std::uint64_t{1} << (8 * size_of(output.dtype) - 1);
  return greatest == bits_of_infinity(output.dtype) ||
         least == (sign | bits_of_infinity(output.dtype));
}

/// Sums of exponentials raise the flag on purpose at an infinite element and at an empty set. Their
/// results are at most about twice an element, so only a large finite element makes one overflow.
bool can_overflow(const OpRow& row, const View* input, DType result) {
  if (row.accumulator != AccumulatorKind::exp_sum || input == nullptr) return true;
  double largest = 0;
  without_gil_if_long(element_count(input->shape),
                      [&] { reduce(Op::linf, *input, Axes::all(), {&largest, DType::float64}); });
  return std::isfinite(largest) && largest > largest_finite(result) / 2;
}

bool has_overflowed(const Cause& cause, List<MutableView> outputs) {
  std::size_t next = 0;
  for (const Op op : cause.ops) {
    const OpRow& row = row_of(op);
    for (std::size_t i = 0; i < row.results; ++i) {
      const MutableView& output = outputs[next++];
      if (has_infinity(output) && can_overflow(row, cause.input, output.dtype)) return true;
    }
  }
  return false;
}

}  // namespace

void warn(const char* message) {
  if (call(setting("is_quiet").attr("get")).is(Py_True)) return;
  const int level = level_of_users_frame();
  if (enter_python([&] { return PyErr_WarnEx(PyExc_RuntimeWarning, message, level); }) != 0)
    throw nb::python_error();
}

void report_any_infinity(const Cause& cause, List<MutableView> outputs) {
  if (!has_overflowed(cause, outputs)) return;
  if (call(nb::module_::import_("tenfold._errstate").attr("leaves_overflow_to_a_warning"))
          .is(Py_True))
    warn("overflow encountered in reduce");
}

}  // namespace tenfold::python
