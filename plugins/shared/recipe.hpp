#pragma once

// How a group of the runtime's nodes is computed. It keeps nothing of the runtime's graph.

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "assumption.hpp"
#include "graph/axis_set.hpp"

namespace tenfold::plugin {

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
  /// The second operand or, for a sum, a mask.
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
  double epsilon = 0;
  ValueId scale = kOmitted;
  ValueId bias = kOmitted;
};

/// "Cast", "Max" or "Div" of small tensors, as the interpreter runs it.
struct ElementwiseStep {
  std::string type;
  ValueId input;
  ValueId other = kOmitted;
};

/// A view that repeats its input.
struct ExpandStep {
  ValueId input;
  ValueId extents;
};

struct TopKStep {
  ValueId input;
  ValueId k;
  std::int64_t axis;
  bool smallest;
  ValueId indices;
};

struct CumSumStep {
  ValueId input;
  ValueId axis;
  bool reverse;
  bool exclusive;
};

struct Step {
  std::variant<ReduceStep, FusedStep, NormalizeStep, ElementwiseStep, ExpandStep, TopKStep,
               CumSumStep>
      work;
  ValueId result;
  DType dtype;
};

/// The values that a step reads, its main input first. Some may be `kOmitted`.
std::vector<ValueId> reads_of(const Step& step);
std::vector<ValueId> results_of(const Step& step);

struct Recipe {
  std::vector<Step> steps;
  /// What the steps take for granted about the group's inputs.
  std::map<ValueId, Assumption> assumptions = {};
  /// The group's own nodes in order, each with its result's type, for when an assumption fails.
  std::vector<std::pair<graph::Node, DType>> unfused = {};
  /// Owns the text that nodes refer to.
  std::shared_ptr<const void> text = {};
  /// The values that the runtime does not have, since they were attributes.
  std::map<ValueId, graph::Tensor> constants = {};
  /// For messages.
  std::string description;
};

}  // namespace tenfold::plugin
