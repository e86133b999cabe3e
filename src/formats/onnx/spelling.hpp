#pragma once

// What each opset calls an op and where it puts the arguments, in both directions.

#include <optional>

#include "graph/graph.hpp"

namespace tenfold::onnx {

/// Whether the graph gives this op of the default domain a meaning.
bool is_understood(std::string_view op_type);

/// Turns a node with ONNX's name in `spelling` and ONNX's attributes into the graph's own form.
/// `by_caller` says that each call of the enclosing function sets some attribute.
void translate(graph::Module& module, graph::Node& node, std::int64_t opset, bool by_caller);

/// A node as an opset writes it.
struct Spelled {
  std::string_view op_type;
  std::vector<graph::ValueId> inputs;
  std::vector<graph::Attribute> attributes = {};
  /// The attribute "value" of ConstantOfShape.
  graph::ValueId value = graph::kOmitted;
};

/// Nothing if the opset has no way to say it.
std::optional<Spelled> spell(const graph::Module& module, const graph::Node& node,
                             std::int64_t opset);

}  // namespace tenfold::onnx
