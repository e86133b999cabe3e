#include "io/new_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <mutex>
#include <random>
#include <utility>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "io/file_metadata.hpp"
#include "io/reading.hpp"

namespace tenfold::io {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kBufferBytes = std::size_t{1} << 16U;

/// The unfinished files, as a list that a signal handler can walk. The lock is for those who change
/// it.
std::atomic<NewFile*> newest = nullptr;
std::mutex list_lock;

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

NewFile::NewFile(const fs::path& target)
    : shown_(target),
      target_(checked_target(target)),
      temporary_(target_.parent_path() /
                 formatted(".tenfold-{}-{:08x}", getpid(), std::random_device()())),
      replaces_(access(target_.c_str(), F_OK) == 0),
      // The successor of a private file must not be open to others, even for a moment.
      file_(open(temporary_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
                 replaces_ ? 0600 : 0666)) {
  if (file_.number() < 0) fail_with_errno(shown_, "write");
  const std::scoped_lock lock(list_lock);
  older_ = newest.load();
  if (NewFile* older = older_) older->newer_ = this;
  newest = this;
}

NewFile::~NewFile() {
  if (!committed_) unlink(temporary_.c_str());
  const std::scoped_lock lock(list_lock);
  if (NewFile* older = older_) older->newer_ = newer_;
  (newer_ != nullptr ? newer_->older_ : newest) = older_.load();
}

void NewFile::remove_unfinished() {
  for (const NewFile* file = newest; file != nullptr; file = file->older_)
    unlink(file->temporary_.c_str());
}

std::span<std::byte> NewFile::map(std::size_t size) {
  if (!file_.reserve(size)) fail_with_errno(shown_, "write");
  return mapping_.emplace(file_, size, shown_).bytes();
}

void NewFile::append(std::string_view bytes) {
  if (buffer_.size() + bytes.size() > kBufferBytes) write_through(std::exchange(buffer_, {}));
  if (bytes.size() > kBufferBytes) return write_through(bytes);
  buffer_ += bytes;
}

void NewFile::write_through(std::string_view bytes) {
  while (!bytes.empty()) {
    check_interrupt();
    const ssize_t written =
        write(file_.number(), bytes.data(), std::min(bytes.size(), kMostAtOnce));
    if (written < 0 && errno != EINTR) fail_with_errno(shown_, "write");
    bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
  }
}

void NewFile::finish() {
  if (file_.number() < 0) return;
  Reading::check();
  write_through(std::exchange(buffer_, {}));
  if (mapping_ && mapping_->is_copy()) write_through(mapping_->text());
  mapping_.reset();
  if (replaces_) copy_metadata(target_, file_);
  // An earlier file must outlive a power cut until this one is on the disk.
  if ((replaces_ && fsync(file_.number()) != 0) || !file_.close()) fail_with_errno(shown_, "write");
}

void NewFile::commit() {
  finish();
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail_with_errno(shown_, "write");
  committed_ = true;
}

}  // namespace tenfold::io
