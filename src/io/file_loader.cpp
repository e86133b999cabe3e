#include "io/file_loader.hpp"

#include <unistd.h>

#include <algorithm>

#include "cpu/threads/cgroup.hpp"

namespace tenfold::io {
namespace {

std::size_t most_to_copy() {
  constexpr std::int64_t kMostBytes = std::int64_t{1} << 30U;
  const std::int64_t installed = std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  const std::int64_t memory =
      std::min(installed, cpu::cgroup_memory_limit("/").value_or(installed));
  return static_cast<std::size_t>(std::clamp<std::int64_t>(memory / 8, 0, kMostBytes));
}

}  // namespace

std::shared_ptr<const MappedFile> FileLoader::load(const std::filesystem::path& path) {
  if (!room_) room_ = most_to_copy();
  auto file = std::make_shared<const MappedFile>(path, *room_);
  if (file->is_copy()) *room_ -= file->bytes().size();
  return file;
}

}  // namespace tenfold::io
