#pragma once

#include <nanobind/nanobind.h>

namespace tenfold::python {

void define_domains(nanobind::module_& module);

}  // namespace tenfold::python
