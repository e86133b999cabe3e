#pragma once

#include <cstdint>

namespace tenfold::plan {

/// The size of a core's second-level cache. Only choices that cannot affect the bits may use it.
std::int64_t l2_cache_bytes();

}  // namespace tenfold::plan
