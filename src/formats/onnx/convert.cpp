#include "formats/onnx/convert.hpp"

#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "core/interrupt.hpp"
#include "formats/onnx/lowering.hpp"
#include "formats/onnx/onnx.hpp"
#include "formats/onnx/schema.hpp"
#include "formats/onnx/tensors.hpp"
#include "graph/infer.hpp"
#include "graph/interpreter.hpp"

namespace tenfold::onnx {
namespace {

using graph::Builder;
using graph::kOmitted;
using graph::Module;
using graph::Node;
using graph::ValueId;
using protozero::pbf_writer;

/// The first in which every Reduce op takes its axes at run time.
constexpr std::int64_t kUsualOpset = 18;

/// Results that follow from constants and the inputs' shapes become constants, and need no node.
std::vector<const Node*> nodes_to_write(const Module& source) {
  std::vector<const Node*> nodes = graph::needed_nodes(source);
  std::erase_if(nodes, [&](const Node* node) {
    return std::ranges::all_of(node->outputs,
                               [&](ValueId id) { return id == kOmitted || source.fact(id).data; });
  });
  return nodes;
}

/// Names the node that needs the latest opset, so that the one in the message suits them all.
void check_opset(const Module& source, const std::vector<const Node*>& nodes, std::int64_t opset) {
  if (nodes.empty()) return;
  const Node* neediest = std::ranges::max(nodes, {}, [&](const Node* node) {
    check_interrupt();
    return first_opset_of(source, *node);
  });
  graph::with_context([&] { return source.describe(*neediest); },
                      [&] { require_opset(source, *neediest, opset); });
}

/// Casts back the results that were computed in a wider type than `source` has them in.
Builder::Values lower_to_own_types(Builder& b, const Module& source, const Node& node,
                                   std::int64_t opset) {
  Builder::Values results = lower(b, node, opset);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (node.outputs[i] == kOmitted || !b.fact(results[i]).element.known()) continue;
    if (const std::optional<DType> own = source.fact(node.outputs[i]).element.dtype)
      results[i] = b.cast(results[i], *own);
  }
  return results;
}

Module lowered(Module source, std::int64_t opset) {
  graph::infer_shapes(source, graph::Trust::inputs);
  const std::vector<const Node*> nodes = nodes_to_write(source);
  check_opset(source, nodes, opset);
  Module module;
  module.symbols = source.symbols;
  Builder b(module, module.main);
  std::vector<ValueId> made(source.values.size(), kOmitted);
  for (const ValueId id : source.main.inputs) {
    const graph::Value& input = source.values[id];
    module.values[made[id] = b.input(input.name, input.declared)].stored = input.stored;
  }
  const auto find = [&](ValueId id) {
    if (id == kOmitted) return id;
    if (made[id] == kOmitted) made[id] = b.constant("", source.fact(id), source.fact(id).data);
    return made[id];
  };
  for (const Node* original : nodes) {
    Node node = *original;
    for (ValueId& id : node.inputs) id = find(id);
    graph::Layer layer = {node.name, node.spelling, node.inputs, {}};
    for (const ValueId id : node.outputs)
      layer.outputs.push_back({id == kOmitted ? "" : source.values[id].name});
    const Builder::Values results =
        b.layer(std::move(layer), [&] { return lower_to_own_types(b, source, node, opset); });
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (node.outputs[i] != kOmitted) made[node.outputs[i]] = results[i];
    }
  }
  for (const ValueId id : source.main.outputs) b.output(find(id), source.values[id].name);
  b.finish();
  graph::check_runnable(module);
  return module;
}

std::string port_of(std::string_view name, const graph::Type& type, const graph::Symbols& symbols) {
  std::string message;
  pbf_writer info(message);
  info.add_string(ValueInfoField::name, std::string(name));
  if (!type.element.dtype) return message;
  std::string shape;
  for (const graph::Dim dim : type.shape.value_or(graph::Shape())) {
    std::string entry;
    if (dim.known()) {
      pbf_writer(entry).add_int64(DimensionField::value, dim.number());
    } else if (const std::optional<std::string> symbol = symbols.name_of(dim)) {
      pbf_writer(entry).add_string(DimensionField::param, *symbol);
    }
    pbf_writer(shape).add_message(ShapeField::dim, entry);
  }
  std::string tensor, whole;
  pbf_writer(tensor).add_int64(TensorTypeField::elem_type, code_of(*type.element.dtype));
  if (type.shape) pbf_writer(tensor).add_message(TensorTypeField::shape, shape);
  pbf_writer(whole).add_message(TypeField::tensor, tensor);
  info.add_message(ValueInfoField::type, whole);
  return message;
}

/// All of the graph but its nodes and constants. `original` may know an output's rank from the
/// file.
std::string interface_of(const Module& module, const Module& original) {
  std::string message;
  pbf_writer writer(message);
  writer.add_string(GraphField::name, "main");
  for (const ValueId id : module.main.inputs) {
    const graph::Value& input = module.values[id];
    writer.add_message(GraphField::input, port_of(input.name, input.declared, module.symbols));
    if (!input.stored) continue;
    std::string tensor = write_tensor(input.stored());
    pbf_writer(tensor).add_string(TensorField::name, std::string(input.name));
    writer.add_message(GraphField::initializer, tensor);
  }
  for (std::size_t i = 0; i < module.main.outputs.size(); ++i) {
    const graph::Value& output = module.values[module.main.outputs[i]];
    graph::Type type = output.fact;
    const std::optional<graph::Shape>& declared = original.fact(original.main.outputs[i]).shape;
    if (!type.shape && declared) type.shape.emplace(declared->size());
    writer.add_message(GraphField::output, port_of(output.name, type, module.symbols));
  }
  return message;
}

}  // namespace

std::string convert(const Module& original, std::optional<std::int64_t> asked) {
  std::int64_t opset = asked.value_or(kUsualOpset);
  check_written_opset(opset);
  for (const Node* node : graph::needed_nodes(original)) {
    check_interrupt();
    if (!asked) opset = std::max(opset, first_opset_of(original, *node));
  }
  Module module = lowered(original, opset);

  // The writer then takes it for a file whose nodes have all been rewritten.
  graph::UniqueNames names;
  for (Node& node : module.main.nodes) {
    check_interrupt();
    std::string notes;
    if (!node.name.empty() && (!node.continues || node.type == "Reduce"))
      pbf_writer(notes).add_string(NodeField::name, names.take(node.name));
    node.source = module.keep(std::move(notes));
    node.rewritten = true;
  }
  module.main.source = module.keep(interface_of(module, original));
  module.main.edited = true;
  std::string import, frame;
  pbf_writer(import).add_int64(OpsetField::version, opset);
  pbf_writer writer(frame);
  writer.add_int64(ModelField::ir_version, ir_version_of(opset));
  writer.add_string(ModelField::producer_name, "tenfold");
  writer.add_message(ModelField::graph, std::string());
  writer.add_message(ModelField::opset_import, import);
  return to_bytes({frame, ir_version_of(opset), opset, false, {}}, module);
}

}  // namespace tenfold::onnx
