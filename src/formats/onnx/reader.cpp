#include <algorithm>
#include <set>
#include <unordered_map>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "formats/onnx/attributes.hpp"
#include "formats/onnx/onnx.hpp"
#include "formats/onnx/schema.hpp"
#include "formats/onnx/spelling.hpp"

namespace tenfold::onnx {
namespace {

using graph::Graph;
using graph::kOmitted;
using graph::Node;
using graph::Value;
using graph::ValueId;

std::int64_t default_opset(std::string_view message, std::uint32_t tag) {
  std::int64_t opset = 0;
  for (Fields entry(message); entry.next(tag);) {
    if (is_default_domain(bytes_in(entry.bytes(), OpsetField::domain))) {
      opset = integer_in(entry.bytes(), OpsetField::version);
    }
  }
  return opset;
}

/// Reads one graph or function body. It knows the names in it, and asks its parent for others.
class GraphReader {
 public:
  GraphReader(graph::Module& module, Document& document, std::int64_t opset, GraphReader* parent)
      : module_(module),
        document_(document),
        opset_(opset),
        parent_(parent),
        depth_(parent == nullptr ? 0 : parent->depth_ + 1) {}

  Graph read_graph(std::string_view message) {
    graph_.source = message;
    graph_.label = bytes_in(message, GraphField::name);
    reserve(message);
    for (Fields field(message); field.next(GraphField::input);) {
      add_input(bytes_in(field.bytes(), ValueInfoField::name));
      declare(field.bytes(), graph_.inputs.back());
    }
    for (Fields field(message); field.next();) {
      if (field.tag() == GraphField::initializer)
        add_initializer(read_tensor(field.bytes(), document_.external));
      if (field.tag() == GraphField::sparse_initializer)
        add_initializer(read_sparse_tensor(field.bytes(), document_.external));
    }
    std::erase_if(graph_.inputs,
                  [&](ValueId id) { return module_.values[id].role != Value::Role::input; });
    read_nodes(message, GraphField::node);
    for (Fields field(message); field.next();) {
      if (field.tag() == GraphField::value_info) declare_inner(field.bytes());
      if (field.tag() == GraphField::quantization_annotation) pin_annotated(field.bytes());
    }
    for (Fields field(message); field.next(GraphField::output);) {
      add_output(bytes_in(field.bytes(), ValueInfoField::name));
      declare_inner(field.bytes());
    }
    return std::move(graph_);
  }

  Graph read_function(std::string_view message) {
    graph_.label = bytes_in(message, FunctionField::name);
    for (Fields field(message); field.next(FunctionField::input);) add_input(field.bytes());
    read_nodes(message, FunctionField::node);
    for (Fields field(message); field.next();) {
      if (field.tag() == FunctionField::output) add_output(field.bytes());
      if (field.tag() == FunctionField::value_info) declare_inner(field.bytes());
      if (field.tag() == FunctionField::attribute_proto)
        check_tensors(field.bytes(), document_.external);
    }
    return std::move(graph_);
  }

 private:
  void reserve(std::string_view message) {
    std::size_t count = 0;
    for (Fields field(message); field.next();) {
      count += field.tag() == GraphField::node || field.tag() == GraphField::initializer ? 1 : 0;
    }
    names_.reserve(count);
  }

  ValueId define(std::string_view name, Value::Role role) {
    if (name.empty()) fail(ErrorCode::bad_file, "an input or an initializer has no name");
    const ValueId id = module_.add({.name = name, .role = role});
    if (!names_.emplace(name, id).second)
      fail(ErrorCode::bad_file, "{} is defined twice", in_quotes(name));
    return id;
  }

  ValueId resolve(std::string_view name) {
    if (const auto found = names_.find(name); found != names_.end()) return found->second;
    if (parent_ == nullptr)
      fail(ErrorCode::bad_file, "nothing in the model gives {}", in_quotes(name));
    const ValueId id = parent_->resolve(name);
    module_.values[id].pinned = true;
    captured_.insert(id);
    return id;
  }

  void add_input(std::string_view name) {
    graph_.inputs.push_back(define(name, Value::Role::input));
  }

  void add_output(std::string_view name) {
    graph_.outputs.push_back(graph::with_context([] { return "an output of the graph"; },
                                                 [&] { return resolve(name); }));
    module_.values[graph_.outputs.back()].pinned = true;
  }

  void add_initializer(const StoredTensor& tensor) {
    const auto found = names_.find(tensor.name);
    const bool is_input = found != names_.end() && !module_.values[found->second].has_default &&
                          module_.values[found->second].role == Value::Role::input;
    Value& value =
        module_.values[is_input ? found->second : define(tensor.name, Value::Role::constant)];
    value.store(tensor.type.element, tensor.data);
    value.pinned = is_input;
    value.has_default =
        is_input && (document_.ir_version >= kSeparateInitializersIr || parent_ != nullptr);
    if (value.has_default) return;
    value.role = Value::Role::constant;
    value.declared = tensor.type;
  }

  void declare(std::string_view info, ValueId id) {
    module_.values[id].declared = graph::with_context(
        [&] { return "the value " + in_quotes(module_.values[id].name); },
        [&] { return read_type(bytes_in(info, ValueInfoField::type), module_.symbols); });
  }

  void declare_inner(std::string_view info) {
    const auto found = names_.find(bytes_in(info, ValueInfoField::name));
    if (found == names_.end()) return;
    const Value& value = module_.values[found->second];
    // A graph's inputs declare themselves; a function's cannot.
    const bool open = value.role == Value::Role::computed ||
                      (value.role == Value::Role::input && graph_.source.empty());
    if (open && !value.declared.shape) declare(info, found->second);
  }

  void pin_annotated(std::string_view annotation) {
    const auto pin = [&](std::string_view name) {
      if (const auto found = names_.find(name); found != names_.end())
        module_.values[found->second].pinned = true;
    };
    pin(bytes_in(annotation, AnnotationField::tensor_name));
    for (Fields entry(annotation); entry.next(AnnotationField::parameter_names);)
      pin(bytes_in(entry.bytes(), EntryField::value));
  }

  /// In steps, since a file may list a node before the one that it reads from.
  void read_nodes(std::string_view message, std::uint32_t tag) {
    for (Fields field(message); field.next(tag);) {
      Node& node = graph_.nodes.emplace_back();
      node.source = field.bytes();
      about(node, [&] { read_outputs(node); });
    }
    bool sorted = true;
    for (Node& node : graph_.nodes) {
      about(node, [&] { read_inputs(node); });
      // Outputs were numbered in the file's order.
      const auto first = std::ranges::min_element(node.outputs);
      if (first == node.outputs.end() || *first == kOmitted) sorted = false;
      if (sorted) graph::for_each_read(node, [&](ValueId id) { sorted = sorted && id < *first; });
    }
    if (!sorted) graph::sort_nodes(module_, graph_);
    for (Node& node : graph_.nodes) about(node, [&] { interpret(node); });
  }

  template <class Work>
  void about(const Node& node, const Work& work) {
    check_interrupt();
    try {
      work();
    } catch (const Error& error) {
      // The innermost node and the outermost say where it is, without a list of all between.
      if (depth_ > 0 && in_subgraph_) throw;
      fail(error.code(), "{}: {}", module_.describe(node), error.what());
    }
  }

  void read_outputs(Node& node) {
    node.name = bytes_in(node.source, NodeField::name);
    node.spelling = bytes_in(node.source, NodeField::op_type);
    for (Fields field(node.source); field.next(NodeField::output);) {
      node.outputs.push_back(field.bytes().empty() ? kOmitted
                                                   : define(field.bytes(), Value::Role::computed));
    }
  }

  void read_inputs(Node& node) {
    bool sharded = false;
    for (Fields field(node.source); field.next();) {
      if (field.tag() == NodeField::input)
        node.inputs.push_back(field.bytes().empty() ? kOmitted : resolve(field.bytes()));
      if (field.tag() == NodeField::attribute) read_subgraphs(node, field.bytes());
      if (field.tag() == NodeField::device_configurations) sharded = true;
    }
    node.source_inputs = node.inputs.size();
    if (!sharded) return;
    for (const auto* ids : {&node.inputs, &node.outputs}) {
      for (const ValueId id : *ids) {
        if (id != kOmitted) module_.values[id].pinned = true;
      }
    }
  }

  void read_subgraphs(Node& node, std::string_view attribute) {
    for (Fields field(attribute); field.next();) {
      if (field.tag() != AttributeField::g && field.tag() != AttributeField::graphs) continue;
      if (depth_ == graph::kMaxNesting) {
        fail(ErrorCode::limit_exceeded, "subgraphs are nested deeper than the limit of {}",
             graph::kMaxNesting);
      }
      GraphReader inner(module_, document_, opset_, this);
      in_subgraph_ = true;
      node.subgraphs.push_back(inner.read_graph(field.bytes()));
      in_subgraph_ = false;
      node.subgraphs.back().label = bytes_in(attribute, AttributeField::name);
      node.captures.insert(node.captures.end(), inner.captured_.begin(), inner.captured_.end());
    }
  }

  void interpret(Node& node) {
    const bool standard = is_default_domain(bytes_in(node.source, NodeField::domain));
    if (standard && opset_ < 1) {
      fail(ErrorCode::bad_file,
           "the model does not say which opset it uses; the file may be truncated");
    }
    const bool understood = standard && is_understood(node.spelling);
    const bool holds_value = understood && node.spelling.starts_with("Constant");
    bool by_caller = false;
    std::optional<StoredTensor> value;
    for (Fields field(node.source); field.next(NodeField::attribute);) {
      const std::string_view attribute = field.bytes();
      if (!bytes_in(attribute, AttributeField::ref_attr_name).empty()) {
        by_caller = true;
      } else if (holds_value) {
        value = read_constant(attribute, document_.external);
      } else {
        check_tensors(attribute, document_.external);
        if (auto read = understood ? read_attribute(attribute) : std::nullopt)
          node.attributes.push_back(std::move(*read));
      }
    }
    if (understood) translate(module_, node, opset_, by_caller);
    if (holds_value && !by_caller) keep_value(node, value);
  }

  void keep_value(Node& node, const std::optional<StoredTensor>& tensor) {
    const bool is_constant = node.type == "Constant";
    if (is_constant ? !tensor || node.outputs.size() != 1 || node.outputs[0] == kOmitted
                    : node.inputs.size() != 1) {
      fail(ErrorCode::bad_file, "it must have one {}",
           is_constant ? "value and one output" : "input");
    }
    if (!tensor) return;
    if (!is_constant) node.inputs.push_back(module_.add({}));
    Value& value = module_.values[is_constant ? node.outputs[0] : node.inputs[1]];
    value.role = Value::Role::constant;
    value.declared = tensor->type;
    value.store(tensor->type.element, tensor->data);
  }

  graph::Module& module_;
  Document& document_;
  std::int64_t opset_;
  GraphReader* parent_;
  int depth_;
  bool in_subgraph_ = false;
  Graph graph_;
  std::unordered_map<std::string_view, ValueId> names_;
  std::set<ValueId> captured_;
};

/// Only their external data matters.
void check_training_graph(std::string_view graph, ExternalData& external) {
  for (Fields field(graph); field.next();) {
    if (field.tag() == GraphField::initializer) read_tensor(field.bytes(), external);
    if (field.tag() != GraphField::node) continue;
    for (Fields attribute(field.bytes()); attribute.next(NodeField::attribute);)
      check_tensors(attribute.bytes(), external);
  }
}

void read_model(Document& document, graph::Module& module) {
  const std::string_view bytes = document.bytes;
  document.ir_version = integer_in(bytes, ModelField::ir_version);
  document.opset = default_opset(bytes, ModelField::opset_import);
  // Opsets came with the third IR version.
  if (document.opset == 0 && document.ir_version > 0 && document.ir_version < 3) document.opset = 1;
  module.origin = {"onnx",
                   document.opset > 0 ? formatted("ONNX, opset {}", document.opset) : "ONNX",
                   document.opset};
  Fields graphs(bytes);
  if (!graphs.next(ModelField::graph))
    fail(ErrorCode::bad_file, "it is not an ONNX model, or is truncated: it has no graph");
  const std::string_view main = graphs.bytes();
  if (graphs.next(ModelField::graph))
    fail(ErrorCode::bad_file, "it has two graphs, as if two models were joined into one file");
  module.main = GraphReader(module, document, document.opset, nullptr).read_graph(main);

  for (Fields field(bytes); field.next();) {
    if (field.tag() == ModelField::functions) {
      const std::string_view function = field.bytes();
      const std::int64_t own = default_opset(function, FunctionField::opset_import);
      module.functions.push_back(graph::with_context(
          [&] { return "function " + in_quotes(bytes_in(function, FunctionField::name)); },
          [&] {
            return GraphReader(module, document, own > 0 ? own : document.opset, nullptr)
                .read_function(function);
          }));
    } else if (field.tag() == ModelField::training_info) {
      document.has_training = true;
      check_training_graph(bytes_in(field.bytes(), TrainingField::initialization),
                           document.external);
      check_training_graph(bytes_in(field.bytes(), TrainingField::algorithm), document.external);
    }
  }
}

}  // namespace

Document read(std::string_view bytes, const std::optional<std::filesystem::path>& path,
              graph::Module& module) {
  if (bytes.size() > kMaxFileBytes) {
    fail(ErrorCode::limit_exceeded,
         "it is over ONNX's limit of 2 GiB; larger models keep their weights as external data");
  }
  Document document = {.bytes = bytes, .external = ExternalData(path)};
  try {
    read_model(document, module);
  } catch (const protozero::exception&) {
    // Writers put the IR version first.
    const bool begins_well = bytes.starts_with(static_cast<char>(ModelField::ir_version << 3U));
    fail(ErrorCode::bad_file, "{}",
         begins_well
             ? "it is truncated or damaged: it begins as an ONNX model, but its fields do not parse"
             : "it is not an ONNX model");
  }
  return document;
}

}  // namespace tenfold::onnx
