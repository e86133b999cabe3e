#pragma once

#include <nanobind/nanobind.h>

namespace tenfold::python {

/// Adds the class `Model`.
void define_model(nanobind::module_& module);

}  // namespace tenfold::python
