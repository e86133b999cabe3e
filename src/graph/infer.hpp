#pragma once

#include "graph/graph.hpp"

namespace tenfold::graph {

/// How far the shapes that a file declares for its inner values are believed. They never
/// override what the rules give.
enum class Trust {
  all,
  /// Subgraphs give only ranks: exporters write a loop's extents as they were on one pass.
  main_graph,
  /// Only the main graph's inputs.
  inputs,
};

/// Sets every value's `fact`. Throws, naming the node, for a reduction of the main graph that can
/// never run, or a size past the limits. Other faults leave a result unknown, and go into `faults`.
///
/// Returns false if a declared shape says more than the inputs allow, or something else: the mark
/// of a model whose inputs were edited after its shapes were written.
bool infer_shapes(Module& module, Trust trust);

/// Trusts all the declarations, unless that leads to a fault.
void infer_shapes(Module& module);

/// Sets the facts of one new node's outputs, from the rules alone.
void infer_node(Module& module, const Node& node);

/// Gives each unknown extent a symbol, so that it still equals itself further on.
void name_unknowns(Type& type, Symbols& symbols);

}  // namespace tenfold::graph
