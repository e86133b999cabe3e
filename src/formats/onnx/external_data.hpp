#pragma once

#include <filesystem>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "io/file_loader.hpp"
#include "io/new_file.hpp"

namespace tenfold::onnx {

/// The files that hold a model's weights. Each is loaded once.
class ExternalData {
 public:
  /// Without a path, the model came as bytes and can have none.
  ExternalData() = default;
  explicit ExternalData(const std::optional<std::filesystem::path>& model);

  /// The bytes that a tensor's `external_data` entries name; `size` is what it needs, if known.
  std::string_view bytes_of(std::string_view tensor, std::optional<std::size_t> size);

  /// Prepares a copy of each file that a model at `target` would not find. The caller commits them.
  [[nodiscard]] std::list<io::NewFile> copy_beside(const std::filesystem::path& target) const;

  [[nodiscard]] bool empty() const { return files_.empty(); }

 private:
  const io::MappedFile& open(std::string_view location);

  std::optional<std::filesystem::path> model_;
  io::FileLoader loader_;
  /// By their path from the model's folder.
  std::map<std::filesystem::path, std::shared_ptr<const io::MappedFile>> files_;
};

}  // namespace tenfold::onnx
