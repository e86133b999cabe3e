// Reads OpenVINO's layers as Tenfold's graph, and turns the groups that it takes into replacements.

#include <algorithm>
#include <unordered_set>

#include "extension/bridge.hpp"
#include "formats/openvino/layers.hpp"
#include "graph/infer.hpp"
#include "graph/operator.hpp"
#include "last_index.hpp"
#include "pays.hpp"
#include "shared/partition.hpp"
#include "stored.hpp"

namespace tenfold::openvino::bridge {
namespace {

using graph::Builder;
using graph::kOmitted;
using graph::ValueId;

graph::Type declared(const Type& type) {
  const graph::ElementType element = element_type_of(type.element);
  if (!type.shape || type.shape->size() > max_rank) return {element};
  return graph::declared_type(element, *type.shape);
}

/// OpenVINO spells ArgMax as a TopK of one whose values are not read. As a reduction, it can share
/// a reading with a Max, and a NaN wins in it.
Builder::Values translate_top_k(Builder& b, const Operation& operation, bool values_are_read) {
  const std::string sort = lower_case(operation.data.text("sort"));
  const bool last = operation.data.has(kLastIndex);
  if ((values_are_read && !last) ||
      graph::known_list(b.fact(operation.in(1))) != Builder::Integers{1}) {
    if (sort == "index") graph::refuse("Tenfold does not sort a TopK's results by their indices");
    return translate(b, operation);
  }
  const bool greatest = lower_case(operation.data.text("mode")) == "max";
  const ValueId axis = b.integers({operation.data.integer("axis")});
  const auto reduce = [&](Op op) {
    return b.reduce({.op = op, .keepdims = true, .last = last}, operation.in(0), axis);
  };
  if (last) return {reduce(greatest ? Op::argmax : Op::argmin)};
  const ValueId value = reduce(greatest ? Op::max : Op::min);
  const bool is_wide = operation.data.text("index_element_type") == "i64";
  return {value, b.cast(reduce(greatest ? Op::argmax : Op::argmin),
                        is_wide ? DType::int64 : DType::int32)};
}

/// A layer that cannot be read stays opaque, and the others are still looked at.
Builder::Values translate_or_refuse(Builder& b, const Operation& operation, bool first_is_read) {
  // OpenVINO has fused kernels for these, so their parts are not shown to the matcher.
  if (operation.type == "MVN" || operation.type == "NormalizeL2") return {};
  try {
    return operation.type == "TopK" ? translate_top_k(b, operation, first_is_read)
                                    : translate(b, operation);
  } catch (const Error& error) {
    graph::refuse("{}", error.what());
  }
}

class Imported {
 public:
  Imported(const std::vector<Layer>& layers, const std::vector<Port>& results)
      : layers_(layers), first_is_read_(layers.size()) {
    const auto note_reads = [&](const std::vector<Port>& ports) {
      for (const Port port : ports) {
        if (port.output == 0) first_is_read_[port.layer] = true;
      }
    };
    note_reads(results);
    for (const Layer& layer : layers) note_reads(layer.inputs);
    Builder b(module, module.main);
    for (const Layer& layer : layers) {
      values_.push_back(layer.inputs.empty() ? read_source(b, layer) : read(b, layer));
      for (std::size_t i = 0; i < values_.back().size(); ++i)
        note_port(values_.back()[i], {values_.size() - 1, i});
    }
    // Here an empty list of axes means none, as it does in ONNX with this flag.
    for (graph::Node& node : module.main.nodes) node.reduction.noop_flag = true;
    for (const Port port : results)
      module.values[module.main.outputs.emplace_back(value_at(port))].pinned = true;
  }

  /// Nothing if the group needs or gives a value that lies inside a layer.
  [[nodiscard]] std::optional<Stored> stored(const plugin::Group& group) const {
    Stored stored = {{.steps = group.recipe.steps, .description = group.recipe.description}};
    std::unordered_set<ValueId> known = {kOmitted};
    for (const plugin::Step& step : group.recipe.steps) {
      for (const ValueId id : plugin::reads_of(step)) {
        if (known.insert(id).second && !add_input(stored, id)) return std::nullopt;
      }
      known.insert(step.result);
    }
    for (const ValueId id : plugin::results_of(group.recipe.steps.back())) {
      if (!outputs_.contains(id)) return std::nullopt;
      const Port port = outputs_.at(id);
      stored.outputs.push_back({id, dtype_of(id), layers_[port.layer].outputs[port.output].shape});
    }
    return stored;
  }

  [[nodiscard]] Replacement replacement(const Stored& stored, std::string_view text) const {
    Replacement found = {text, {}, {}};
    for (const Stored::Value& input : stored.inputs) found.inputs.push_back(sources_.at(input.id));
    for (const Stored::Value& output : stored.outputs)
      found.outputs.push_back(outputs_.at(output.id));
    return found;
  }

  graph::Module module;

 private:
  [[nodiscard]] ValueId value_at(Port port) const { return values_[port.layer][port.output]; }
  [[nodiscard]] DType dtype_of(ValueId id) const {
    return module.fact(id).element.dtype.value_or(DType::float32);
  }

  /// A list that is known goes into the recipe, so that shapes can be found without a run.
  bool add_input(Stored& stored, ValueId id) const {
    const graph::Fact& fact = module.fact(id);
    const bool is_data = id == plugin::reads_of(stored.recipe.steps[0])[0];
    if (fact.data && !is_data && (!sources_.contains(id) || graph::known_list(fact))) {
      stored.recipe.constants[id] = fact.data();
      return true;
    }
    if (!sources_.contains(id)) return false;
    stored.inputs.push_back({id, dtype_of(id)});
    return true;
  }

  static Builder::Values read_source(Builder& b, const Layer& layer) {
    Builder::Values values;
    for (const Type& output : layer.outputs) {
      const graph::Type type = declared(output);
      if (output.data == nullptr || !type.element.dtype || !output.shape || !type.shape) {
        values.push_back(b.input(layer.name, type));
      } else {
        const auto tensor =
            graph::Tensor::borrow(output.data, *type.element.dtype, Dims(*output.shape));
        values.push_back(b.constant("constant", type, graph::data_of(tensor)));
      }
    }
    return values;
  }

  Builder::Values read(Builder& b, const Layer& layer) {
    pugi::xml_node data = document_.append_child("data");
    for (const auto& [name, text] : layer.attributes)
      data.append_attribute(std::string(name).c_str()) = std::string(text).c_str();
    graph::Layer whole = {layer.name, layer.type, {}, {}};
    for (const Port port : layer.inputs) whole.inputs.push_back(value_at(port));
    for (const Type& output : layer.outputs)
      whole.outputs.push_back({layer.name, declared(output)});
    const Operation operation = {
        layer.type, layer.version, {data}, whole.inputs, layer.outputs.size()};
    const auto last_before = static_cast<ValueId>(module.values.size());
    Builder::Values values = b.layer(std::move(whole), [&] {
      return translate_or_refuse(b, operation, first_is_read_[values_.size()]);
    });
    // A Convert to the same type would hide a pattern.
    if (const graph::Node& last = module.main.nodes.back();
        last.type == "Identity" && !last.continues && values.size() == 1) {
      values[0] = last.inputs[0];
      module.main.nodes.pop_back();
    }
    for (const ValueId id : values) graph::name_unknowns(module.values[id].fact, module.symbols);
    note_inner_values(last_before, values);
    return values;
  }

  void note_port(ValueId id, Port port) {
    sources_.emplace(id, port);
    outputs_.emplace(id, port);
  }

  /// A layer casts the lists that it reads and the indices that it gives. The kernel reads a list
  /// of any type, and the pass converts a result, so those values can stand for the ports.
  void note_inner_values(ValueId first, const Builder::Values& results) {
    std::list<graph::Node>& nodes = module.main.nodes;
    auto node = nodes.end();
    while (node != nodes.begin() && !std::prev(node)->outputs.empty() &&
           std::prev(node)->outputs[0] >= first)
      --node;
    for (; node != nodes.end(); ++node) {
      if (node->type != "Cast" && node->type != "Reshape") continue;
      const auto place = std::ranges::find(results, node->outputs[0]);
      if (place == results.end() && sources_.contains(node->inputs[0])) {
        sources_.emplace(node->outputs[0], sources_.at(node->inputs[0]));
      } else if (place != results.end() && node->spelling == "TopK") {
        outputs_.emplace(node->inputs[0],
                         Port{values_.size(), static_cast<std::size_t>(place - results.begin())});
      }
    }
  }

  const std::vector<Layer>& layers_;
  /// For each layer, whether anything reads its first output.
  std::vector<bool> first_is_read_;
  pugi::xml_document document_;
  std::vector<Builder::Values> values_;
  /// The ports that values can be read from, and those that they can take the place of.
  std::unordered_map<ValueId, Port> sources_;
  std::unordered_map<ValueId, Port> outputs_;
};

}  // namespace

void partition(const std::vector<Layer>& layers, const std::vector<Port>& results, bool takes_all,
               const std::function<void(const Replacement&)>& replace,
               const std::function<void(std::string_view)>& report) {
  const std::vector<Layer> joined = join_last_index_args(layers, results);
  const Imported imported(joined, results);
  const Payoff payoff(imported.module);
  const auto objection = [&](const plugin::Group& group) -> std::string_view {
    if (!imported.stored(group))
      return "it shares a layer with something that Tenfold does not run";
    return takes_all ? "" : payoff.why_not(group);
  };
  const plugin::Partition found = plugin::partition(imported.module, {.objection = objection});
  for (const plugin::Group& group : found.groups) {
    if (const std::optional<Stored> stored = imported.stored(group))
      replace(imported.replacement(*stored, stored->to_text()));
    report(line_of(group));
  }
  for (const plugin::Declined& declined : found.declined) report(line_of(declined));
}

}  // namespace tenfold::openvino::bridge
