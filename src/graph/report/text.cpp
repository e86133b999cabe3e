#include <algorithm>
#include <array>
#include <map>

#include "core/interrupt.hpp"
#include "core/text.hpp"
#include "graph/report/report.hpp"

namespace tenfold::graph {
namespace {

using Row = std::array<std::string, 7>;

Row row_of(const Report& report, const Finding& finding) {
  const Module& module = report.module;
  std::vector<std::string_view> flags;
  flags.reserve(finding.flags.size());
  for (const Flag& flag : finding.flags) flags.push_back(flag.name);
  const std::string label = printable(label_of(module, *finding.node));
  return {finding.scope.empty() ? label : formatted("{} (in {})", label, finding.scope),
          printable(finding.node->spelling.empty() ? finding.op : finding.node->spelling),
          finding.input.shape ? module.describe(finding.input)
                              : module.describe(finding.input) + " (rank unknown)",
          axes_text(finding),
          finding.output.shape ? report.symbols.text(*finding.output.shape) : "unknown",
          printable(report.symbols.name_of(finding.bytes_read).value_or("unknown")),
          joined(flags)};
}

std::string table_of(const std::vector<Row>& rows) {
  // One long name does not widen every row.
  constexpr std::size_t kWidest = 72;
  std::array<std::size_t, std::tuple_size_v<Row>> widths = {};
  for (const Row& row : rows) {
    check_interrupt();
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::clamp(row[i].size(), widths[i], kWidest);
  }
  std::string text;
  for (const Row& row : rows) {
    check_interrupt();
    for (std::size_t i = 0; i < row.size(); ++i)
      text += formatted("{:{}}  ", row[i], std::max<std::size_t>(widths[i], 1));
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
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
      text += formatted("{} {}: {}{}\n", role, printable(module.values[id].name),
                        module.describe(module.fact(id)),
                        module.values[id].has_default ? " (has a default)" : "");
    }
  }
  for (const auto& [id, fault] : module.faults) text += formatted("fault: {}\n", fault.what());
  if (report.findings.empty()) return text;

  std::vector<Row> rows = {{"node", "op", "input", "axes", "output", "bytes read", "flags"}};
  std::map<std::string_view, std::string_view> legend;
  for (const Finding& finding : report.findings) {
    check_interrupt();
    rows.push_back(row_of(report, finding));
    for (const Flag& flag : finding.flags) legend[flag.name] = flag.meaning;
  }
  text += formatted("\n{}{}", table_of(rows), legend.empty() ? "" : "\n");
  for (const auto& [name, meaning] : legend) text += formatted("{}: {}\n", name, meaning);
  return text;
}

}  // namespace tenfold::graph
