#include "plan/caches.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "plan/tuning.hpp"

namespace tenfold::plan {

std::int64_t l2_cache_bytes() {
  // Not a guarded static: a fork during its first use would leave the child waiting.
  static constinit std::atomic<std::int64_t> known = 0;
  std::int64_t bytes = known.load(std::memory_order_relaxed);
  if (bytes != 0) return bytes;
#ifdef _SC_LEVEL2_CACHE_SIZE
  bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
  bytes = std::max(bytes, tuning::kLeastL2Bytes);
  known.store(bytes, std::memory_order_relaxed);
  return bytes;
}

std::uint32_t ahead_in_stream(std::uint32_t wanted) {
#if defined(__x86_64__)
  if (__builtin_cpu_is("amd")) return std::min(wanted, tuning::kMostAheadOnAmd);
#endif
  return wanted;
}

}  // namespace tenfold::plan
