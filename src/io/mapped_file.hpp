#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "io/bus_errors.hpp"

namespace tenfold::io {

/// Short reads and writes let a signal or an interrupt end the work promptly.
inline constexpr std::size_t kMostAtOnce = std::size_t{1} << 24U;

/// Throws an `Error` that names the file and, from errno, the cause.
[[noreturn]] void fail_with_errno(const std::filesystem::path& path, const char* doing);

/// Whether a file is what Git leaves in place of a large one that was not fetched.
inline bool is_git_lfs_pointer(std::string_view file) {
  return file.starts_with("version https://git-lfs");
}
inline constexpr const char* kGitLfsAdvice =
    "is a Git LFS pointer; fetch the real file with 'git lfs pull'";

/// Owns an open file.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  [[nodiscard]] int number() const { return number_; }
  /// Gives the file this size, with its room on the disk: a write to a mapping that lacks its room
  /// would end the process. False, with errno set, if there is none.
  [[nodiscard]] bool reserve(std::size_t size) const;
  /// False, with errno set, if a write has failed late.
  bool close();

 private:
  int number_;
};

class FileVersion;

/// A whole file in the address space. The system pages it in and out, so it may exceed memory.
class MappedFile {
 public:
  /// Maps an existing file as part of the current `Reading`. One of at most `copy_limit` bytes is
  /// copied instead, if the system grants the memory, so that nothing that later happens to the
  /// file can be seen.
  explicit MappedFile(const std::filesystem::path& path, std::size_t copy_limit = 0);
  /// Maps an open file for writing. If its file system cannot do that, this is a copy, which the
  /// caller must write out. `path` is for messages.
  MappedFile(const Descriptor& file, std::size_t size, const std::filesystem::path& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
  [[nodiscard]] std::string_view text() const {
    return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()};
  }

  [[nodiscard]] bool is_copy() const { return is_copy_; }
  /// Whether the bytes are a mapping, for reading, of the file that `path` now leads to.
  [[nodiscard]] bool maps(const std::filesystem::path& path) const;

 private:
  MappedFile() = default;
  bool try_map(std::size_t size, int protection, int flags, int descriptor);
  bool try_allocate(std::size_t size);

  std::span<std::byte> bytes_;
  bool is_copy_ = false;
  /// Only a mapping for reading has these.
  std::shared_ptr<FileVersion> version_;
  std::optional<GuardedRange> guard_;
};

}  // namespace tenfold::io
