#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "formats/onnx/onnx.hpp"

namespace tenfold {

/// Whether a file is .npy, .npz or .safetensors, by its bytes or its extension in lower case.
bool holds_only_tensors(std::string_view bytes, std::string_view extension);

/// Fills an empty module from a file of any format. Only ONNX gives a document.
std::optional<onnx::Document> read_model(std::string_view bytes,
                                         const std::optional<std::filesystem::path>& path,
                                         graph::Module& module);

}  // namespace tenfold
