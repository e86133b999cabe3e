#pragma once

#include "cli/reduce/command.hpp"

namespace tenfold::cli {

/// For `histogram` and `bincount`.
void run_histogram(const ReduceArguments& arguments);

}  // namespace tenfold::cli
