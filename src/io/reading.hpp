#pragma once

#include <map>
#include <memory>
#include <optional>
#include <type_traits>

#include "io/bus_errors.hpp"
#include "io/file_version.hpp"

namespace tenfold::io {

/// Work on mapped files, which another program may shorten or rewrite meanwhile. It keeps track of
/// each file that its thread maps, and turns a change in one into an `Error`. Other threads may
/// read those files for it. No file can be mapped for reading outside of one.
class Reading {
 public:
  using Files = std::map<std::filesystem::path, std::shared_ptr<FileVersion>>;

  /// The work also reads these files, which an earlier reading mapped.
  explicit Reading(Files files = {});
  ~Reading();
  Reading(const Reading&) = delete;
  Reading& operator=(const Reading&) = delete;

  /// The newest on this thread.
  static Reading& current();
  /// Throws if a file of the current reading, if any, has changed. It comes before a result is
  /// given out: `run` and `NewFile` call it.
  static void check();

  /// Throws if the path led to another version earlier in this reading.
  std::shared_ptr<FileVersion> add(const std::filesystem::path& path, const Descriptor& file,
                                   const struct stat& status);
  [[nodiscard]] const Files& files() const { return files_; }

  /// Gives the result of `work`, unless a file has changed.
  template <class Work>
  auto run(const Work& work) const {
    if constexpr (std::is_void_v<decltype(work())>) {
      run_delivering(work);
      check();
    } else {
      auto result = run_delivering(work);
      check();
      return result;
    }
  }

  /// For work that gives out its own results, each after a check. A later change does no harm.
  template <class Work>
  auto run_delivering(const Work& work) const {
    try {
      return work();
    } catch (const std::exception&) {
      // A file that changes can look damaged in any way, so the change is the better message.
      check();
      throw;
    }
  }

 private:
  Files files_;
  /// Work without a mapped file makes no system call.
  std::optional<BusErrorScope> bus_errors_;
  Reading* outer_;
};

}  // namespace tenfold::io
