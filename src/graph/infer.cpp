#include "graph/infer.hpp"

#include <algorithm>

#include "core/float_mode.hpp"
#include "core/interrupt.hpp"
#include "core/text.hpp"
#include "graph/elements.hpp"
#include "graph/operator.hpp"

namespace tenfold::graph {
namespace {

/// An extent of 0 counts as 1, since a reduction over it is as large as the other extents.
bool is_small(const Type& type) {
  if (!type.element.dtype || !type.shape) return false;
  std::int64_t count = 1;
  for (const Dim dim : *type.shape) {
    if (!dim.known() || dim.number() > kMaxListLength / count) return false;
    count *= std::max<std::int64_t>(dim.number(), 1);
  }
  return true;
}

/// Computes small results of small constants: the arithmetic that exporters do on shapes.
void fold(const Operator& op, Site& site) {
  const auto results = std::span(site.outputs).first(site.node.outputs.size());
  const auto at_hand = [](const Fact* input) {
    return input == nullptr || (input->data && is_small(*input));
  };
  if (op.kernel != nullptr && std::ranges::all_of(site.inputs, at_hand) &&
      std::ranges::all_of(results, is_small)) {
    std::vector<Tensor> tensors(site.inputs.size());
    std::vector<const Tensor*> inputs(site.inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (site.has(i)) inputs[i] = &(tensors[i] = site.in(i).data());
    }
    const std::vector<Tensor> outputs = run_node(site.node, inputs, {});
    for (std::size_t i = 0; i < results.size(); ++i) {
      results[i].data = data_of(outputs[i]);
      results[i].terms.reset();
    }
  }
  for (Fact& result : results) {
    if (!result.terms || !result.shape || !result.element.dtype) continue;
    const auto numbers = numbers_of(*result.terms);
    if (!numbers) continue;
    const Tensor tensor = Tensor::allocate(
        *result.element.dtype, result.shape->empty() ? Dims() : Dims{std::ssize(*numbers)});
    store_elements(numbers->data(), numbers->size(), tensor.dtype, tensor.to_fill());
    result.data = data_of(tensor);
    result.terms.reset();
  }
}

/// What holds whichever branch is taken.
Fact either(const Fact& a, const Fact& b) {
  Fact fact = {{a.element == b.element ? a.element : ElementType()}};
  if (a.shape && b.shape && a.shape->size() == b.shape->size()) {
    Shape& shape = fact.shape.emplace(*a.shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (!same(shape[axis], (*b.shape)[axis])) shape[axis] = {};
    }
  }
  return fact;
}

class Inference {
 public:
  Inference(Module& module, Trust trust) : module_(module), trust_(trust) {}

  bool run() {
    for (Value& value : module_.values) {
      if (value.role == Value::Role::constant) value.fact = {value.declared, value.stored};
    }
    module_.faults.clear();
    infer_graph(module_.main, true);
    for (const Graph& function : module_.functions) infer_graph(function, false);
    return consistent_;
  }

  void infer(const Node& node, bool in_main) {
    std::vector<Fact> facts = with_context([&] { return module_.describe(node); },
                                           [&] { return facts_of(node, in_main); });
    facts.resize(node.outputs.size());
    for (std::size_t i = 0; i < facts.size(); ++i) {
      if (node.outputs[i] == kOmitted) continue;
      Value& value = module_.values[node.outputs[i]];
      if (value.role != Value::Role::computed) continue;
      value.fact = std::move(facts[i]);
      if (trust_ != Trust::inputs) complete(value, in_main);
      if (!value.fact.element.known()) value.fact.element = value.declared.element;
      name_unknowns(value.fact, module_.symbols);
    }
  }

 private:
  void infer_graph(const Graph& graph, bool in_main) {
    for (const ValueId id : graph.inputs) {
      Value& value = module_.values[id];
      value.fact = {{value.declared.element}};
      if (in_main || trust_ != Trust::inputs) complete(value, in_main);
      name_unknowns(value.fact, module_.symbols);
    }
    for (const Node& node : graph.nodes) {
      infer(node, in_main);
      // This also raises an interruption that `infer` took for a node that cannot be computed.
      check_interrupt();
    }
  }

  std::vector<Fact> facts_of(const Node& node, bool in_main) {
    for (const Graph& subgraph : node.subgraphs) infer_graph(subgraph, false);
    if (node.type == "If" && node.subgraphs.size() == 2) return facts_of_branches(node);
    const Operator* op = find_operator(node.type);
    if (op == nullptr) return {};
    Site site(node, module_.symbols);
    for (const ValueId id : node.inputs)
      site.inputs.push_back(id == kOmitted ? nullptr : &module_.fact(id));
    try {
      apply_rule(*op, site);
    } catch (const Error& error) {
      // A branch need not suit the shapes for which it is never taken.
      if (in_main && (node.type == "Reduce" || error.code() == ErrorCode::limit_exceeded)) throw;
      if (in_main && !node.outputs.empty()) {
        module_.faults.try_emplace(node.outputs[0], error.code(),
                                   formatted("{}: {}", module_.describe(node), error.what()));
      }
      return {};
    }
    try {
      fold(*op, site);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): such as 1 / 0, which a run reports.
    }
    return std::move(site.outputs);
  }

  std::vector<Fact> facts_of_branches(const Node& node) const {
    const auto condition =
        node.input(0) == kOmitted ? std::nullopt : terms_of(module_.fact(node.inputs[0]));
    const bool decided = condition && condition->size() == 1 && condition->front().known();
    const bool takes_first = decided && condition &&
                             condition->front().is(0) == (node.subgraphs[0].label == "else_branch");
    const std::vector<ValueId>& first = node.subgraphs[decided && !takes_first ? 1 : 0].outputs;
    const std::vector<ValueId>& second = node.subgraphs[takes_first ? 0 : 1].outputs;
    std::vector<Fact> facts;
    for (std::size_t i = 0; i < std::min(first.size(), second.size()); ++i) {
      facts.push_back(either(module_.fact(first[i]), module_.fact(second[i])));
    }
    return facts;
  }

  /// Fills in the shape from what the file declares.
  void complete(Value& value, bool in_main) {
    if (!value.declared.shape) return;
    const Shape& declared = *value.declared.shape;
    Shape& shape = value.fact.shape ? *value.fact.shape : value.fact.shape.emplace(declared.size());
    if (!in_main && trust_ != Trust::all) return;
    consistent_ = consistent_ && shape.size() == declared.size();
    for (std::size_t axis = 0; shape.size() == declared.size() && axis < shape.size(); ++axis) {
      Dim& dim = shape[axis];
      if (declared[axis].unknown()) continue;
      if (declared[axis].known() && !dim.unknown() && !same(dim, declared[axis]))
        consistent_ = false;
      if (dim.unknown()) dim = declared[axis];
    }
  }

  Module& module_;
  Trust trust_;
  bool consistent_ = true;
};

}  // namespace

void name_unknowns(Type& type, Symbols& symbols) {
  if (!type.shape) return;
  for (Dim& dim : *type.shape) {
    if (!dim.never_negative()) dim = symbols.fresh();
  }
}

bool infer_shapes(Module& module, Trust trust) {
  const DefaultFloatMode mode;
  return Inference(module, trust).run();
}

void infer_shapes(Module& module) {
  try {
    infer_shapes(module, Trust::all);
    if (module.faults.empty()) return;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it recurs below, unless a declaration
                            // caused it.
  }
  infer_shapes(module, Trust::inputs);
}

void infer_node(Module& module, const Node& node) {
  const DefaultFloatMode mode;
  Inference(module, Trust::inputs).infer(node, false);
}

}  // namespace tenfold::graph
