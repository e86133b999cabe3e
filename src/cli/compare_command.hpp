#pragma once

#include <span>

namespace tenfold::cli {

/// Replaces this process by the Python that has the runtimes. It returns only by throwing.
[[noreturn]] void compare_in_python(std::span<char* const> arguments);

}  // namespace tenfold::cli
