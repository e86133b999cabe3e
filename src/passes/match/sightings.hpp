#pragma once

// Finds the formulas in a graph for people to read of, whether or not they can be rewritten.

#include "passes/match/matcher.hpp"

namespace tenfold::passes {

struct Sighting {
  /// "layer_norm", "rms_norm", "softmax", "log_softmax", "l2_normalize", "masked_mean" or
  /// "logsumexp".
  std::string_view pattern;
  ValueId root;
  std::vector<const Node*> reductions;
};

/// In the graph's order. No reduction is in two of them.
std::vector<Sighting> sightings_in(const Matcher& m, const graph::Graph& graph);

/// The pattern of each reduction that is in one, in all of a module's graphs.
std::unordered_map<const Node*, std::string_view> patterns_of(const graph::Module& module);

/// Calls `visit` for a graph and all those inside it.
template <class Visitor>
void for_each_graph(const graph::Graph& graph, const Visitor& visit) {
  visit(graph);
  for (const Node& node : graph.nodes) {
    for (const graph::Graph& subgraph : node.subgraphs) for_each_graph(subgraph, visit);
  }
}

}  // namespace tenfold::passes
