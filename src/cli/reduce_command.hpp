#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tenfold::cli {

struct ReduceArguments {
  std::string op;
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

void run_reduce(const ReduceArguments& arguments);

}  // namespace tenfold::cli
