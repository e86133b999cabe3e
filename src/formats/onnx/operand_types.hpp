#pragma once

// Tenfold runs most ops on any dtype, and ONNX allows each only some. This casts a node's operands
// to types that an opset allows and that hold all their values.

#include "graph/builder.hpp"

namespace tenfold::onnx {

/// The first opset that has the op for the node's data, as it is or widened. Nothing if none does.
std::optional<std::int64_t> first_opset_for_types(const graph::Module& module,
                                                  const graph::Node& node);

/// Replaces those of the node's inputs that the opset does not allow. Its results may then be wider
/// than they were. Refuses if no type will do.
void fit_operands(graph::Builder& b, graph::Node& node, std::int64_t opset);

}  // namespace tenfold::onnx
