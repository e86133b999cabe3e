#include <algorithm>
#include <map>
#include <protozero/pbf_writer.hpp>
#include <unordered_map>
#include <unordered_set>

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
using graph::ValueId;

/// Makes up names that clash with none in the model.
class NameSource {
 public:
  explicit NameSource(const graph::Module& module) {
    for (const graph::Value& value : module.values) {
      if (value.name.starts_with(kPrefix)) taken_.insert(value.name);
    }
  }

  std::string next() {
    std::string name;
    do {
      name = formatted("{}{}", kPrefix, count_++);
    } while (taken_.contains(name));
    return name;
  }

 private:
  static constexpr std::string_view kPrefix = "tenfold_";
  std::unordered_set<std::string_view> taken_;
  std::size_t count_ = 0;
};

void add_copy(Message& message, std::uint32_t tag, std::string bytes) {
  Message inner;
  inner.copy(std::move(bytes));
  message.add(tag, std::move(inner));
}

class GraphWriter {
 public:
  GraphWriter(const Document& document, const graph::Module& module, NameSource& names)
      : document_(document), module_(module), names_(names) {}

  Message write(const Graph& graph) {
    if (!graph.edited) {
      out_.borrow(graph.source);
      return std::move(out_);
    }
    for (const Node& node : graph.nodes) out_.add(GraphField::node, write_node(node));
    std::unordered_set<std::string_view> removed;
    for (const ValueId id : graph.removed) removed.insert(module_.values[id].name);
    for (Fields field(graph.source); field.next();) {
      const bool dropped = field.tag() == GraphField::node ||
                           (field.tag() == GraphField::initializer &&
                            removed.contains(bytes_in(field.bytes(), TensorField::name))) ||
                           (field.tag() == GraphField::value_info &&
                            removed.contains(bytes_in(field.bytes(), ValueInfoField::name))) ||
                           (field.tag() == GraphField::input && names_a_constant(field));
      if (!dropped) out_.borrow(field.whole());
    }
    return std::move(out_);
  }

 private:
  /// An old file lists its weights as inputs too. At a later IR version, that would let a run
  /// replace them.
  [[nodiscard]] bool names_a_constant(const Fields& input) const {
    return document_.listed_constants.contains(bytes_in(input.bytes(), ValueInfoField::name));
  }

  /// Equal constants are written once.
  std::string write_constant(const graph::Tensor& tensor) {
    const auto [entry, is_new] = constants_.try_emplace(write_tensor(tensor));
    if (!is_new) return entry->second;
    entry->second = names_.next();
    Message message;
    if (document_.ir_version >= kSeparateInitializersIr) {
      message.copy(entry->first);
      add_copy(message, TensorField::name, entry->second);
      out_.add(GraphField::initializer, std::move(message));
    } else {
      add_copy(message, NodeField::output, entry->second);
      message.borrow(NodeField::op_type, "Constant");
      add_copy(message, NodeField::attribute, write_attribute("value", tensor));
      out_.add(GraphField::node, std::move(message));
    }
    return entry->second;
  }

  void add_names(Message& message, std::uint32_t tag, std::span<const ValueId> ids) {
    for (const ValueId id : ids) {
      if (id == kOmitted || !module_.values[id].name.empty()) {
        add_copy(message, tag, std::string(id == kOmitted ? "" : module_.values[id].name));
        continue;
      }
      std::string& name = made_up_[id];
      const graph::Value& value = module_.values[id];
      if (name.empty()) name = value.stored ? write_constant(value.stored()) : names_.next();
      add_copy(message, tag, name);
    }
  }

  Message write_node(const Node& node) {
    check_interrupt();
    const bool is_new = node.rewritten || node.source.empty();
    Message message;
    if (is_new) {
      write_op(message, node);
    } else {
      add_names(message, NodeField::input, std::span(node.inputs).first(node.source_inputs));
      add_names(message, NodeField::output, node.outputs);
    }
    auto subgraph = node.subgraphs.begin();
    for (Fields field(node.source); field.next();) {
      const std::uint32_t tag = field.tag();
      const bool of_op = tag == NodeField::op_type || tag == NodeField::attribute ||
                         tag == NodeField::domain || tag == NodeField::overload;
      if (tag == NodeField::input || tag == NodeField::output || (is_new && of_op)) continue;
      if (tag != NodeField::attribute || node.subgraphs.empty()) {
        message.borrow(field.whole());
        continue;
      }
      Message attribute;
      for (Fields part(field.bytes()); part.next();) {
        if (part.tag() == AttributeField::g || part.tag() == AttributeField::graphs) {
          attribute.add(part.tag(), GraphWriter(document_, module_, names_).write(*subgraph++));
        } else {
          attribute.borrow(part.whole());
        }
      }
      message.add(tag, std::move(attribute));
    }
    return message;
  }

  void write_op(Message& message, const Node& node) {
    const std::optional<Spelled> spelled = spell(module_, node, document_.opset);
    if (!spelled) {
      fail(ErrorCode::unsupported_op, "{}: opset {} has no way to say it", module_.describe(node),
           document_.opset);
    }
    add_names(message, NodeField::input, spelled->inputs);
    add_names(message, NodeField::output, node.outputs);
    message.borrow(NodeField::op_type, spelled->op_type);
    for (const graph::Attribute& attribute : spelled->attributes)
      add_copy(message, NodeField::attribute, write_attribute(attribute));
    if (spelled->value != kOmitted) {
      add_copy(message, NodeField::attribute,
               write_attribute("value", module_.values[spelled->value].stored()));
    }
  }

  const Document& document_;
  const graph::Module& module_;
  NameSource& names_;
  Message out_;
  std::unordered_map<ValueId, std::string> made_up_;
  /// Their names, by their bytes.
  std::map<std::string, std::string> constants_;
};

bool states_a_version(const Fields& field) {
  return field.tag() == ModelField::ir_version ||
         (field.tag() == ModelField::opset_import &&
          is_default_domain(bytes_in(field.bytes(), OpsetField::domain)));
}

std::string versions_of(const Document& document) {
  std::string import, fields;
  protozero::pbf_writer(import).add_int64(OpsetField::version, document.opset);
  protozero::pbf_writer writer(fields);
  writer.add_int64(ModelField::ir_version, document.ir_version);
  writer.add_message(ModelField::opset_import, import);
  return fields;
}

Message write_model(const Document& document, const graph::Module& module) {
  NameSource names(module);
  Message model;
  for (Fields field(document.bytes); field.next();) {
    if (field.tag() == ModelField::graph) {
      model.add(ModelField::graph, GraphWriter(document, module, names).write(module.main));
    } else if (!document.is_raised || !states_a_version(field)) {
      model.borrow(field.whole());
    }
  }
  if (document.is_raised) model.copy(versions_of(document));
  if (model.size() > kMaxFileBytes)
    fail(ErrorCode::limit_exceeded, "the result is over ONNX's limit of 2 GiB");
  return model;
}

}  // namespace

void save(const Document& document, const graph::Module& module,
          const std::filesystem::path& path) {
  const Message model = write_model(document, module);
  io::NewFile file(path);
  std::list<io::NewFile> weights = document.external.copy_beside(path);
  model.for_each_piece([&](std::string_view piece) { file.append(piece); });
  file.finish();
  for (io::NewFile& copy : weights) copy.commit();
  file.commit();
}

std::string to_bytes(const Document& document, const graph::Module& module) {
  const Message model = write_model(document, module);
  std::string bytes;
  bytes.reserve(model.size());
  model.for_each_piece([&](std::string_view piece) {
    check_interrupt();
    append_in_steps(bytes, piece);
  });
  return bytes;
}

}  // namespace tenfold::onnx
