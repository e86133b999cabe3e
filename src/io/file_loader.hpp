#pragma once

#include <memory>
#include <optional>

#include "io/mapped_file.hpp"

namespace tenfold::io {

/// Opens files that will be read long after the call returns. A mapped file that is rewritten
/// meanwhile is of no more use, so files are copied while they fit comfortably in memory:
/// up to 1 GiB together, or an eighth of the process's memory if that is less. The rest are mapped.
class FileLoader {
 public:
  std::shared_ptr<const MappedFile> load(const std::filesystem::path& path);

 private:
  /// The bytes that may still be copied, once a first file has been asked for.
  std::optional<std::size_t> room_;
};

}  // namespace tenfold::io
