#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tenfold::cli {

struct ReduceArguments {
  std::string op;
  std::string input;
  std::vector<std::int64_t> axes;
  bool no_axes = false;
  bool keepdims = false;
  std::optional<std::string> dtype;
  bool last = false;
  int threads = 0;
  std::optional<std::string> output;
};

void run_reduce(const ReduceArguments& arguments);

}  // namespace tenfold::cli
