#pragma once

#include <cstdint>

namespace tenfold::plan {

/// The size of a core's second-level cache. Only choices that cannot affect the bits may use it.
std::int64_t l2_cache_bytes();

/// How far to prefetch in a stream of adjacent bytes: `wanted`, unless this CPU does best with
/// less.
std::uint32_t ahead_in_stream(std::uint32_t wanted);

}  // namespace tenfold::plan
