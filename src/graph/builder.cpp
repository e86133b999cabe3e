#include "graph/builder.hpp"

#include <algorithm>
#include <unordered_set>

#include "core/dtype_traits.hpp"
#include "core/interrupt.hpp"
#include "graph/infer.hpp"
#include "graph/operator.hpp"

namespace tenfold::graph {

Type declared_type(ElementType element, std::span<const std::int64_t> extents) {
  if (extents.size() > max_rank)
    fail(ErrorCode::limit_exceeded, "it has rank {}; the limit is {}", extents.size(), max_rank);
  Shape shape;
  Dims known;
  for (const std::int64_t extent : extents) {
    shape.push_back(extent < 0 ? Dim() : extent);
    if (extent >= 0) known.push_back(extent);
  }
  element_count(known);
  dense_strides(known, element.dtype.value_or(DType::uint8));
  return {element, shape};
}

std::string UniqueNames::take(std::string_view wish) {
  std::string name(wish);
  std::size_t& count = counts_[name];
  if (count++ == 0) return name;
  while (!counts_.try_emplace(name = formatted("{}_{}", wish, count), 1).second) ++count;
  return name;
}

ValueId Builder::input(std::string_view name, const Type& type) {
  if (name.empty()) name = "input";
  Fact fact = {type};
  name_unknowns(fact, module_.symbols);
  return graph_.inputs.emplace_back(
      module_.add({.name = name, .role = Value::Role::input, .declared = type, .fact = fact}));
}

ValueId Builder::constant(std::string_view name, const Type& type, const Data& data) {
  Value value = {.name = name, .role = Value::Role::constant, .declared = type};
  value.store(type.element, data);
  value.fact = {type, value.stored};
  return module_.add(std::move(value));
}

ValueId Builder::unreadable(std::string_view name, const Type& type, const Error& reason) {
  const ValueId id = constant(name, type, {});
  module_.unreadable.emplace(id, reason);
  return id;
}

Builder::Values Builder::layer(Layer layer, const std::function<Values()>& translate) {
  layer_ = &layer;
  nodes_before_ = graph_.nodes.size();
  const std::size_t values_before = module_.values.size();
  Node whole = {.inputs = layer.inputs,
                .subgraphs = std::move(layer.subgraphs),
                .name = layer.name,
                .spelling = layer.spelling};
  Values results;
  check_interrupt();
  try {
    results = translate();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported_op)
      throw Error(error.code(), formatted("{}: {}", module_.describe(whole), error.what()));
    whole.refusal = module_.keep(error.what());
  }
  if (results.empty()) {
    graph_.nodes.resize(nodes_before_);
    module_.values.resize(values_before);
    module_.unreadable.erase(module_.unreadable.lower_bound(static_cast<ValueId>(values_before)),
                             module_.unreadable.end());
    results = add(std::move(whole), layer.outputs.size());
  } else if (results.size() != layer.outputs.size()) {
    fail(ErrorCode::bad_file, "{}: it has {} outputs, but gives {}", module_.describe(whole),
         layer.outputs.size(), results.size());
  }
  std::unordered_set<ValueId> claimed;
  for (std::size_t i = 0; i < results.size(); ++i) {
    ValueId& id = results[i];
    if (id < values_before || module_.values[id].role != Value::Role::computed ||
        !claimed.insert(id).second)
      id = add("Identity", {id});
    Value& value = module_.values[id];
    value.name = layer.outputs[i].name;
    value.declared = layer.outputs[i].declared;
    if (!value.fact.element.known()) value.fact.element = value.declared.element;
    if (!value.fact.shape) value.fact.shape = value.declared.shape;
  }
  layer_ = nullptr;
  return results;
}

void Builder::output(ValueId id, std::string_view name) {
  if (name.empty()) name = "output";
  const Value& value = module_.values[id];
  const bool passes_through = value.role == Value::Role::input && value.name == name;
  if (value.pinned || (value.role != Value::Role::computed && !passes_through))
    id = add("Identity", {id});
  module_.values[id].name = name;
  module_.values[id].pinned = true;
  graph_.outputs.push_back(id);
}

void Builder::finish() {
  UniqueNames names;
  std::unordered_set<ValueId> named;
  const auto settle = [&](const Values& ids) {
    check_interrupt();
    for (const ValueId id : ids) {
      std::string_view& name = module_.values[id].name;
      if (name.empty() || !named.insert(id).second) continue;
      if (std::string unique = names.take(name); unique != name)
        name = module_.keep(std::move(unique));
    }
  };
  settle(graph_.inputs);
  settle(graph_.outputs);
  for (const Node& node : graph_.nodes) settle(node.outputs);
}

DType Builder::dtype(ValueId id) const {
  const ElementType& element = fact(id).element;
  if (!element.dtype)
    refuse("Tenfold does not compute with {}", element.known() ? element.name : "an unknown type");
  return *element.dtype;
}

const Shape& Builder::shape(ValueId id) const {
  const std::optional<Shape>& shape = fact(id).shape;
  if (!shape) refuse("the rank of its input is not known before the run");
  return *shape;
}

Builder::Integers Builder::numbers(ValueId id, std::string_view what) const {
  const auto numbers = known_list(fact(id));
  if (!numbers) refuse("Tenfold needs its {} as a short list of integers, before the run", what);
  return *numbers;
}

Attribute Builder::axis_in(ValueId id) const {
  const Integers axis = numbers(id, "axis");
  if (axis.size() != 1) fail(ErrorCode::bad_file, "it must have exactly one axis");
  return {"axis", axis[0]};
}

Builder::Values Builder::add(Node node, std::size_t outputs) {
  node.continues = layer_ == nullptr || graph_.nodes.size() > nodes_before_;
  if (layer_ != nullptr) {
    node.name = layer_->name;
    node.spelling = layer_->spelling;
  }
  node.outputs.resize(outputs);
  for (ValueId& id : node.outputs) id = module_.add({});
  if (!node.type.empty()) infer_node(module_, node);
  return graph_.nodes.emplace_back(std::move(node)).outputs;
}

ValueId Builder::add(std::string_view type, Values inputs, std::vector<Attribute> attributes) {
  return add({.type = type, .inputs = std::move(inputs), .attributes = std::move(attributes)},
             1)[0];
}

ValueId Builder::reduce(const Reduction& reduction, ValueId x, ValueId axes) {
  return add({.type = "Reduce",
              .inputs = axes == kOmitted ? Values{x} : Values{x, axes},
              .reduction = reduction},
             1)[0];
}

ValueId Builder::cast(ValueId x, DType dtype) {
  return fact(x).element == dtype ? x : add("Cast", {x}, {{"to", ElementType(dtype)}});
}

ValueId Builder::list(ValueId x) {
  if (!is_integer(dtype(x)))
    fail(ErrorCode::bad_file, "it has {} where it needs integers", name_of(dtype(x)));
  if (const auto known = known_list(fact(x))) return integers(*known);
  x = cast(x, DType::int64);
  const std::optional<Shape>& own = fact(x).shape;
  return own && own->size() == 1 ? x : add("Reshape", {x, integers({-1})});
}

}  // namespace tenfold::graph
