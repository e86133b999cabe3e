#include "cpu/threads/cgroup.hpp"

#include <algorithm>
#include <fstream>
#include <limits>
#include <locale>
#include <string>

namespace tenfold::cpu {
namespace {

namespace fs = std::filesystem;

/// Nothing stands for no limit.
using Limit = std::optional<std::int64_t>;

std::ifstream open_plain(const fs::path& path) {
  std::ifstream file(path);
  file.imbue(std::locale::classic());
  return file;
}

/// No limit is written as "max" in version 2, and as -1 in version 1.
Limit quota_in(const fs::path& group, bool unified) {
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

/// No limit is written as "max" in version 2, and as a number beyond any memory in version 1.
Limit memory_in(const fs::path& group, bool unified) {
  std::int64_t bytes = 0;
  open_plain(group / (unified ? "memory.max" : "memory.limit_in_bytes")) >> bytes;
  return bytes > 0 ? Limit(bytes) : std::nullopt;
}

Limit tightest(const fs::path& root, const std::string& controller,
               Limit (*limit_in)(const fs::path& group, bool unified)) {
  Limit least;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is "id:controllers:path"; version 2 lists no controllers.
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find("," + controller + ",") == std::string::npos)
      continue;
    const fs::path mount = root / "sys/fs/cgroup" / (unified ? "" : controller);
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (const Limit own = limit_in(mount / group, unified))
        least = std::min(*own, least.value_or(*own));
      if (group.empty()) break;
    }
  }
  return least;
}

}  // namespace

std::optional<int> cgroup_cpu_quota(const fs::path& root) {
  const Limit quota = tightest(root, "cpu", &quota_in);
  if (!quota) return std::nullopt;
  return static_cast<int>(std::min<std::int64_t>(*quota, std::numeric_limits<int>::max()));
}

std::optional<std::int64_t> cgroup_memory_limit(const fs::path& root) {
  return tightest(root, "memory", &memory_in);
}

}  // namespace tenfold::cpu
