#pragma once

// Rewrites a node as nodes that ONNX's checker accepts and that ONNX Runtime has kernels for.

#include "graph/builder.hpp"

namespace tenfold::onnx {

/// The first opset, of those that are written, that can say the node.
std::int64_t first_opset_of(const graph::Module& module, const graph::Node& node);

/// Refuses an opset before that one.
void require_opset(const graph::Module& module, const graph::Node& node, std::int64_t opset);

/// The node's inputs are already the builder's values. Gives its outputs, perhaps in wider types.
graph::Builder::Values lower(graph::Builder& b, graph::Node node, std::int64_t opset);

}  // namespace tenfold::onnx
