#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>

namespace tenfold {

/// For large, fresh memory, whose faults would take longer than the work on it if its pages were
/// small. It is only advice, so a refusal does not matter, and macOS takes none.
inline void ask_for_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t kHugePage = std::size_t{2} << 20U;
  if (std::align(kHugePage, kHugePage, start, bytes) != nullptr)
    madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

}  // namespace tenfold
