#include "core/text.hpp"

namespace tenfold {

std::string format_erased(fmt::string_view text, fmt::format_args args) {
  return fmt::vformat(text, args);
}

std::string to_string(const Dims& dims) { return formatted("[{}]", joined(dims)); }

}  // namespace tenfold
