#pragma once

#include <string>

#include "cpu/program.hpp"
#include "tenfold/executor.hpp"

namespace tenfold::cpu {

/// Runs the program on these tensors, which may overlap. A null executor is the default pool.
/// Returns whether some set was *starved*: it had too few elements that count for its mean,
/// variance or extreme, or weights that add to 0.
bool execute(const Program& program, const Tensors& tensors, Executor* executor);

/// What `execute` would do, as text.
std::string explain(const Program& program, Executor* executor);

}  // namespace tenfold::cpu
