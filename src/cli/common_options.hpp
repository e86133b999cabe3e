#pragma once

// The options and the checks of values that several sub-commands share. They are inline because
// each file that includes CLI11 is slow to compile.

#include <CLI/CLI.hpp>
#include <string>

#include "cli/output_names.hpp"
#include "core/text.hpp"
#include "tenfold/tenfold.hpp"

namespace tenfold::cli {

/// Accepts the names that `parse` does, and gives its message for any other.
template <class Parse>
CLI::Validator one_of(Parse parse) {
  const auto check = [parse](const std::string& name) -> std::string {
    try {
      parse(name);
      return {};
    } catch (const Error& error) {
      return error.what();
    }
  };
  return {check, ""};
}

/// False unless all of the text is one number that fits.
template <class Number>
bool read_number(const std::string& text, Number& number) {
  const char* end = text.data() + text.size();
  const bool has_plus = text.starts_with('+') && !text.starts_with("+-");
  const auto parsed = read_leading(std::string_view(text).substr(has_plus ? 1 : 0), number);
  return parsed.ec == std::errc() && parsed.ptr == end;
}

/// CLI11 would read "010" as octal, and saturate a number that is too long.
inline CLI::Validator decimal() {
  const auto check = [](std::string& text) -> std::string {
    std::int64_t value = 0;
    if (!read_number(text, value)) return "'" + text + "' is not an integer";
    text = std::to_string(value);
    return {};
  };
  return {check, ""};
}

inline CLI::Validator not_empty() {
  return {[](const std::string& path) { return path.empty() ? "the path is empty" : ""; }, ""};
}

inline CLI::Validator named_for(const OutputFormat& format) {
  return one_of([&format](const std::string& path) { check_output_name(path, format); });
}

inline void add_threads(CLI::App& command, int& threads) {
  command
      .add_option("--threads", threads,
                  "Threads to use (default: TENFOLD_NUM_THREADS, or the usable CPUs)")
      ->transform(decimal())
      ->check(CLI::Range(1, max_threads));
}

}  // namespace tenfold::cli
