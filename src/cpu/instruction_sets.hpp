#pragma once

#include <vector>

#include "cpu/kernel_table.hpp"

namespace tenfold::cpu {

/// The tables that this CPU can run, the best last.
std::vector<const KernelTable*> runnable_tables();

/// The best table at or below `cap`, an instruction set's name; null or empty for no cap.
const KernelTable& best_table(const char* cap);

/// `best_table` of the variable TENFOLD_ISA, which is read once.
const KernelTable& active_table();

}  // namespace tenfold::cpu
