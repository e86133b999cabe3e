#pragma once

#include <nanobind/nanobind.h>

namespace tenfold::python {

/// Adds the class `Accumulator`.
void define_accumulator(nanobind::module_& module);

}  // namespace tenfold::python
