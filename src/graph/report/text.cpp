#include <algorithm>
#include <array>
#include <map>

#include "core/interrupt.hpp"
#include "core/text.hpp"
#include "graph/report/report.hpp"

namespace tenfold::graph {
namespace {

/// Lines are broken at spaces to fit a terminal of this width. A longer name is kept whole.
constexpr std::size_t kColumns = 80;

std::string wrapped(std::string_view text, std::size_t first_indent, std::size_t later_indent) {
  std::string lines;
  for (std::size_t indent = first_indent; !text.empty(); indent = later_indent) {
    std::size_t end = text.size();
    if (indent + end > kColumns) {
      end = text.rfind(' ', kColumns - indent);
      if (end == std::string_view::npos || end == 0) end = std::min(text.find(' ', 1), text.size());
    }
    lines.append(indent, ' ').append(text.substr(0, end)) += '\n';
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

/// All that is shown of a reduction but its name. Those that agree in it are shown once.
using Likeness = std::array<std::string, 3>;

Likeness likeness_of(const Report& report, const Finding& finding) {
  std::string title =
      formatted("{}, axes {}",
                printable(finding.node->spelling.empty() ? finding.op : finding.node->spelling),
                axes_text(finding));
  if (!finding.pattern.empty()) title += formatted(", part of {}", finding.pattern);
  if (!finding.scope.empty()) title += formatted(", in {}", finding.scope);
  for (const Flag& flag : finding.flags) title += formatted(", {}", flag.name);
  return {title,
          formatted("{}{} -> {}", report.module.describe(finding.input),
                    finding.input.shape ? "" : " (rank unknown)",
                    finding.output.shape ? report.symbols.text(*finding.output.shape) : "unknown"),
          printable(report.symbols.name_of(finding.bytes_read).value_or("unknown"))};
}

std::string text_of(const Report& report, const Likeness& likeness,
                    const std::vector<const Node*>& nodes) {
  const auto& [title, types, bytes] = likeness;
  std::string names = printable(label_of(report.module, *nodes[0]));
  if (nodes.size() == 2) names += " and " + printable(label_of(report.module, *nodes[1]));
  if (nodes.size() > 2) names += formatted(" and {} more", nodes.size() - 1);
  return wrapped(formatted("{} x {}", nodes.size(), title), 0, 6) + wrapped(types, 4, 6) +
         wrapped(formatted("bytes read by each: {}", bytes), 4, 6) + wrapped(names, 4, 6);
}

std::string counted(std::size_t count, std::string_view noun) {
  return formatted("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace

std::string to_text(const Report& report) {
  const Module& module = report.module;
  std::string text = formatted("{}: {}, {}\n", module.origin.title, counted(report.nodes, "node"),
                               counted(report.findings.size(), "reduction"));
  for (const auto& [role, ids] :
       {std::pair("input ", &module.main.inputs), {"output", &module.main.outputs}}) {
    for (const ValueId id : *ids) {
      text += wrapped(formatted("{} {}: {}{}", role, printable(module.values[id].name),
                                module.describe(module.fact(id)),
                                module.values[id].has_default ? " (has a default)" : ""),
                      0, 7);
    }
  }
  for (const auto& [id, fault] : module.faults) text += formatted("fault: {}\n", fault.what());
  if (report.findings.empty()) return text;

  std::map<Likeness, std::vector<const Node*>> groups;
  std::vector<decltype(groups)::const_iterator> in_order;
  std::map<std::string_view, std::string_view> legend;
  for (const Finding& finding : report.findings) {
    check_interrupt();
    const auto [group, is_new] = groups.try_emplace(likeness_of(report, finding));
    group->second.push_back(finding.node);
    if (is_new) in_order.emplace_back(group);
    for (const Flag& flag : finding.flags) legend[flag.name] = flag.meaning;
  }
  text += '\n';
  for (const auto& group : in_order) {
    check_interrupt();
    text += text_of(report, group->first, group->second);
  }
  if (!legend.empty()) text += '\n';
  for (const auto& [name, meaning] : legend)
    text += wrapped(formatted("{}: {}", name, meaning), 0, 4);
  return text;
}

}  // namespace tenfold::graph
