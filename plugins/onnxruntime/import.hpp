#pragma once

#include <unordered_map>
#include <unordered_set>

#include "graph/graph.hpp"
#include "runtime.hpp"

namespace tenfold::ort {

/// The graph that the runtime offers, as Tenfold's, with its shapes inferred. It borrows the
/// runtime's constants, so it must not outlive the call that gave the graph.
struct Imported {
  explicit Imported(const OrtGraph* offered);

  graph::Module module;
  std::unordered_map<const graph::Node*, const OrtNode*> originals;
  /// Those that a provider has taken already.
  std::unordered_set<const graph::Node*> assigned;

 private:
  graph::ValueId value_of(const OrtValueInfo* info);
  void add_node(const OrtNode* original);
  void infer_shapes();

  std::unordered_map<std::string_view, graph::ValueId> ids_;
};

/// Borrows its elements. Throws for a type that Tenfold does not compute with.
graph::Tensor tensor_of(const OrtValue* value);

}  // namespace tenfold::ort
