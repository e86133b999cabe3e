#pragma once

#include "arrays.hpp"

namespace tenfold::python {

void define_describe(nb::module_& module);

}  // namespace tenfold::python
