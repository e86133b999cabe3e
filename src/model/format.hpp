#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace tenfold {

enum class Format { onnx, tflite, openvino, caffe };

/// By the file's first bytes, or else by its name, so that a damaged file gets its own reader's
/// message. Throws for a file that holds only weights.
Format format_of(std::string_view bytes, const std::optional<std::filesystem::path>& path);

}  // namespace tenfold
