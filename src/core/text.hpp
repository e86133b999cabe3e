#pragma once

#include <fmt/format.h>

#include <charconv>
#include <concepts>
#include <string>

#include "tenfold/dims.hpp"

namespace tenfold {

/// fmt's formatter, compiled once: inline, it adds seconds to the build of each file.
std::string format_erased(fmt::string_view text, fmt::format_args args);

template <class... Args>
std::string formatted(fmt::format_string<Args...> text, Args&&... args) {
  return format_erased(text, fmt::make_format_args(args...));
}

/// "a, b, c"
template <class Range>
std::string joined(const Range& items) {
  std::string text;
  for (const auto& item : items) text += formatted("{}{}", text.empty() ? "" : ", ", item);
  return text;
}

/// Reads the number that begins the text, as `std::from_chars` does. Apple's library has that only
/// for integers, before macOS 26.
std::from_chars_result read_leading(std::string_view text, double& number);

template <std::integral Integer>
std::from_chars_result read_leading(std::string_view text, Integer& number) {
  return std::from_chars(text.data(), text.data() + text.size(), number);
}

/// Of ASCII letters, in any locale.
std::string lower_case(std::string_view text);

/// "[2, 3]"
std::string to_string(const Dims& dims);

/// Text from a file, safe for a terminal: control characters and broken UTF-8 become escapes, and
/// what lies past 300 bytes becomes "...".
std::string printable(std::string_view text);

/// The same in single quotes.
std::string in_quotes(std::string_view text);

}  // namespace tenfold
