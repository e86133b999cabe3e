#include "cpu/threads/cpu_count.hpp"

#include <algorithm>

namespace tenfold::cpu {

int usable_cpus(const Affinity& affinity) {
  const int allowed = std::max(affinity.count(), 1);
  return std::min(allowed, cgroup_cpu_quota("/").value_or(allowed));
}

}  // namespace tenfold::cpu
