#pragma once

#include <string>

#include "cpu/axes/program.hpp"
#include "tenfold/executor.hpp"

namespace tenfold::cpu {

/// Runs the program on tensors that do not overlap. A null executor is the default pool.
Outcome execute(const Program& program, const Addresses& addresses, Executor* executor);

/// What `execute` would do, as text.
std::string explain(const Program& program, Executor* executor);

}  // namespace tenfold::cpu
