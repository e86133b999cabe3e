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

/// Throws for a name that is not among `ops_of_one_array`.
std::vector<Op> parse_ops(const std::string& list);

void run_reduce(const ReduceArguments& arguments);

}  // namespace tenfold::cli
