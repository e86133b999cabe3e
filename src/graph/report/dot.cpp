#include <initializer_list>
#include <unordered_map>

#include "core/interrupt.hpp"
#include "core/text.hpp"
#include "graph/report/report.hpp"

namespace tenfold::graph {
namespace {

/// Lines as a Graphviz string, in which a backslash and an entity would otherwise mean something.
std::string label(std::initializer_list<std::string_view> lines) {
  std::string text;
  for (const std::string_view line : lines) {
    if (!text.empty() && !line.empty()) text += "\\n";
    for (const char character : printable(line)) {
      if (character == '"' || character == '\\') text += '\\';
      text += character;
      if (character == '&') text += "amp;";
    }
  }
  return "label=\"" + text + "\"";
}

/// Vertices are numbered, so no name from the model is ever an identifier. Constants are left out.
class Drawing {
 public:
  explicit Drawing(const Report& report) : module_(report.module) {
    for (const Finding& finding : report.findings) findings_.emplace(finding.node, &finding);
    vertices_ =
        "digraph model {\nnode [shape=box, fontname=Helvetica];\nedge [fontname=Helvetica, "
        "fontsize=10];\n";
    draw(module_.main);
    for (const Graph& function : module_.functions) draw_cluster(function, "function");
  }

  /// An edge inside a cluster would pull both its ends in.
  [[nodiscard]] std::string text() const { return vertices_ + edges_ + "}\n"; }

 private:
  std::size_t add_vertex(const std::string& attributes) {
    vertices_ += formatted("n{} [{}];\n", count_, attributes);
    return count_++;
  }

  std::size_t add_port(ValueId id) {
    return add_vertex(label({module_.values[id].name}) + ", shape=ellipse");
  }

  void add_edge(ValueId id, std::size_t to) {
    const auto from = sources_.find(id);
    if (from == sources_.end()) return;
    edges_ += formatted("n{} -> n{} [{}];\n", from->second, to,
                        label({module_.describe(module_.fact(id))}));
  }

  std::size_t add_node(const Node& node) {
    const std::string_view op = node.spelling.empty() ? node.type : node.spelling;
    const auto found = findings_.find(&node);
    if (found == findings_.end()) return add_vertex(label({op, node.name}));
    const Finding& finding = *found->second;
    std::vector<std::string_view> flags;
    flags.reserve(finding.flags.size());
    for (const Flag& flag : finding.flags) flags.push_back(flag.name);
    return add_vertex(label({node.spelling.empty() ? finding.op : op, node.name,
                             "axes " + axes_text(finding), joined(flags)}) +
                      ", style=filled, fillcolor=" + (flags.empty() ? "gold" : "salmon"));
  }

  std::vector<std::size_t> draw(const Graph& graph) {
    for (const ValueId id : graph.inputs) sources_[id] = add_port(id);
    for (const Node& node : graph.nodes) {
      check_interrupt();
      if (node.type == "Constant") continue;
      const std::size_t vertex = add_node(node);
      for (const ValueId id : node.inputs) add_edge(id, vertex);
      for (const Graph& subgraph : node.subgraphs) {
        for (const std::size_t result : draw_cluster(subgraph, label_of(module_, node))) {
          edges_ += formatted("n{} -> n{} [style=dashed];\n", result, vertex);
        }
      }
      for (const ValueId id : node.outputs) {
        if (id != kOmitted) sources_[id] = vertex;
      }
    }
    std::vector<std::size_t> results;
    for (const ValueId id : graph.outputs) add_edge(id, results.emplace_back(add_port(id)));
    return results;
  }

  std::vector<std::size_t> draw_cluster(const Graph& graph, std::string_view owner) {
    vertices_ += formatted("subgraph cluster{} {{\n{};\n", count_++, label({owner, graph.label}));
    std::vector<std::size_t> results = draw(graph);
    vertices_ += "}\n";
    return results;
  }

  const Module& module_;
  std::unordered_map<const Node*, const Finding*> findings_;
  std::unordered_map<ValueId, std::size_t> sources_;
  std::string vertices_;
  std::string edges_;
  std::size_t count_ = 0;
};

}  // namespace

std::string to_dot(const Report& report) { return Drawing(report).text(); }

}  // namespace tenfold::graph
