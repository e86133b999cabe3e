#include "import.hpp"

#include "core/fail.hpp"
#include "formats/onnx/spelling.hpp"
#include "formats/onnx/tensors.hpp"
#include "graph/infer.hpp"
#include "graph/operator.hpp"

namespace tenfold::ort {
namespace {

graph::Type type_of(const OrtValueInfo* info, graph::Module& module) {
  const OrtTypeInfo* type = ask(runtime->GetValueInfoTypeInfo, info);
  const OrtTensorTypeAndShapeInfo* tensor =
      type == nullptr ? nullptr : ask(runtime->CastTypeInfoToTensorInfo, type);
  if (tensor == nullptr) return {};
  graph::Type result = {onnx::element_type_of(ask(runtime->GetTensorElementType, tensor))};
  if (!runtime->TensorTypeAndShape_HasShape(tensor)) return result;
  const auto extents = ask_list(runtime->GetDimensionsCount, runtime->GetDimensions, tensor);
  const auto names = ask_list(runtime->GetDimensionsCount, runtime->GetSymbolicDimensions, tensor);
  if (extents.size() > max_rank) return {};
  graph::Shape& shape = result.shape.emplace();
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    shape.push_back(extents[axis] >= 0
                        ? extents[axis]
                        : onnx::symbol_named(module.keep(names[axis]), module.symbols));
  }
  return result;
}

template <class T>
std::vector<T> read_attribute(const OrtOpAttr* attribute, OrtOpAttrType type) {
  // Asked for nothing, it fails and says how much there is.
  std::size_t bytes = 0;
  runtime->ReleaseStatus(runtime->ReadOpAttr(attribute, type, nullptr, 0, &bytes));
  std::vector<T> items(bytes / sizeof(T));
  if (bytes > 0) check(runtime->ReadOpAttr(attribute, type, items.data(), bytes, &bytes));
  return items;
}

void add_attribute(graph::Module& module, graph::Node& node, const OrtOpAttr* attribute) {
  const std::string_view name = module.keep(ask(runtime->OpAttr_GetName, attribute));
  const OrtOpAttrType type = ask(runtime->OpAttr_GetType, attribute);
  if (type == ORT_OP_ATTR_INT) {
    node.attributes.push_back({name, read_attribute<std::int64_t>(attribute, type).at(0)});
  } else if (type == ORT_OP_ATTR_INTS) {
    node.attributes.push_back({name, read_attribute<std::int64_t>(attribute, type)});
  } else if (type == ORT_OP_ATTR_FLOAT) {
    node.attributes.push_back({name, double{read_attribute<float>(attribute, type).at(0)}});
  } else if (type == ORT_OP_ATTR_FLOATS) {
    const std::vector<float> reals = read_attribute<float>(attribute, type);
    node.attributes.push_back({name, std::vector<double>(reals.begin(), reals.end())});
  } else if (type == ORT_OP_ATTR_STRING) {
    const std::vector<char> text = read_attribute<char>(attribute, type);
    node.attributes.push_back({name, module.keep({text.begin(), text.end()})});
  } else {
    // Without the attribute, the node would mean something else.
    fail(ErrorCode::unsupported_op, "it does not know the type of the attribute {}",
         in_quotes(name));
  }
}

}  // namespace

graph::Tensor tensor_of(const OrtValue* value) {
  ONNXTensorElementDataType code = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  const std::int64_t* extents = nullptr;
  std::size_t rank = 0;
  check(runtime->GetTensorElementTypeAndShapeDataReference(value, &code, &extents, &rank));
  const graph::ElementType element = onnx::element_type_of(code);
  if (!element.dtype)
    fail(ErrorCode::unsupported_dtype, "Tenfold does not compute with {}", element.name);
  return graph::Tensor::borrow(ask(runtime->GetTensorData, value), *element.dtype,
                               std::span(extents, rank));
}

graph::ValueId Imported::value_of(const OrtValueInfo* info) {
  if (info == nullptr) return graph::kOmitted;
  const char* name = ask(runtime->GetValueInfoName, info);
  if (const auto found = ids_.find(name); found != ids_.end()) return found->second;
  graph::Value value = {.name = module.keep(name), .role = graph::Value::Role::input};
  try {
    value.declared = type_of(info, module);
    if (value.declared.element.dtype && graph::count_of(value.declared) &&
        ask(runtime->ValueInfo_IsConstantInitializer, info)) {
      value.role = graph::Value::Role::constant;
      value.stored = [info] {
        return tensor_of(ask(runtime->ValueInfo_GetInitializerValue, info));
      };
    }
  } catch (const std::exception&) {
    // A value of no known type keeps only its own readers from being taken.
    value.declared = {};
  }
  const graph::ValueId id = module.add(std::move(value));
  return ids_[module.values[id].name] = id;
}

void Imported::add_node(const OrtNode* original) {
  graph::Node& node = module.main.nodes.emplace_back();
  originals[&node] = original;
  node.name = module.keep(ask(runtime->Node_GetName, original));
  node.spelling = module.keep(ask(runtime->Node_GetOperatorType, original));
  for (const auto* info : ask_list(runtime->Node_GetNumInputs, runtime->Node_GetInputs, original))
    node.inputs.push_back(value_of(info));
  for (const auto* info :
       ask_list(runtime->Node_GetNumImplicitInputs, runtime->Node_GetImplicitInputs, original))
    node.captures.push_back(value_of(info));
  for (const auto* info :
       ask_list(runtime->Node_GetNumOutputs, runtime->Node_GetOutputs, original)) {
    node.outputs.push_back(value_of(info));
    if (info != nullptr) module.values[node.outputs.back()].role = graph::Value::Role::computed;
  }
  const char* provider = ask(runtime->Node_GetEpName, original);
  const bool unassigned = provider == nullptr || *provider == '\0';
  if (!unassigned) assigned.insert(&node);
  if (!unassigned || *ask(runtime->Node_GetDomain, original) != '\0' ||
      !onnx::is_understood(node.spelling))
    return;
  try {
    for (const auto* attribute :
         ask_list(runtime->Node_GetNumAttributes, runtime->Node_GetAttributes, original))
      add_attribute(module, node, attribute);
    onnx::translate(module, node, ask(runtime->Node_GetSinceVersion, original), false);
  } catch (const std::exception& error) {
    node.type = {};
    node.refusal = module.keep(formatted("Tenfold cannot read it: {}", error.what()));
  }
}

void Imported::infer_shapes() {
  for (const graph::Trust trust : {graph::Trust::main_graph, graph::Trust::inputs}) {
    try {
      if (graph::infer_shapes(module, trust) || trust == graph::Trust::inputs) return;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next attempt trusts less.
    }
  }
  // Some node can never run. The others are inferred without it, and its run reports the fault.
  for (const graph::Node& node : module.main.nodes) graph::infer_node(module, node);
}

Imported::Imported(const OrtGraph* offered) {
  for (const OrtNode* node : ask_list(runtime->Graph_GetNumNodes, runtime->Graph_GetNodes, offered))
    add_node(node);
  for (const auto* info :
       ask_list(runtime->Graph_GetNumOutputs, runtime->Graph_GetOutputs, offered)) {
    module.values[module.main.outputs.emplace_back(value_of(info))].pinned = true;
  }
  for (graph::ValueId id = 0; id < module.values.size(); ++id) {
    if (module.values[id].role == graph::Value::Role::input) module.main.inputs.push_back(id);
  }
  graph::sort_nodes(module, module.main);
  infer_shapes();
}

}  // namespace tenfold::ort
