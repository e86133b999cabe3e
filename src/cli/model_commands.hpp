#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tenfold::cli {

struct InspectArguments {
  std::string model;
  bool json = false;
  bool dot = false;
};

void run_inspect(const InspectArguments& arguments);

struct RunArguments {
  std::string model;
  /// Each is NAME=FILE.
  std::vector<std::string> inputs;
  bool reference = false;
  int threads = 0;
  std::string folder;
};

void run_model(const RunArguments& arguments);

struct OptimizeArguments {
  std::string input;
  std::string output;
  std::vector<std::string> passes;
  bool portable = false;
  std::optional<std::int64_t> opset;
};

void run_optimize(const OptimizeArguments& arguments);

struct ConvertArguments {
  std::string input;
  std::string output;
  std::optional<std::int64_t> opset;
};

void run_convert(const ConvertArguments& arguments);

}  // namespace tenfold::cli
