#pragma once

#include <nanobind/nanobind.h>

namespace tenfold::python {

void define_order_statistics(nanobind::module_& module);

}  // namespace tenfold::python
