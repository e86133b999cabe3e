#pragma once

#include "cli/reduce/command.hpp"

namespace tenfold::cli {

/// `tenfold reduce` with ops that fold one operand.
void run_folds(const ReduceArguments& arguments);

}  // namespace tenfold::cli
