#include "io/scratch.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace tenfold::io {

Scratch::Scratch(std::size_t size) {
  constexpr std::size_t kMostOnTheHeap = std::size_t{32} << 20U;
  if (size <= kMostOnTheHeap) {
    small_.resize(size);
    return;
  }
  const std::filesystem::path folder = std::filesystem::temp_directory_path();
  std::string name = folder / "tenfold-XXXXXX";
  const Descriptor file(mkostemp(name.data(), O_CLOEXEC));
  if (file.number() < 0) fail_with_errno(folder, "make a temporary file in");
  unlink(name.c_str());
  // Without its room on the disk, a write to the mapping would end the process.
  errno = posix_fallocate(file.number(), 0, static_cast<off_t>(size));
  if (errno != 0) fail_with_errno(folder, "find room for a temporary file in");
  file_.emplace(file, size, folder);
}

}  // namespace tenfold::io
