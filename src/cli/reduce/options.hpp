#pragma once

#include <CLI/CLI.hpp>

#include "cli/reduce/command.hpp"

namespace tenfold::cli {

/// Adds `tenfold reduce`, which fills in the arguments, checks that they suit the op, and runs.
void add_reduce(CLI::App& app, ReduceArguments& arguments);

}  // namespace tenfold::cli
