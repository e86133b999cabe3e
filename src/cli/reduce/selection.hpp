#pragma once

#include "cli/reduce/command.hpp"

namespace tenfold::cli {

/// `tenfold reduce` with an order statistic.
void run_selection(const ReduceArguments& arguments);

}  // namespace tenfold::cli
