#pragma once

#include "cpu/affinity.hpp"
#include "cpu/cgroup.hpp"

namespace tenfold::cpu {

/// How many of these CPUs the quota of the process's cgroup lets it keep busy.
int usable_cpus(const Affinity& affinity);

}  // namespace tenfold::cpu
