#pragma once

#include "cpu/threads/affinity.hpp"
#include "cpu/threads/cgroup.hpp"

namespace tenfold::cpu {

/// How many of these CPUs the quota of the process's cgroup lets it keep busy.
int usable_cpus(const Affinity& affinity);

}  // namespace tenfold::cpu
