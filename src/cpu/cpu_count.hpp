#pragma once

#include <filesystem>
#include <optional>

namespace tenfold::cpu {

/// The CPUs that this process may keep busy: its affinity mask, limited by its cgroup's quota.
int usable_cpus();

/// The tightest CPU quota, rounded up, from the process's cgroup (version 1 or 2) up to the root.
/// `root` is the folder that holds `proc` and `sys`.
std::optional<int> cgroup_cpu_quota(const std::filesystem::path& root);

}  // namespace tenfold::cpu
