#include "io/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "core/fail.hpp"

namespace tenfold::io {
namespace {

std::span<std::byte> map(const Descriptor& file, std::size_t size, int protection,
                         const std::filesystem::path& path) {
  if (size == 0) return {};
  void* start = mmap(nullptr, size, protection, MAP_SHARED, file.number(), 0);
  if (start == MAP_FAILED) fail_with_errno(path, "map");
  return {static_cast<std::byte*>(start), size};
}

}  // namespace

void fail_with_errno(const std::filesystem::path& path, const char* doing) {
  const std::string cause = std::generic_category().message(errno);
  fail(ErrorCode::io, "{}: cannot {} it: {}", path.string(), doing, cause);
}

Descriptor::~Descriptor() { close(); }

bool Descriptor::close() { return number_ < 0 || ::close(std::exchange(number_, -1)) == 0; }

MappedFile::MappedFile(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status = {};
  if (file.number() < 0 || fstat(file.number(), &status) != 0) fail_with_errno(path, "open");
  if (S_ISDIR(status.st_mode)) fail(ErrorCode::io, "{}: is a folder, not a file", path.string());
  if (!S_ISREG(status.st_mode)) {
    fail(ErrorCode::io, "{}: is a pipe or a device, which cannot be mapped; save it to a file",
         path.string());
  }
  bytes_ = map(file, static_cast<std::size_t>(status.st_size), PROT_READ, path);
  identity_ = {status.st_dev, status.st_ino};
}

bool MappedFile::is(const std::filesystem::path& path) const {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 &&
         identity_ == decltype(identity_)(status.st_dev, status.st_ino);
}

MappedFile::MappedFile(const Descriptor& file, std::size_t size, const std::filesystem::path& path)
    : bytes_(map(file, size, PROT_READ | PROT_WRITE, path)) {}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

}  // namespace tenfold::io
