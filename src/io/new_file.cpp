#include "io/new_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>

#include "core/fail.hpp"

namespace tenfold::io {
namespace {

namespace fs = std::filesystem;

fs::path checked_target(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!path.has_filename() || (fs::exists(status) && !fs::is_regular_file(status))) {
    fail(ErrorCode::io, "{}: cannot write it: it is not an ordinary file", path.string());
  }
  if (!fs::exists(status)) {
    if (!fs::is_symlink(path, error)) return path;
    fail(ErrorCode::io, "{}: cannot write it: it is a link to nothing", path.string());
  }
  if (access(path.c_str(), W_OK) != 0) fail_with_errno(path, "write");
  return fs::canonical(path);
}

}  // namespace

NewFile::Temporary::Temporary(const fs::path& target, const fs::path& shown)
    : path(target.parent_path() /
           formatted(".tenfold-{}-{:08x}", getpid(), std::random_device()())),
      file(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
  if (file.number() < 0) fail_with_errno(shown, "write");
}

NewFile::Temporary::~Temporary() {
  if (!path.empty()) unlink(path.c_str());
}

NewFile::NewFile(const fs::path& target, std::size_t size)
    : shown_(target),
      target_(checked_target(target)),
      temporary_(target_, shown_),
      mapping_(prepare(size), size, shown_) {}

/// A full disk must show here: through the mapping, it would be a signal.
const Descriptor& NewFile::prepare(std::size_t size) const {
  const int file = temporary_.file.number();
  if (struct stat old = {}; stat(target_.c_str(), &old) == 0) fchmod(file, old.st_mode & 0777U);
  errno = size > 0 ? posix_fallocate(file, 0, static_cast<off_t>(size)) : 0;
  if (errno != 0) fail_with_errno(shown_, "write");
  return temporary_.file;
}

void NewFile::commit() {
  if ((!bytes().empty() && msync(bytes().data(), bytes().size(), MS_SYNC) != 0) ||
      std::rename(temporary_.path.c_str(), target_.c_str()) != 0) {
    fail_with_errno(shown_, "write");
  }
  temporary_.path.clear();
}

}  // namespace tenfold::io
