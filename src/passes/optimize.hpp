#pragma once

#include "passes/editor.hpp"
#include "tenfold/optimize.hpp"

namespace tenfold::passes {

/// Throws, listing the passes, for a name that is none of them.
void check_pass_name(std::string_view name);

/// Runs the passes on the main graph and its subgraphs, until none finds more to do.
Optimization optimize(graph::Module& module, const Vocabulary& vocabulary,
                      const OptimizeOptions& options);

}  // namespace tenfold::passes
