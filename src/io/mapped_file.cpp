#include "io/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "io/reading.hpp"

namespace tenfold::io {
namespace {

/// Gives an empty file this size, and room for it. Returns the number of the error, or 0.
int allocate_blocks(int file, off_t size) {
#if defined(__APPLE__)
  fstore_t request = {F_ALLOCATEALL, F_PEOFPOSMODE, 0, size, 0};
  // Some file systems cannot set room aside.
  if (fcntl(file, F_PREALLOCATE, &request) != 0 && errno != ENOTSUP) return errno;
  return ftruncate(file, size) == 0 ? 0 : errno;
#else
  return posix_fallocate(file, 0, size);
#endif
}

void read_whole(const Descriptor& file, std::span<std::byte> room,
                const std::filesystem::path& path) {
  while (!room.empty()) {
    check_interrupt();
    const ssize_t count = read(file.number(), room.data(), std::min(room.size(), kMostAtOnce));
    if (count == 0) fail(ErrorCode::io, "{}: it shrank while it was being read", path.string());
    if (count < 0 && errno != EINTR) fail_with_errno(path, "read");
    if (count > 0) room = room.subspan(static_cast<std::size_t>(count));
  }
}

}  // namespace

void fail_with_errno(const std::filesystem::path& path, const char* doing) {
  const std::string cause = std::generic_category().message(errno);
  fail(ErrorCode::io, "{}: cannot {} it: {}", path.string(), doing, cause);
}

Descriptor::~Descriptor() { close(); }

bool Descriptor::reserve(std::size_t size) const {
  // A request that cannot be met would fill the disk, for other programs too, before it failed. A
  // file system without a fixed size reports no blocks at all.
  struct statvfs disk = {};
  const bool is_too_large = fstatvfs(number_, &disk) == 0 && disk.f_blocks > 0 &&
                            disk.f_frsize > 0 && size / disk.f_frsize > disk.f_bfree;
  errno = is_too_large ? ENOSPC : size > 0 ? allocate_blocks(number_, static_cast<off_t>(size)) : 0;
  return errno == 0;
}

bool Descriptor::close() { return number_ < 0 || ::close(std::exchange(number_, -1)) == 0; }

bool MappedFile::try_map(std::size_t size, int protection, int flags, int descriptor) {
  if (size == 0) return true;
  void* start = mmap(nullptr, size, protection, flags, descriptor, 0);
  if (start == MAP_FAILED) return false;
  bytes_ = {static_cast<std::byte*>(start), size};
  return true;
}

bool MappedFile::try_allocate(std::size_t size) {
  is_copy_ = try_map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  return is_copy_;
}

// Delegating makes the destructor run, and free the copy, if reading it fails.
MappedFile::MappedFile(const std::filesystem::path& path, std::size_t copy_limit) : MappedFile() {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status = {};
  if (file.number() < 0 || fstat(file.number(), &status) != 0) fail_with_errno(path, "open");
  if (S_ISDIR(status.st_mode)) fail(ErrorCode::io, "{}: is a folder, not a file", path.string());
  if (!S_ISREG(status.st_mode)) {
    fail(ErrorCode::io, "{}: is a pipe or a device, which cannot be mapped; save it to a file",
         path.string());
  }
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size <= copy_limit && try_allocate(size)) {
    read_whole(file, bytes_, path);
    FileVersion(path, file, status).check();
    return;
  }
  version_ = Reading::current().add(path, file, status);
  // FUSE with direct I/O refuses a shared mapping, and to a reader a private one is the same.
  if (!try_map(size, PROT_READ, MAP_PRIVATE, file.number())) fail_with_errno(path, "map");
  guard_.emplace(bytes_, version_->is_lost());
}

bool MappedFile::maps(const std::filesystem::path& path) const {
  struct stat status = {};
  return version_ && stat(path.c_str(), &status) == 0 && version_->is_same_file(status);
}

MappedFile::MappedFile(const Descriptor& file, std::size_t size,
                       const std::filesystem::path& path) {
  if (try_map(size, PROT_READ | PROT_WRITE, MAP_SHARED, file.number())) return;
  // ENODEV is the answer of a file system without shared mappings, such as FUSE with direct I/O.
  if (errno != ENODEV) fail_with_errno(path, "map");
  if (!try_allocate(size)) {
    fail(ErrorCode::out_of_memory,
         "{}: its file system cannot map it, and its {} bytes do not fit in memory", path.string(),
         size);
  }
}

MappedFile::~MappedFile() {
  // Once they are unmapped, the addresses may be the host's.
  guard_.reset();
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

}  // namespace tenfold::io
