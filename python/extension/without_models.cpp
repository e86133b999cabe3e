// Stands in for model.cpp and describe.cpp, in a build that has only the kernel library.

#include <nanobind/stl/string.h>

#include "core/fail.hpp"
#include "describe.hpp"
#include "model.hpp"

namespace tenfold::python {

void define_model(nanobind::module_& module) {
  module.def("__getattr__", [](const std::string& name) {
    if (name != "Model" && name != "describe_tensors")
      throw nanobind::attribute_error(name.c_str());
    fail(ErrorCode::unsupported_op,
         "this Tenfold was built without models and data files; `make build` or `pip install .` "
         "builds all of it");
  });
}

void define_describe(nanobind::module_& /*module*/) {}

}  // namespace tenfold::python
