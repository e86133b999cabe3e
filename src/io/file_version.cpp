#include "io/file_version.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "core/fail.hpp"

namespace tenfold::io {
namespace {

/// A descriptor follows a file that is renamed. But an input may have thousands of files, and most
/// of the process's descriptors belong to the host.
int duplicate_if_plenty(const Descriptor& file) {
  return file.number() < sysconf(_SC_OPEN_MAX) / 4 ? fcntl(file.number(), F_DUPFD_CLOEXEC, 0) : -1;
}

std::pair<std::int64_t, std::int64_t> time_written(const struct stat& status) {
#if defined(__APPLE__)
  return {status.st_mtimespec.tv_sec, status.st_mtimespec.tv_nsec};
#else
  return {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
#endif
}

}  // namespace

FileVersion::FileVersion(const std::filesystem::path& path, const Descriptor& file,
                         const struct stat& status)
    : shown_(path), file_(duplicate_if_plenty(file)), status_(status) {
  if (file_.number() < 0) absolute_ = std::filesystem::absolute(path);
}

bool FileVersion::is_same_file(const struct stat& status) const {
  return status.st_dev == status_.st_dev && status.st_ino == status_.st_ino;
}

void FileVersion::check() const {
  struct stat now = {};
  const int failure =
      file_.number() >= 0 ? fstat(file_.number(), &now) : stat(absolute_.c_str(), &now);
  if (failure == 0 && is_same_file(now)) check_opened_again(now);
  if (is_lost_) {
    fail(ErrorCode::io, "{}: it changed while it was being read, or its disk failed",
         shown_.string());
  }
}

void FileVersion::check_opened_again(const struct stat& status) const {
  if (!is_same_file(status) || status.st_size != status_.st_size ||
      time_written(status) != time_written(status_))
    fail(ErrorCode::io, "{}: it changed while it was being read", shown_.string());
}

}  // namespace tenfold::io
