#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "cpu/kernel_table.hpp"

namespace tenfold::cpu {

/// An extension that the compiler may use in the kernels of `first_set`, and of the sets above it.
struct CpuFeature {
  std::string_view name;
  std::string_view first_set;
  bool present;
};

/// Each feature that Highway's targets turn on, and whether this CPU has it.
std::vector<CpuFeature> cpu_features();

/// The tables that a CPU with these features can run, the best last.
std::vector<const KernelTable*> runnable_tables(
    std::span<const CpuFeature> features = cpu_features());

/// The best table at or below `cap`, an instruction set's name; null or empty for no cap.
const KernelTable& best_table(const char* cap);

/// `best_table` of the variable TENFOLD_ISA, which is read once.
const KernelTable& active_table();

/// A table with vectors of 32 bytes that gives the same bits, if `table` has wider ones; or itself.
const KernelTable& with_narrower_vectors(const KernelTable& table);

}  // namespace tenfold::cpu
