#pragma once

// Reads a graph backwards, from a value to what made it. Nothing here changes the graph.

#include <initializer_list>
#include <optional>
#include <unordered_map>

#include "graph/axis_set.hpp"
#include "graph/graph.hpp"

namespace tenfold::passes {

using graph::AxisSet;
using graph::kOmitted;
using graph::Node;
using graph::ValueId;

/// A reduction whose rank and axes are known.
struct Reducer {
  Op op;
  ValueId input;
  AxisSet axes;
  bool keepdims;
  bool last = false;
  /// It is spelled as a global pool, which runtimes keep inside their convolutions' layout.
  bool pool = false;

  /// The axes that the result lacks.
  [[nodiscard]] AxisSet dropped() const { return keepdims ? AxisSet{0, axes.rank} : axes; }
};

struct Operands {
  ValueId left;
  ValueId right;
};

/// An index of one inferred graph. It does not look into subgraphs, or out of its own. Every
/// function takes `kOmitted`, and then finds nothing.
class Matcher {
 public:
  Matcher(const graph::Module& module, const graph::Graph& graph);

  [[nodiscard]] const graph::Fact& fact(ValueId id) const { return module_.fact(id); }
  [[nodiscard]] bool is_float(ValueId id) const;
  /// Of a value whose rank is known, such as a reducer's input.
  [[nodiscard]] const graph::Shape& shape(ValueId id) const;
  [[nodiscard]] bool same_shape(ValueId a, ValueId b) const;

  [[nodiscard]] const Node* producer(ValueId id) const;
  /// The producer, if it is a well-formed node of this type with one output.
  [[nodiscard]] const Node* node(ValueId id, std::string_view type) const;
  /// That node's first input, or `kOmitted`.
  [[nodiscard]] ValueId operand(ValueId id, std::string_view type) const;
  [[nodiscard]] std::optional<Operands> operands(ValueId id, std::string_view type) const;
  /// The operands of a commutative op in both orders; none if it is another op.
  [[nodiscard]] std::vector<Operands> either_order(ValueId id, std::string_view type) const;

  [[nodiscard]] std::optional<Reducer> reducer(ValueId id) const;
  [[nodiscard]] std::optional<Reducer> reducer(ValueId id, Op op) const;
  /// A constant of one element and of at most this rank, so that it widens nothing.
  [[nodiscard]] std::optional<double> scalar(ValueId id, std::size_t rank) const;

  /// The nodes between `leaves` and `root`, without constants. Nothing if they need another input.
  [[nodiscard]] std::optional<std::vector<const Node*>> between(
      ValueId root, std::initializer_list<ValueId> leaves) const;
  /// The same, but nothing too if anything else, such as another node, a subgraph or the graph's
  /// outputs, needs a value from inside.
  [[nodiscard]] std::optional<std::vector<const Node*>> region(
      ValueId root, std::initializer_list<ValueId> leaves) const;
  [[nodiscard]] bool sealed(ValueId root, std::initializer_list<ValueId> leaves) const {
    return region(root, leaves).has_value();
  }

 protected:
  struct Links {
    std::optional<std::list<Node>::const_iterator> producer;
    std::size_t reads = 0;
  };

  void link(std::list<Node>::const_iterator node);

  std::unordered_map<ValueId, Links> links_;

 private:
  /// Also counts how often the nodes read each value that one of them gives.
  std::optional<std::vector<const Node*>> collect(
      ValueId root, std::initializer_list<ValueId> leaves,
      std::map<ValueId, std::size_t>& reads_inside) const;

  const graph::Module& module_;
};

}  // namespace tenfold::passes
