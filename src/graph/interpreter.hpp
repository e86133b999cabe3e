#pragma once

#include <map>
#include <string>

#include "graph/operator.hpp"

namespace tenfold::graph {

/// Throws, naming the node, unless every node that the outputs need can be run.
void check_runnable(const Module& module);

/// Those that the main graph's outputs depend on, in order.
std::vector<const Node*> needed_nodes(const Module& module);

/// Runs the main graph, and gives its outputs in order. Each is dense, and shares no memory.
std::vector<Tensor> interpret(const Module& module, const std::map<std::string, View>& inputs,
                              const Engine& engine);

}  // namespace tenfold::graph
