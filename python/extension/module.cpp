// tenfold._core: applies NumPy's conventions to NumPy arrays, and calls the engine.

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "accumulator.hpp"
#include "arrays.hpp"
#include "arrow.hpp"
#include "conventions.hpp"
#include "core/bins.hpp"
#include "core/op_table.hpp"
#include "core/selection.hpp"
#include "core/series.hpp"
#include "describe.hpp"
#include "dlpack.hpp"
#include "gil.hpp"
#include "model.hpp"
#include "ops.hpp"
#include "reductions.hpp"
#include "search.hpp"

namespace tenfold::python {
namespace {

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
    if (error.code() == ErrorCode::overflow) type = PyExc_OverflowError;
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
  watch_process();
  nb::register_exception_translator(&raise_in_python);

  module.attr("version") = version();
  module.attr("max_threads") = max_threads;
  module.attr("max_groups") = kMostGroups;
  module.attr("stand_ins") = stand_ins();
  module.def("require_cuda", [] { require_device(DeviceType::cuda); });
  module.def("cuda_status", &cuda_status);
  module.attr("ops") = rows_of_ops();
  nb::list picking_methods;
  for (const std::string_view name : quantile_methods()) {
    if (picks_an_element(parse_quantile_method(name))) picking_methods.append(name);
  }
  module.attr("picking_methods") = nb::tuple(picking_methods);
  module.def("report_too_few_elements",
             [](std::string_view op) { report_too_few_elements(row_of(parse_op(op))); });
  module.def("check_initial_for_mask",
             [](std::string_view op) { check_initial_for_mask(row_of(parse_op(op))); });
  module.def("checked_bins", &checked_bins);
  module.def("check_dtype",
             [](nb::handle x) { return name_of(dtype_of(PyArray_DESCR(as_array(x)))); });
  module.def("from_dlpack", &from_dlpack, nb::arg().none(), nb::arg());
  module.def("to_dlpack", &to_dlpack);
  module.def("set_num_threads", &set_num_threads);
  module.def("get_num_threads", &get_num_threads);
  module.def("instruction_set", &instruction_set);
  module.def("available_instruction_sets", &available_instruction_sets);
  define_reductions(module);
  define_search(module);
  define_arrow(module);
  define_accumulator(module);
  define_model(module);
  define_describe(module);
}
