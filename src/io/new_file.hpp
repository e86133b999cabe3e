#pragma once

#include <atomic>
#include <filesystem>
#include <optional>
#include <string>

#include "io/mapped_file.hpp"

namespace tenfold::io {

/// A file that is written beside its target and renamed into place, so a failure loses nothing.
/// It takes over the metadata of the file that it replaces.
class NewFile {
 public:
  explicit NewFile(const std::filesystem::path& target);
  ~NewFile();
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;

  /// Fill it by one of these two. `map` gives `size` zeros, whose room on the disk it has claimed.
  void append(std::string_view bytes);
  std::span<std::byte> map(std::size_t size);

  /// Does all that can fail, for lack of room or because a file of the current `Reading` has
  /// changed, so that several files can then be committed together.
  void finish();
  /// Without this call, the target is left as it was.
  void commit();

  /// For the handler of a signal that ends the program.
  static void remove_unfinished();

 private:
  void write_through(std::string_view bytes);

  std::filesystem::path shown_;
  /// With links followed, so that a link to the target stays a link.
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  bool replaces_;
  Descriptor file_;
  std::optional<MappedFile> mapping_;
  std::string buffer_;
  bool committed_ = false;
  std::atomic<NewFile*> older_ = nullptr;
  NewFile* newer_ = nullptr;
};

}  // namespace tenfold::io
