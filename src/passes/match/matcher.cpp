#include "passes/match/matcher.hpp"

#include <algorithm>
#include <map>

#include "graph/elements.hpp"
#include "graph/operator.hpp"

namespace tenfold::passes {

Matcher::Matcher(const graph::Module& module, const graph::Graph& graph)
    : links_(graph.nodes.size()), module_(module) {
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) link(node);
  for (const ValueId id : graph.outputs) ++links_[id].reads;
}

void Matcher::link(std::list<Node>::const_iterator node) {
  graph::for_each_read(*node, [&](ValueId id) { ++links_[id].reads; });
  for (const ValueId id : node->outputs) {
    if (id != kOmitted) links_[id].producer = node;
  }
}

bool Matcher::is_float(ValueId id) const {
  return id != kOmitted && tenfold::is_float(fact(id).element.dtype.value_or(DType::boolean));
}

const graph::Shape& Matcher::shape(ValueId id) const {
  static const graph::Shape none;
  const std::optional<graph::Shape>& shape = fact(id).shape;
  return shape ? *shape : none;
}

bool Matcher::same_shape(ValueId a, ValueId b) const {
  return a != kOmitted && b != kOmitted && fact(a).shape && fact(b).shape &&
         graph::same(shape(a), shape(b));
}

const Node* Matcher::producer(ValueId id) const {
  const auto found = links_.find(id);
  if (found == links_.end()) return nullptr;
  const auto& place = found->second.producer;
  return place ? &**place : nullptr;
}

const Node* Matcher::node(ValueId id, std::string_view type) const {
  const Node* node = producer(id);
  if (node == nullptr || node->type != type || node->outputs.size() != 1) return nullptr;
  const graph::Operator& op = *graph::find_operator(type);
  if (node->inputs.size() < op.required || node->inputs.size() > op.allowed) return nullptr;
  return std::ranges::count(std::span(node->inputs).first(op.required), kOmitted) == 0 ? node
                                                                                       : nullptr;
}

ValueId Matcher::operand(ValueId id, std::string_view type) const {
  const Node* found = node(id, type);
  return found == nullptr ? kOmitted : found->inputs[0];
}

std::optional<Operands> Matcher::operands(ValueId id, std::string_view type) const {
  const Node* found = node(id, type);
  if (found == nullptr) return std::nullopt;
  return Operands{found->inputs[0], found->input(1)};
}

std::vector<Operands> Matcher::either_order(ValueId id, std::string_view type) const {
  const std::optional<Operands> found = operands(id, type);
  if (!found) return {};
  return {*found, {found->right, found->left}};
}

std::optional<Reducer> Matcher::reducer(ValueId id) const {
  const Node* found = node(id, "Reduce");
  if (found == nullptr || !fact(found->inputs[0]).element.dtype) return std::nullopt;
  const std::optional<AxisSet> axes = graph::reduced_axes(module_, *found);
  if (!axes) return std::nullopt;
  const graph::Reduction& reduction = found->reduction;
  return Reducer{reduction.op,   found->inputs[0],
                 *axes,          reduction.keepdims,
                 reduction.last, reduction.span == graph::Reduction::Span::trailing};
}

std::optional<Reducer> Matcher::reducer(ValueId id, Op op) const {
  const std::optional<Reducer> found = reducer(id);
  return found && found->op == op ? found : std::nullopt;
}

std::optional<double> Matcher::scalar(ValueId id, std::size_t rank) const {
  if (id == kOmitted || !fact(id).data || graph::count_of(fact(id)) != 1 || shape(id).size() > rank)
    return std::nullopt;
  return graph::elements_of<double>(fact(id).data())[0];
}

std::optional<std::vector<const Node*>> Matcher::collect(
    ValueId root, std::initializer_list<ValueId> leaves,
    std::map<ValueId, std::size_t>& reads_inside) const {
  std::vector<const Node*> nodes = {producer(root)};
  for (std::size_t next = 0; next < nodes.size(); ++next) {
    const Node& node = *nodes[next];
    // What gives a list of axes or extents is no part of the pattern.
    const bool has_list = node.type == "Reduce" || node.type == "Reshape" ||
                          node.type == "Expand" || node.type.ends_with("queeze");
    for (const ValueId id : std::span(node.inputs).first(has_list ? 1 : node.inputs.size())) {
      if (id == kOmitted || std::ranges::count(leaves, id) > 0 || fact(id).data) continue;
      if (producer(id) == nullptr) return std::nullopt;
      if (reads_inside[id]++ == 0) nodes.push_back(producer(id));
    }
  }
  return nodes;
}

std::optional<std::vector<const Node*>> Matcher::between(
    ValueId root, std::initializer_list<ValueId> leaves) const {
  std::map<ValueId, std::size_t> reads_inside;
  return collect(root, leaves, reads_inside);
}

std::optional<std::vector<const Node*>> Matcher::region(
    ValueId root, std::initializer_list<ValueId> leaves) const {
  std::map<ValueId, std::size_t> reads_inside;
  std::optional<std::vector<const Node*>> nodes = collect(root, leaves, reads_inside);
  for (const auto& [id, reads] : reads_inside) {
    if (module_.values[id].pinned || links_.at(id).reads != reads) return std::nullopt;
  }
  return nodes;
}

}  // namespace tenfold::passes
