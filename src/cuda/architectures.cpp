#include "cuda/architectures.hpp"

#include <algorithm>
#include <charconv>

namespace tenfold::cuda {
namespace {

bool covers(std::string_view entry, int architecture) {
  int built = 0;
  const auto [end, error] = std::from_chars(entry.data(), entry.data() + entry.size(), built);
  if (error != std::errc()) return true;
  const std::string_view suffix = entry.substr(static_cast<std::size_t>(end - entry.data()));
  // Code such as "90a" uses features that only that one architecture has.
  if (suffix.starts_with('a')) return architecture == built;
  // Machine code, and code for a family, stay within their major version. The driver compiles PTX
  // for any later GPU.
  const bool stays_in_major = suffix.starts_with('f') || suffix.ends_with("-real");
  return architecture >= built && (!stays_in_major || architecture / 10 == built / 10);
}

}  // namespace

bool has_code_for(std::string_view built_for, int architecture) {
  while (!built_for.empty()) {
    const std::string_view entry = built_for.substr(0, built_for.find(' '));
    if (covers(entry, architecture)) return true;
    built_for.remove_prefix(std::min(entry.size() + 1, built_for.size()));
  }
  return false;
}

}  // namespace tenfold::cuda
