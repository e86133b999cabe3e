#include "io/scratch.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

namespace tenfold::io {

Scratch::Scratch(std::size_t size) {
  if (size <= kMostOnTheHeap) {
    small_.resize(size);
    return;
  }
  const std::filesystem::path folder = std::filesystem::temp_directory_path();
  std::string name = folder / "tenfold-XXXXXX";
  const Descriptor file(mkostemp(name.data(), O_CLOEXEC));
  if (file.number() < 0) fail_with_errno(folder, "make a temporary file in");
  unlink(name.c_str());
  if (!file.reserve(size)) fail_with_errno(folder, "find room for a temporary file in");
  file_.emplace(file, size, folder);
}

}  // namespace tenfold::io
