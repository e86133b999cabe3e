#pragma once

#include <optional>
#include <vector>

#include "io/mapped_file.hpp"

namespace tenfold::io {

/// Room that may exceed the heap. A large one is a mapped file without a name, in TMPDIR.
class Scratch {
 public:
  static constexpr std::size_t kMostOnTheHeap = std::size_t{32} << 20U;

  explicit Scratch(std::size_t size);

  [[nodiscard]] std::span<std::byte> bytes() { return file_ ? file_->bytes() : small_; }

 private:
  std::vector<std::byte> small_;
  std::optional<MappedFile> file_;
};

}  // namespace tenfold::io
