#pragma once

#include <nanobind/nanobind.h>

namespace tenfold::python {

void define_arrow(nanobind::module_& module);

}  // namespace tenfold::python
