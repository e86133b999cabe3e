#include "cpu/instruction_sets.hpp"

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

// The features that Highway lets the compiler use for each target.
[[maybe_unused]] bool has_avx2() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
}
[[maybe_unused]] bool has_avx512() {
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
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

std::vector<const KernelTable*> runnable_tables() {
  std::vector<const KernelTable*> tables;
#if defined(__x86_64__)
  __builtin_cpu_init();
#endif
#if defined(TENFOLD_WITH_baseline)
  if (__builtin_cpu_supports("ssse3")) tables.push_back(&baseline::kTable);
#endif
#if defined(TENFOLD_WITH_avx2)
  if (has_avx2()) tables.push_back(&avx2::kTable);
#endif
#if defined(TENFOLD_WITH_avx512)
  if (has_avx512()) tables.push_back(&avx512::kTable);
#endif
#if defined(TENFOLD_WITH_neon)
  tables.push_back(&neon::kTable);
#endif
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

}  // namespace tenfold::cpu
