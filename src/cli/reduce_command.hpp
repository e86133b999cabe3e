#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tenfold/axes.hpp"
#include "tenfold/op.hpp"
#include "tenfold/options.hpp"

namespace tenfold::cli {

struct ReduceArguments {
  [[nodiscard]] Axes reduced_axes() const {
    return axes.empty() && !no_axes ? Axes::all() : Axes(axes);
  }

  /// One name, or several with commas between them.
  std::string ops;
  /// Shards along axis 0.
  std::vector<std::string> inputs;
  std::optional<std::string> tensor;
  std::vector<std::int64_t> axes;
  bool no_axes = false;
  bool keepdims = false;
  std::optional<std::string> dtype;
  std::optional<Scalar> initial;
  bool last = false;
  int threads = 0;
  double correction = 0;
  std::vector<double> q;
  std::string method = "linear";
  std::optional<std::int64_t> k;
  bool smallest = false;
  /// None, or one for each result.
  std::vector<std::string> outputs;
};

/// Takes one order statistic, or any of `ops_of_one_array`.
std::vector<Op> parse_ops(const std::string& list);

void run_reduce(const ReduceArguments& arguments);

}  // namespace tenfold::cli
