#pragma once

#include <sys/stat.h>

#include <atomic>
#include <filesystem>

#include "io/mapped_file.hpp"

namespace tenfold::io {

/// A file as it was when it was opened. Its size and its time of modification tell of a change. To
/// rename it, replace it or remove it is none, since that leaves the opened contents whole.
class FileVersion {
 public:
  FileVersion(const std::filesystem::path& path, const Descriptor& file, const struct stat& status);

  [[nodiscard]] bool is_same_file(const struct stat& status) const;

  /// Throws if the file has been written to.
  void check() const;
  /// Throws unless a later opening, which gave this status, found the same version.
  void check_opened_again(const struct stat& status) const;

  /// Set by a bus error in a mapping of the file.
  [[nodiscard]] std::atomic<bool>& is_lost() { return is_lost_; }

 private:
  std::filesystem::path shown_;
  /// The way to the file if there is no descriptor to spare.
  std::filesystem::path absolute_;
  Descriptor file_;
  struct stat status_;
  std::atomic<bool> is_lost_ = false;
};

}  // namespace tenfold::io
