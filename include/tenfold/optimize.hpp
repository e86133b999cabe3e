#pragma once

// The arguments and the record of `Model::optimize`.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tenfold/export.h"

namespace tenfold {

struct PassInfo {
  std::string_view name;
  bool on_by_default;
  std::string_view summary;
};

/// In the order in which they run.
TENFOLD_API std::vector<PassInfo> optimizer_passes();

/// New members are added at the end, so set these by name.
struct OptimizeOptions {
  /// Names of passes, among which "default" and "all" stand for several. Nothing means "default".
  std::optional<std::vector<std::string>> passes = {};
  /// Instead of the passes, re-spell each reduction in the form that all engines read alike.
  bool portable = false;
  /// First raise the whole model to this opset, so that later ops can be formed. It throws, naming
  /// the node, if an op's meaning changed on the way and Tenfold cannot re-spell it.
  std::optional<std::int64_t> opset = {};
};

/// What an optimization did.
struct Optimization {
  /// Each pass that ran, and how many rewrites it made.
  std::vector<std::pair<std::string, std::size_t>> rewrites = {};
  std::size_t nodes_before = 0;
  std::size_t nodes_after = 0;
  /// With `portable`: a message for each reduction that could not be re-spelled.
  std::vector<std::string> not_portable = {};
  /// A message for each kind of formula that was found and not rewritten, with the reason.
  std::vector<std::string> left = {};
};

}  // namespace tenfold
