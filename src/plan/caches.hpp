#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace tenfold::plan {

/// The size of a core's second-level cache. Only choices that cannot affect the bits may use it.
std::int64_t l2_cache_bytes();

/// The size of L2 among the caches that Linux lists for a CPU in this folder of sysfs, or 0.
std::int64_t l2_bytes_listed_in(const std::string& folder);

/// How many bytes ahead this CPU prefetches best, in each of some streams that are read together.
struct Ahead {
  /// In a stream of adjacent bytes, which the CPU's own prefetchers follow too.
  std::uint32_t running;
  /// In any other.
  std::uint32_t broken;
};
Ahead ahead_in_each_of(std::size_t streams);

}  // namespace tenfold::plan
