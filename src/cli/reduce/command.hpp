#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/op_table.hpp"
#include "tenfold/axes.hpp"
#include "tenfold/options.hpp"

namespace tenfold::cli {

/// An array that an option names, such as the mask of `--where`.
struct SideOperand {
  [[nodiscard]] std::string tensor_option() const { return option + "-tensor"; }

  std::string option;
  std::optional<std::string> path = {};
  std::optional<std::string> tensor = {};
};

struct ReduceArguments {
  [[nodiscard]] Axes reduced_axes() const {
    if (!axes.empty() || no_axes) return axes;
    return ops[0] == Op::top_k ? Axes{-1} : Axes::all();
  }

  /// As they were given, with commas between them.
  std::string op_names;
  /// Only those that fold one operand come several at a time.
  std::vector<Op> ops;
  /// Shards along axis 0.
  std::vector<std::string> inputs;
  std::optional<std::string> tensor;
  SideOperand where = {"--where"};
  SideOperand weights = {"--weights"};
  SideOperand mean = {"--mean"};
  /// An op of two operands has one of these. The input is the first operand beside `other`, and the
  /// second beside `first`.
  SideOperand other = {"--other"};
  SideOperand first = {"--x"};
  std::vector<std::int64_t> axes;
  bool no_axes = false;
  bool keepdims = false;
  std::optional<DType> dtype;
  std::optional<Scalar> initial;
  bool last = false;
  bool returned = false;
  bool unbiased = false;
  bool pearson = false;
  int threads = 0;
  double correction = 0;
  std::vector<double> q;
  std::string method = "linear";
  std::optional<std::int64_t> k;
  bool smallest = false;
  bool unsorted = false;
  std::optional<double> scale;
  std::optional<std::int64_t> bins;
  std::vector<double> range;
  std::vector<Scalar> edges;
  std::optional<std::int64_t> minlength;
  /// None, or one for each result.
  std::vector<std::string> outputs;
};

/// The options must suit the ops.
void run_reduce(ReduceArguments arguments);

}  // namespace tenfold::cli
