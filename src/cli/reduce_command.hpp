#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tenfold/op.hpp"

namespace tenfold::cli {

struct ReduceArguments {
  /// One name, or several with commas between them.
  std::string ops;
  /// Shards along axis 0.
  std::vector<std::string> inputs;
  std::vector<std::int64_t> axes;
  bool no_axes = false;
  bool keepdims = false;
  std::optional<std::string> dtype;
  bool last = false;
  int threads = 0;
  double correction = 0;
  /// None, or one for each result.
  std::vector<std::string> outputs;
};

/// The names that `ReduceArguments::ops` may list.
std::vector<std::string_view> ops_of_one_array();
/// Throws for a name that is not among those.
std::vector<Op> parse_ops(const std::string& list);

void run_reduce(const ReduceArguments& arguments);

}  // namespace tenfold::cli
