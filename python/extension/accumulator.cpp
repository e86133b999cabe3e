#include "accumulator.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "conventions.hpp"
#include "core/dtype_traits.hpp"
#include "cpu/tasks.hpp"

namespace tenfold::python {
namespace {

using Integers = std::optional<std::vector<std::int64_t>>;

void construct(Accumulator* place, std::string_view op, const Integers& axes, const Integers& shape,
               nb::handle dtype, bool last, nb::handle initial, double correction) {
  AccumulatorOptions options = {.last = last, .correction = correction};
  if (shape) options.shape = *shape;
  if (!dtype.is_none())
    options.dtype =
        dtype_of(reinterpret_cast<PyArray_Descr*>(result_descr(dtype, {}, nullptr).ptr()));
  if (!initial.is_none()) options.initial = to_scalar(initial);
  new (place) Accumulator(parse_op(op), axes ? Axes(*axes) : Axes::all(), options);
}

/// The package holds a lock, since the GIL is released.
void update(Accumulator& accumulator, nb::handle chunk, const Integers& offset, nb::handle where,
            bool alone) {
  const View view = view_of<const void*>(as_array(chunk));
  ChunkOptions options = {.executor = alone ? &cpu::serial_executor() : nullptr};
  if (offset) options.offset = *offset;
  if (!where.is_none()) options.mask = view_of<const void*>(as_array(where));
  if (options.mask) check_takes_mask(row_of(accumulator.op()), accumulator.options().initial);
  const nb::gil_scoped_release unlocked;
  accumulator.update(view, options);
}

nb::object result(const Accumulator& accumulator, bool keepdims) {
  const OpRow& row = row_of(accumulator.op());
  const Dims shape = accumulator.result_shape(keepdims);
  const auto fresh = [&](DType dtype) {
    return Result(row, descr_of(dtype), shape, dense_strides(shape, dtype), nb::none());
  };
  Result first = fresh(accumulator.result_dtype());
  std::optional<Result> second;
  if (row.form == Form::two_results) second = fresh(second_dtype(row, first.view().dtype));
  bool complete = false;
  {
    const nb::gil_scoped_release unlocked;
    complete = second ? accumulator.result(first.view(), second->view())
                      : accumulator.result(first.view());
  }
  // Integers are never NaN, so there were none.
  if (!complete && row.result == ResultRule::input && !is_float(first.view().dtype))
    fail_without_identity(row);
  if (!complete) report_starved(row, 1);
  return second ? nb::make_tuple(first.release(), second->release()) : first.release();
}

}  // namespace

void define_accumulator(nb::module_& module) {
  const auto any = nb::arg().none();
  nb::class_<Accumulator>(module, "Accumulator")
      .def("__init__", &construct, any, any, any, any, any, any, any)
      .def("update", &update, any, any, any, any)
      .def("merge", &Accumulator::merge, nb::call_guard<nb::gil_scoped_release>())
      .def("result", &result)
      .def("op", [](const Accumulator& accumulator) { return name_of(accumulator.op()); })
      .def("state_bytes", &Accumulator::state_bytes)
      .def("copy", [](const Accumulator& accumulator) { return accumulator; })
      .def("to_bytes",
           [](const Accumulator& accumulator) {
             const std::string bytes = accumulator.to_bytes();
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def_static("from_bytes", [](const nb::bytes& bytes) {
        return Accumulator::from_bytes({bytes.c_str(), bytes.size()});
      });
}

}  // namespace tenfold::python
