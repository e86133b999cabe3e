#pragma once

// Kernels for single nodes. Unlike a compiled group, such a node costs the session's creation
// nothing, and stays in the graph, so that the runtime can save it.

#include <memory>

#include "runtime.hpp"

namespace tenfold::ort {

using Registry = std::unique_ptr<OrtKernelRegistry, void (*)(OrtKernelRegistry*)>;

Registry make_registry();

}  // namespace tenfold::ort
