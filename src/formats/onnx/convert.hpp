#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace tenfold::graph {
struct Module;
}

namespace tenfold::onnx {

inline constexpr std::int64_t kOldestWrittenOpset = 13;
inline constexpr std::int64_t kNewestOpset = 29;

/// A new file for a module that Tenfold can run. Throws, naming the node, if the opset cannot say
/// it.
std::string convert(const graph::Module& original, std::optional<std::int64_t> asked);

}  // namespace tenfold::onnx
