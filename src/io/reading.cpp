#include "io/reading.hpp"

#include <utility>

#include "core/fail.hpp"

namespace tenfold::io {
namespace {

thread_local Reading* newest_reading = nullptr;

}  // namespace

Reading::Reading(Files files)
    : files_(std::move(files)), outer_(std::exchange(newest_reading, this)) {
  if (!files_.empty()) bus_errors_.emplace();
}

Reading::~Reading() { newest_reading = outer_; }

Reading& Reading::current() {
  if (newest_reading == nullptr) fail(ErrorCode::internal, "a file is mapped outside a reading");
  return *newest_reading;
}

void Reading::check() {
  if (newest_reading == nullptr) return;
  for (const auto& [path, version] : newest_reading->files_) version->check();
}

std::shared_ptr<FileVersion> Reading::add(const std::filesystem::path& path, const Descriptor& file,
                                          const struct stat& status) {
  if (!bus_errors_) bus_errors_.emplace();
  if (const auto known = files_.find(path); known != files_.end()) {
    known->second->check_opened_again(status);
    return known->second;
  }
  return files_.emplace(path, std::make_shared<FileVersion>(path, file, status)).first->second;
}

}  // namespace tenfold::io
