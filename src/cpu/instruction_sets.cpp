#include "cpu/instruction_sets.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <string_view>

#include "core/fail.hpp"

namespace tenfold::cpu {

// clang-format off
namespace baseline { extern const KernelTable kTable; }
namespace avx2 { extern const KernelTable kTable; }
namespace avx512 { extern const KernelTable kTable; }
namespace neon { extern const KernelTable kTable; }
// clang-format on

namespace {

#if defined(__x86_64__)
constexpr std::array<std::string_view, 3> kLevels = {"baseline", "avx2", "avx512"};

/// Clang's `__builtin_cpu_supports` knows this feature only in its recent releases.
bool has_f16c() {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  return __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 && (ecx & bit_F16C) != 0;
}
#else
// NEON is AArch64's baseline.
constexpr std::array<std::string_view, 2> kLevels = {"baseline", "neon"};
#endif

std::ptrdiff_t level_of(std::string_view name) {
  const auto* found = std::ranges::find(kLevels, name);
  if (found == kLevels.end()) {
    fail(ErrorCode::invalid_argument, "TENFOLD_ISA is '{}', but must be one of {}", name,
         joined(kLevels));
  }
  return found - kLevels.begin();
}

}  // namespace

std::vector<CpuFeature> cpu_features() {
#if defined(__x86_64__)
  __builtin_cpu_init();
// The builtin takes only a literal.
#define TENFOLD_FEATURE(name, first_set) {name, first_set, __builtin_cpu_supports(name) != 0}
  // Highway does not name sse3 and popcnt, but to the compiler ssse3 and sse4.2 imply them.
  return {
      TENFOLD_FEATURE("sse2", "baseline"),   TENFOLD_FEATURE("sse3", "baseline"),
      TENFOLD_FEATURE("ssse3", "baseline"),  TENFOLD_FEATURE("sse4.1", "avx2"),
      TENFOLD_FEATURE("sse4.2", "avx2"),     TENFOLD_FEATURE("popcnt", "avx2"),
      TENFOLD_FEATURE("pclmul", "avx2"),     TENFOLD_FEATURE("aes", "avx2"),
      TENFOLD_FEATURE("avx", "avx2"),        TENFOLD_FEATURE("avx2", "avx2"),
      TENFOLD_FEATURE("bmi", "avx2"),        TENFOLD_FEATURE("bmi2", "avx2"),
      TENFOLD_FEATURE("fma", "avx2"),        {"f16c", "avx2", has_f16c()},
      TENFOLD_FEATURE("avx512f", "avx512"),  TENFOLD_FEATURE("avx512cd", "avx512"),
      TENFOLD_FEATURE("avx512vl", "avx512"), TENFOLD_FEATURE("avx512dq", "avx512"),
      TENFOLD_FEATURE("avx512bw", "avx512"),
  };
#undef TENFOLD_FEATURE
#else
  return {};
#endif
}

std::vector<const KernelTable*> runnable_tables(std::span<const CpuFeature> features) {
  std::vector<const KernelTable*> tables = {
#if defined(TENFOLD_WITH_baseline)
      &baseline::kTable,
#endif
#if defined(TENFOLD_WITH_avx2)
      &avx2::kTable,
#endif
#if defined(TENFOLD_WITH_avx512)
      &avx512::kTable,
#endif
#if defined(TENFOLD_WITH_neon)
      &neon::kTable,
#endif
  };
  for (const CpuFeature& feature : features) {
    if (feature.present) continue;
    std::erase_if(tables, [&](const KernelTable* table) {
      return level_of(table->name) >= level_of(feature.first_set);
    });
  }
  return tables;
}

const KernelTable& best_table(const char* cap) {
  const std::ptrdiff_t highest = cap == nullptr || *cap == 0 ? std::ssize(kLevels) : level_of(cap);
  const std::vector<const KernelTable*> tables = runnable_tables();
  if (tables.empty()) {
    fail(ErrorCode::unsupported_device,
         "this CPU has none of the instruction sets in this build; the baseline is SSSE3");
  }
  const KernelTable* best = tables.front();
  for (const KernelTable* table : tables) {
    if (level_of(table->name) <= highest) best = table;
  }
  return *best;
}

const KernelTable& active_table() {
  // Not a guarded static: a fork during its first use would leave the child waiting.
  static constinit std::atomic<const KernelTable*> active = nullptr;
  const KernelTable* table = active.load(std::memory_order_relaxed);
  if (table == nullptr) {
    table = &best_table(std::getenv("TENFOLD_ISA"));
    active.store(table, std::memory_order_relaxed);
  }
  return *table;
}

const KernelTable& with_narrower_vectors(const KernelTable& table) {
#if defined(TENFOLD_WITH_avx2) && defined(TENFOLD_WITH_avx512)
  if (&table == &avx512::kTable) return avx2::kTable;
#endif
  return table;  // NOLINT(bugprone-return-const-ref-from-parameter): no table is a temporary.
}

}  // namespace tenfold::cpu
