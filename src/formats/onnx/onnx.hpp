#pragma once

// ONNX files. All that Tenfold does not interpret is written back as the bytes that were read.

#include <filesystem>
#include <string>
#include <unordered_set>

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
  /// `ir_version` and `opset` are later than those in `bytes`.
  bool is_raised = false;
  /// The constants that `bytes` lists as inputs, and that a raised model must not.
  std::unordered_set<std::string_view> listed_constants = {};
};

/// Fills an empty module, which then borrows from `bytes` and from the document.
Document read(std::string_view bytes, const std::optional<std::filesystem::path>& path,
              graph::Module& module);

/// Makes the model one of a later opset, with the same meaning. Throws, naming the node, for an op
/// that changed on the way and that Tenfold cannot re-spell.
void raise_opset(Document& document, graph::Module& module, std::int64_t opset);

void save(const Document& document, const graph::Module& module, const std::filesystem::path& path);
std::string to_bytes(const Document& document, const graph::Module& module);

}  // namespace tenfold::onnx
