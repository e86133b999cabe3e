#pragma once

// NumPy's own DLPack functions refuse the dtypes that it lacks; these two pass their stand-ins.

#include <nanobind/nanobind.h>

namespace tenfold::python {

/// A NumPy view of the array in a DLPack capsule, which must lie in the host's memory. Only a
/// caller that knows the array's library can tell whether it is `writable`.
nanobind::object from_dlpack(nanobind::handle capsule, bool writable);

/// A DLPack array that shares a NumPy array's memory.
nanobind::object to_dlpack(nanobind::handle array);

}  // namespace tenfold::python
