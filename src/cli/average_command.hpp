#pragma once

#include "cli/reduce_command.hpp"

namespace tenfold::cli {

/// `tenfold reduce` with a weighted mean.
void run_average(const ReduceArguments& arguments);

}  // namespace tenfold::cli
