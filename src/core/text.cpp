#include "core/text.hpp"

#if defined(__APPLE__)
#include <xlocale.h>
#endif

#include <cerrno>
#include <clocale>
#include <cmath>
#include <cstdlib>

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

std::from_chars_result read_leading(std::string_view text, double& number) {
  // `strtod_l` would also take a space or a plus sign in front, and hexadecimal digits.
  const bool is_led = text.find_first_of(" \t\n\v\f\r+") == 0;
  const std::string own(text.substr(0, is_led ? 0 : text.find_first_of("xX")));
  const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
  char* end = nullptr;
  errno = 0;
  const double found = strtod_l(own.c_str(), &end, plain);
  const bool is_out_of_range = errno == ERANGE && (found == 0 || std::isinf(found));
  freelocale(plain);
  const char* next = text.data() + (end - own.c_str());
  if (next == text.data()) return {next, std::errc::invalid_argument};
  if (is_out_of_range) return {next, std::errc::result_out_of_range};
  number = found;
  return {next, std::errc()};
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower)
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  return lower;
}

}  // namespace tenfold
