#pragma once

#include <string_view>

#include "tenfold/view.hpp"

namespace tenfold::cli {

/// Writes to standard output, and throws if that fails.
void print_text(std::string_view text);

/// Writes one line to standard error. A file's name in it cannot steer the terminal.
void print_message(std::string_view message);

/// Writes every element to standard output as nested lists, one innermost list to a line. A float
/// has the fewest digits that read back as the same float32 or float64. The view has its strides.
void print(const View& view);

}  // namespace tenfold::cli
