#include "plan/caches.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#endif
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <string>

#include "plan/tuning.hpp"

namespace tenfold::plan {
namespace {

/// A later core of AMD's counts as a Zen 5.
enum class Core : std::uint8_t { unknown, other, earlier_amd, zen_5 };

Core this_core() {
#if defined(__x86_64__)
  unsigned signature = 0;
  unsigned unused = 0;
  __builtin_cpu_init();
  if (__builtin_cpu_is("amd") && __get_cpuid(1, &signature, &unused, &unused, &unused) != 0) {
    constexpr unsigned kFamilyOfZen5 = 0x1A;
    const unsigned family = (signature >> 8U & 0xFU) + (signature >> 20U & 0xFFU);
    return family >= kFamilyOfZen5 ? Core::zen_5 : Core::earlier_amd;
  }
#endif
  return Core::other;
}

/// Not positive if the system does not tell.
std::int64_t reported_l2_bytes() {
#if defined(__APPLE__) && defined(__aarch64__)
  const auto of_fast_cores = [](const std::string& name) {
    std::int64_t value = 0;
    std::size_t size = sizeof value;
    sysctlbyname(("hw.perflevel0." + name).c_str(), &value, &size, nullptr, 0);
    return value;
  };
  // A cluster of cores shares one.
  return of_fast_cores("l2cachesize") / std::max<std::int64_t>(of_fast_cores("cpusperl2"), 1);
#else
#ifdef _SC_LEVEL2_CACHE_SIZE
  if (const std::int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) return bytes;
#endif
  // On Arm, the C library does not know.
  return l2_bytes_listed_in("/sys/devices/system/cpu/cpu0/cache");
#endif
}

}  // namespace

std::int64_t l2_bytes_listed_in(const std::string& folder) {
  for (int index = 0;; ++index) {
    const std::string cache = folder + "/index" + std::to_string(index);
    int level = 0;
    if (!(std::ifstream(cache + "/level") >> level)) return 0;
    // Linux always writes the size as in "1024K".
    std::int64_t kibibytes = 0;
    if (level == 2 && std::ifstream(cache + "/size") >> kibibytes) return kibibytes * 1024;
  }
}

std::int64_t l2_cache_bytes() {
  // Not a guarded static: a fork during its first use would leave the child waiting.
  static constinit std::atomic<std::int64_t> known = 0;
  std::int64_t bytes = known.load(std::memory_order_relaxed);
  if (bytes != 0) return bytes;
  bytes = std::max(reported_l2_bytes(), tuning::kLeastL2Bytes);
  known.store(bytes, std::memory_order_relaxed);
  return bytes;
}

Ahead ahead_in_each_of(std::size_t streams) {
  // Not a guarded static, for the same reason.
  static constinit std::atomic<Core> known = Core::unknown;
  Core core = known.load(std::memory_order_relaxed);
  if (core == Core::unknown) known.store(core = this_core(), std::memory_order_relaxed);
  const std::uint32_t all = core == Core::zen_5 ? tuning::kBytesAheadOnZen5 : tuning::kBytesAhead;
  const std::uint32_t each = all / (streams <= 2 ? 2 : streams <= 4 ? 4 : 8);
  return {core == Core::earlier_amd ? tuning::kMostAheadBeforeZen5 : each, each};
}

}  // namespace tenfold::plan
