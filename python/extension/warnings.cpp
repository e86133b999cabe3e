#include "warnings.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <string_view>
#include <vector>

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
  return nb::module_::import_("tenfold._call.settings").attr(name);
}

/// The largest magnitude, where NaN counts as 0.
double largest_in(const View& view) {
  if (!is_float(view.dtype) || view.device.type != DeviceType::cpu) return 0;
  const DType dtype = result_dtype(Op::nanmax, view.dtype);
  std::uint64_t least = 0;
  std::uint64_t greatest = 0;
  without_gil_if_long(element_count(view.shape), [&] {
    summarize({Op::nanmin, Op::nanmax}, view, Axes::all(), {{&least, dtype}, {&greatest, dtype}},
              {.initial = 0.0});
  });
  const auto magnitude_of = [dtype](const std::uint64_t& bits) {
    double magnitude = 0;
    reduce(Op::linf, {&bits, dtype}, Axes::none(), {&magnitude, DType::float64});
    return magnitude;
  };
  return std::max(magnitude_of(least), magnitude_of(greatest));
}

/// An infinity may also be the op's value for a set that is empty or adds to 0.
bool can_overflow(const OpRow& row, double largest_element, DType result) {
  if (row.result == ResultRule::input || row.op == Op::log_sum) return false;
  // These results are at most about twice an element.
  return row.accumulator != AccumulatorKind::exp_sum ||
         largest_element > largest_finite(result) / 2;
}

bool has_overflowed(const Cause& cause, List<MutableView> outputs) {
  std::vector<std::pair<const OpRow*, DType>> infinite;
  std::size_t next = 0;
  const auto check = [&](Op op) {
    const MutableView& output = outputs[next++];
    if (std::isinf(largest_in(output))) infinite.emplace_back(&row_of(op), output.dtype);
  };
  for (const Op op : cause.ops) {
    for (std::size_t i = 0; i < row_of(op).results; ++i) check(op);
  }
  if (is_weighted(row_of(cause.ops[0]))) {
    // A stream's weighted mean is infinite where its weights add to 0.
    if (cause.stream != nullptr) infinite.clear();
    if (next < outputs.size() && is_float(outputs[next].dtype)) check(Op::sum);
  }
  if (infinite.empty()) return false;
  if (cause.stream != nullptr && cause.stream->holds_infinity()) return false;
  const auto is_infinite = [](std::uint64_t word) {
    return std::isinf(std::bit_cast<double>(word));
  };
  if (cause.carry != nullptr && std::ranges::any_of(cause.carry->states, is_infinite)) return false;
  double largest = cause.operands.empty() ? largest_finite(DType::float64) : 0;
  for (const View& operand : cause.operands) largest = std::max(largest, largest_in(operand));
  return std::isfinite(largest) && std::ranges::any_of(infinite, [&](const auto& each) {
           return can_overflow(*each.first, largest, each.second);
         });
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
  if (call(nb::module_::import_("tenfold._call.errstate").attr("leaves_overflow_to_a_warning"))
          .is(Py_True))
    warn("overflow encountered in reduce");
}

}  // namespace tenfold::python
