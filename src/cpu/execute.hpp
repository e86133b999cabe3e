#pragma once

#include <string>

#include "cpu/program.hpp"
#include "tenfold/executor.hpp"

namespace tenfold::cpu {

/// Runs the program on these tensors, which may overlap. A null executor is the default pool.
void execute(const Program& program, const void* input, void* output, Executor* executor);

/// What `execute` would do, as text.
std::string explain(const Program& program, Executor* executor);

}  // namespace tenfold::cpu
