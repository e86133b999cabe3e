#include "passes/editor.hpp"

#include <algorithm>

#include "core/interrupt.hpp"
#include "graph/infer.hpp"
#include "graph/operator.hpp"

namespace tenfold::passes {
namespace {

/// Symbols that inference could not connect may still be equal.
bool agree(const graph::Type& old, const graph::Type& fresh) {
  if (old.element != fresh.element) return false;
  if (!old.shape || !fresh.shape) return true;
  return std::ranges::equal(*old.shape, *fresh.shape,
                            [](graph::Dim a, graph::Dim b) { return !differ(a, b); });
}

}  // namespace

void Editor::sweep(const std::function<void(ValueId)>& visit) {
  for (next_ = graph_.nodes.begin(); next_ != graph_.nodes.end();) {
    check_interrupt();
    visited_ = next_++;
    for (ValueId& id : visited_->inputs) {
      if (const auto found = redirects_.find(id); found != redirects_.end()) id = found->second;
    }
    if (visited_->outputs.size() == 1 && visited_->outputs[0] != kOmitted)
      visit(visited_->outputs[0]);
  }
  redirects_.clear();
}

void Editor::replace(std::list<Node> nodes, ValueId result) {
  const ValueId old = visited_->outputs[0];
  std::vector<ValueId> released = visited_->inputs;
  if (nodes.empty()) {
    redirects_[old] = result;
    links_[result].reads += links_[old].reads;
    links_.erase(old);
    graph_.removed.push_back(old);
  } else {
    nodes.back().outputs = {old};
    // The reduction, or else the last node, inherits the name and the notes.
    auto heir = std::ranges::find(nodes, "Reduce", &Node::type);
    if (heir == nodes.end()) --heir;
    heir->name = visited_->name;
    heir->source = visited_->source;
    heir->rewritten = true;
    next_ = nodes.begin();
    graph_.nodes.splice(visited_, nodes);
    for (auto node = next_; node != visited_; ++node) link(node);
  }
  graph_.nodes.erase(visited_);
  remove_unread(std::move(released));
  graph_.edited = true;
  ++rewrites_;
}

void Editor::remove_unread(std::vector<ValueId> released) {
  const auto unread = [&](ValueId id) {
    return id == kOmitted || (links_[id].reads == 0 && !module_.values[id].pinned);
  };
  while (!released.empty()) {
    const ValueId id = released.back();
    released.pop_back();
    if (id == kOmitted) continue;
    Links& links = links_[id];
    --links.reads;
    if (!unread(id)) continue;
    if (!links.producer) {
      if (module_.values[id].stored) graph_.removed.push_back(id);
      continue;
    }
    // An op that Tenfold does not know may do more than give its outputs.
    const auto node = *links.producer;
    const bool known = node->type == "Constant" || graph::find_operator(node->type) != nullptr;
    if (!known || !node->subgraphs.empty() || !std::ranges::all_of(node->outputs, unread)) continue;
    released.insert(released.end(), node->inputs.begin(), node->inputs.end());
    for (const ValueId output : node->outputs) {
      if (output == kOmitted) continue;
      links_.erase(output);
      graph_.removed.push_back(output);
    }
    graph_.nodes.erase(node);
  }
}

Rewrite::~Rewrite() {
  if (!committed_) editor_.module_.values.resize(values_before_);
}

ValueId Rewrite::add(Node node) {
  node.outputs = {editor_.module_.add({})};
  graph::infer_node(editor_.module_, node);
  return nodes_.emplace_back(std::move(node)).outputs[0];
}

ValueId Rewrite::add(std::string_view type, std::vector<ValueId> inputs,
                     std::vector<graph::Attribute> attributes) {
  return add({.type = type, .inputs = std::move(inputs), .attributes = std::move(attributes)});
}

ValueId Rewrite::scalar(double value, ValueId like) {
  return constant(
      graph::Tensor::scalar(value, editor_.fact(like).element.dtype.value_or(DType::float32)));
}

ValueId Rewrite::reduce(const Reducer& reducer) {
  Node node = {.type = "Reduce",
               .inputs = {reducer.input},
               .reduction = {.op = reducer.op, .keepdims = reducer.keepdims, .last = reducer.last}};
  if (reducer.pool) {
    node.reduction.span = graph::Reduction::Span::trailing;
    node.reduction.first_axis = static_cast<std::int64_t>(reducer.axes.first());
  } else {
    node.inputs.push_back(integers(reducer.axes.list()));
  }
  return add(std::move(node));
}

ValueId Rewrite::reduce(Reducer reducer, AxisSet dropped) {
  reducer.keepdims = reducer.pool || dropped != reducer.axes;
  const ValueId reduced = reduce(reducer);
  return reducer.keepdims ? squeeze(reduced, dropped) : reduced;
}

ValueId Rewrite::squeeze(ValueId x, AxisSet axes) {
  return axes.empty() ? x : add("Squeeze", {x, integers(axes.list())});
}

ValueId Rewrite::unsqueeze(ValueId x, AxisSet axes) {
  return axes.empty() ? x : add("Unsqueeze", {x, integers(axes.list())});
}

bool Rewrite::commit(ValueId result) {
  const graph::Module& module = editor_.module_;
  const graph::Value& old = module.values[editor_.visited_->outputs[0]];
  if (nodes_.empty() && old.pinned) result = add("Identity", {result});
  if (!agree(old.fact, module.fact(result))) return false;
  for (Node& node : nodes_) {
    const std::optional<std::string_view> spelling = editor_.vocabulary_.spelling_of(module, node);
    if (!spelling) return false;
    node.spelling = *spelling;
    if (!(keeps_op_ && node.type == "Reduce") && !editor_.vocabulary_.runs(module, node))
      return false;
  }
  editor_.replace(std::move(nodes_), result);
  return committed_ = true;
}

}  // namespace tenfold::passes
