#pragma once

#include <nanobind/nanobind.h>

namespace tenfold::python {

/// Adds the functions that reduce or normalise whole arrays, and `explain`.
void define_reductions(nanobind::module_& module);

}  // namespace tenfold::python
