#pragma once

// How a group of the runtime's nodes is computed. It keeps nothing of the runtime's graph.

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "assumption.hpp"
#include "graph/axis_set.hpp"

namespace tenfold::ort {

using graph::kOmitted;
using graph::ValueId;

/// A reduction whose axes may come at run time.
struct ReduceStep {
  graph::Reduction reduction;
  ValueId input;
  ValueId axes;
};

/// A reduction of one or two operands that stands for several nodes.
struct FusedStep {
  Op op;
  ValueId input;
  ValueId other;
  graph::AxisSet axes;
  bool keepdims;
  /// The result is then divided by the number of elements.
  bool averages = false;
  /// Of `max_argmax` and `min_argmin`.
  ValueId indices = kOmitted;
  bool indices_keepdims = false;
  bool last = false;
};

struct NormalizeStep {
  Op op;
  ValueId input;
  graph::AxisSet axes;
  std::optional<double> epsilon = {};
  ValueId scale = kOmitted;
  ValueId bias = kOmitted;
};

/// A view, or an op on small tensors, as the interpreter runs it.
struct InterpretedStep {
  graph::Node node;
};

struct Step {
  std::variant<ReduceStep, FusedStep, NormalizeStep, InterpretedStep> work;
  ValueId result;
  DType dtype;
};

struct Recipe {
  std::vector<Step> steps;
  /// What the steps take for granted about the group's inputs.
  std::map<ValueId, Assumption> assumptions = {};
  /// The group's own nodes in order, each with its result's type, for when an assumption fails.
  std::vector<std::pair<graph::Node, DType>> unfused = {};
  /// Owns the text that nodes refer to.
  std::shared_ptr<const void> text = {};
  /// The runtime's values that the steps read or give.
  std::map<std::string, ValueId, std::less<>> names = {};
  /// Those that were attributes.
  std::map<ValueId, graph::Tensor> constants = {};
  /// For messages.
  std::string description;
};

}  // namespace tenfold::ort
