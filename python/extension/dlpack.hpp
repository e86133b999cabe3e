#pragma once

// NumPy's own DLPack functions refuse bfloat16; these two pass it as `raw_bfloat16()`.

#include <nanobind/nanobind.h>

namespace tenfold::python {

/// A read-only NumPy view of a DLPack array on the CPU.
nanobind::object from_dlpack(nanobind::handle source);

/// A DLPack array that shares a NumPy array's memory.
nanobind::object to_dlpack(nanobind::handle array);

}  // namespace tenfold::python
