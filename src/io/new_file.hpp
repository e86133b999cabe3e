#pragma once

#include <filesystem>
#include <string>

#include "io/mapped_file.hpp"

namespace tenfold::io {

/// A file that is written beside its target and renamed into place, so a failure loses nothing.
class NewFile {
 public:
  /// The file starts as `size` zeros, whose room on the disk is claimed now.
  NewFile(const std::filesystem::path& target, std::size_t size);

  [[nodiscard]] std::span<std::byte> bytes() const { return mapping_.bytes(); }
  [[nodiscard]] const std::string& temporary_path() const { return temporary_.path; }

  /// Without this call, the target is left as it was.
  void commit();

 private:
  struct Temporary {
    Temporary(const std::filesystem::path& target, const std::filesystem::path& shown);
    ~Temporary();
    Temporary(const Temporary&) = delete;
    Temporary& operator=(const Temporary&) = delete;

    /// Empty once it has been renamed.
    std::string path;
    Descriptor file;
  };

  const Descriptor& prepare(std::size_t size) const;

  std::filesystem::path shown_;
  /// With links followed, so that a link to the target stays a link.
  std::filesystem::path target_;
  Temporary temporary_;
  MappedFile mapping_;
};

}  // namespace tenfold::io
