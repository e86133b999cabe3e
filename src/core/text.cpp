#include "core/text.hpp"

namespace tenfold {

std::string format_erased(fmt::string_view text, fmt::format_args args) {
  return fmt::vformat(text, args);
}

std::string to_string(const Dims& dims) { return formatted("[{}]", joined(dims)); }

std::string printable(std::string_view text) {
  constexpr std::size_t kShown = 300;
  const std::string literal = formatted("{:?}", text.substr(0, kShown));
  // A string literal also has quotes around it, and escapes quotes and backslashes.
  std::string shown;
  for (std::size_t i = 1; i + 1 < literal.size(); ++i) {
    if (literal[i] == '\\' && (literal[i + 1] == '\\' || literal[i + 1] == '"')) ++i;
    shown += literal[i];
  }
  return text.size() > kShown ? shown + "..." : shown;
}

std::string in_quotes(std::string_view text) { return formatted("'{}'", printable(text)); }

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower)
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  return lower;
}

}  // namespace tenfold
