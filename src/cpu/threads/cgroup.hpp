#pragma once

// The limits that a container or a batch system puts on the process. Each is the tightest from the
// process's cgroup, of version 1 or 2, up to the root. `root` is the folder that holds `proc` and
// `sys`.

#include <cstdint>
#include <filesystem>
#include <optional>

namespace tenfold::cpu {

/// In CPUs, rounded up.
std::optional<int> cgroup_cpu_quota(const std::filesystem::path& root);

/// In bytes.
std::optional<std::int64_t> cgroup_memory_limit(const std::filesystem::path& root);

}  // namespace tenfold::cpu
