#pragma once

#include <nanobind/nanobind.h>

namespace tenfold::python {

/// The op table: a dict of fields for each row, which the package makes its `Op` from.
nanobind::list rows_of_ops();

}  // namespace tenfold::python
