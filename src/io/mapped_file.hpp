#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace tenfold::io {

/// Throws an `Error` that names the file and, from errno, the cause.
[[noreturn]] void fail_with_errno(const std::filesystem::path& path, const char* doing);

/// Owns an open file.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  [[nodiscard]] int number() const { return number_; }

 private:
  int number_;
};

/// A whole file in the address space. The system pages it in and out, so it may exceed memory.
class MappedFile {
 public:
  /// Maps an existing file for reading.
  explicit MappedFile(const std::filesystem::path& path);
  /// Maps an open file for writing. `path` is for messages.
  MappedFile(const Descriptor& file, std::size_t size, const std::filesystem::path& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

}  // namespace tenfold::io
