#include "graph/graph.hpp"

#include <algorithm>
#include <unordered_map>

#include "core/fail.hpp"

namespace tenfold::graph {

std::optional<DType> ElementType::stored_as() const {
  // ONNX and TFLite have the first spelling, and OpenVINO the second.
  if (name == "float8e4m3fn" || name == "f8e4m3") return DType::float8_e4m3fn;
  if (name == "float8e5m2" || name == "f8e5m2") return DType::float8_e5m2;
  // The other 8-bit floats are given as their bytes.
  return name.starts_with("float8") || name == "f8e8m0" ? DType::uint8 : dtype;
}

Data data_of(const Tensor& tensor) {
  return [shared = std::make_shared<const Tensor>(tensor)] { return *shared; };
}

void Node::fail_mistyped(std::string_view attribute) {
  fail(ErrorCode::bad_file, "its attribute {} has the wrong type", in_quotes(attribute));
}

std::int64_t Node::integer(std::string_view attribute, std::int64_t otherwise) const {
  return find<std::int64_t>(attribute).value_or(otherwise);
}

double Node::real(std::string_view attribute, double otherwise) const {
  return find<double>(attribute).value_or(otherwise);
}

std::string_view Node::text(std::string_view attribute, std::string_view otherwise) const {
  return find<std::string_view>(attribute).value_or(otherwise);
}

std::vector<std::int64_t> Node::integers(std::string_view attribute) const {
  return find<std::vector<std::int64_t>>(attribute).value_or(std::vector<std::int64_t>());
}

ValueId Module::add(Value value) {
  values.push_back(std::move(value));
  return static_cast<ValueId>(values.size() - 1);
}

ValueId Module::add_constant(const Tensor& tensor) {
  const Type type = {tensor.dtype, shape_of(tensor.shape)};
  const Data data = data_of(tensor);
  return add(
      {.role = Value::Role::constant, .declared = type, .stored = data, .fact = {type, data}});
}

std::string_view Module::keep(std::string text) {
  const auto kept = std::make_shared<const std::string>(std::move(text));
  storage.push_back(kept);
  return *kept;
}

std::string Module::describe(const Node& node) const {
  const std::string op = printable(node.spelling.empty() ? node.type : node.spelling);
  if (!node.name.empty()) return formatted("node {} ({})", in_quotes(node.name), op);
  for (const ValueId id : node.outputs) {
    if (id != kOmitted)
      return formatted("the {} node that gives {}", op, in_quotes(values[id].name));
  }
  return formatted("a {} node", op);
}

std::string Module::describe(const Type& type) const {
  return formatted("{} {}", type.element.known() ? type.element.name : "unknown",
                   type.shape ? symbols.text(*type.shape) : "[...]");
}

void sort_nodes(const Module& module, Graph& graph) {
  using Place = std::list<Node>::iterator;
  enum class Mark { unseen, open, placed };
  struct Entry {
    Place node;
    Mark mark = Mark::unseen;
  };
  std::vector<Entry> entries;
  std::unordered_map<ValueId, std::size_t> producers(graph.nodes.size());
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    for (const ValueId id : node->outputs) producers.emplace(id, entries.size());
    entries.push_back({node});
  }

  // Depth first, on a stack of our own, since a chain may be a million nodes long.
  std::list<Node> sorted;
  std::vector<std::size_t> stack;
  for (std::size_t root = 0; root < entries.size(); ++root) {
    for (stack.push_back(root); !stack.empty();) {
      Entry& entry = entries[stack.back()];
      if (entry.mark != Mark::unseen) {
        if (entry.mark == Mark::open) sorted.splice(sorted.end(), graph.nodes, entry.node);
        entry.mark = Mark::placed;
        stack.pop_back();
        continue;
      }
      entry.mark = Mark::open;
      for_each_read(*entry.node, [&](ValueId id) {
        const auto producer = producers.find(id);
        if (producer == producers.end()) return;
        const Mark mark = entries[producer->second].mark;
        if (mark == Mark::open) {
          fail(ErrorCode::bad_file, "{}: it is on a cycle: its input {} depends on its own result",
               module.describe(*entry.node), in_quotes(module.values[id].name));
        }
        if (mark == Mark::unseen) stack.push_back(producer->second);
      });
    }
  }
  graph.nodes = std::move(sorted);
}

}  // namespace tenfold::graph
