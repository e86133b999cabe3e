#include "cpu/cpu_count.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <limits>
#include <locale>
#include <string>
#include <thread>

namespace tenfold::cpu {
namespace {

namespace fs = std::filesystem;

std::ifstream open_plain(const fs::path& path) {
  std::ifstream file(path);
  file.imbue(std::locale::classic());
  return file;
}

/// No limit is written as "max" in version 2, and as -1 in version 1.
std::optional<std::int64_t> quota_in(const fs::path& group, bool unified) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (unified) {
    open_plain(group / "cpu.max") >> quota >> period;
  } else {
    open_plain(group / "cpu.cfs_quota_us") >> quota;
    open_plain(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return (quota - 1) / period + 1;
}

int affinity_count() {
#if defined(__linux__)
  // Room for the 8192 CPUs that Linux supports.
  std::array<cpu_set_t, 8> mask{};
  if (sched_getaffinity(0, sizeof mask, mask.data()) == 0) {
    return CPU_COUNT_S(sizeof mask, mask.data());
  }
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

}  // namespace

std::optional<int> cgroup_cpu_quota(const fs::path& root) {
  constexpr int kNone = std::numeric_limits<int>::max();
  std::int64_t tightest = kNone;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is "id:controllers:path"; version 2 lists no controllers.
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const fs::path mount = root / (unified ? "sys/fs/cgroup" : "sys/fs/cgroup/cpu");
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      tightest = std::min(tightest, quota_in(mount / group, unified).value_or(kNone));
      if (group.empty()) break;
    }
  }
  if (tightest == kNone) return std::nullopt;
  return static_cast<int>(tightest);
}

int usable_cpus() {
  const int allowed = std::max(affinity_count(), 1);
  return std::min(allowed, cgroup_cpu_quota("/").value_or(allowed));
}

}  // namespace tenfold::cpu
