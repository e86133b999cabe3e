#pragma once

#include <string_view>

namespace tenfold::cuda {

/// Whether kernels that were built for a list such as "80-real 90", in CMake's words, load on a GPU
/// whose architecture is, for example, 86. A word such as "native" does not say, and counts as yes.
bool has_code_for(std::string_view built_for, int architecture);

}  // namespace tenfold::cuda
