#pragma once

#include "cli/reduce/operands.hpp"

namespace tenfold::cli {

/// Throws, as Python does, if a minimum or a maximum without `--initial` has a set in which no
/// element counts. The engine would give the identity, which is none of the input's values.
void check_extremes_have_elements(const ReduceArguments& arguments, const Operands& operands);

}  // namespace tenfold::cli
