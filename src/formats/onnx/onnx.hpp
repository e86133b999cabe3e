#pragma once

// ONNX files. All that Tenfold does not interpret is written back as the bytes that were read.

#include <filesystem>
#include <string>

#include "formats/onnx/external_data.hpp"
#include "graph/graph.hpp"

namespace tenfold::onnx {

/// What a file holds beside its graph.
struct Document {
  std::string_view bytes;
  std::int64_t ir_version = 0;
  /// Of the default domain; 0 if the model does not import it.
  std::int64_t opset = 0;
  /// Training updates the initializers, and refers to values by name.
  bool has_training = false;
  ExternalData external;
};

/// Fills an empty module, which then borrows from `bytes` and from the document.
Document read(std::string_view bytes, const std::optional<std::filesystem::path>& path,
              graph::Module& module);

void save(const Document& document, const graph::Module& module, const std::filesystem::path& path);
std::string to_bytes(const Document& document, const graph::Module& module);

}  // namespace tenfold::onnx
