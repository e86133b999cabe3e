#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "graph/graph.hpp"

namespace tenfold::openvino {

/// Fills an empty module from IR versions 10 and 11, or 5 to 7. The `.bin` beside `path` is opened
/// if a constant needs it. Without that file, the model can be inspected but not run.
void read(std::string_view xml, const std::optional<std::filesystem::path>& path,
          graph::Module& module);

}  // namespace tenfold::openvino
