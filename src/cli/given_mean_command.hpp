#pragma once

#include "cli/reduce_command.hpp"

namespace tenfold::cli {

/// `tenfold reduce` with a variance or a standard deviation, and `--mean`.
void run_with_given_mean(const ReduceArguments& arguments);

}  // namespace tenfold::cli
