#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "formats/onnx/signatures.hpp"

namespace tenfold::graph {
struct Module;
}

namespace tenfold::onnx {

/// A new file for a module that Tenfold can run. Throws, naming the node, if the opset cannot say
/// it.
std::string convert(const graph::Module& original, std::optional<std::int64_t> asked);

}  // namespace tenfold::onnx
