#include "graph/report/report.hpp"

#include <algorithm>
#include <array>

#include "core/interrupt.hpp"
#include "core/text.hpp"
#include "graph/axis_set.hpp"
#include "graph/operator.hpp"

namespace tenfold::graph {
namespace {

using Span = Reduction::Span;

// clang-format off
constexpr Flag kNoop = {"noop_with_empty_axes", "empty axes then reduce nothing; some engines reduce all, or skip the element-wise step"};
constexpr Flag kEmpty = {"empty_axes", "an empty list means all axes in ONNX, and none in TFLite, OpenVINO and NumPy"};
constexpr Flag kUnsorted = {"unsorted_axes", "some engines assume ascending axes"};
constexpr Flag kDuplicate = {"duplicate_axes", "an axis is named twice, which some engines refuse or miscount"};
constexpr Flag kRuntime = {"runtime_axes", "the axes are not a constant, which some engines need"};
constexpr Flag kOutOfRange = {"axis_out_of_range", "the node fails if it is ever run"};
constexpr Flag kOddKeepdims = {"odd_keepdims", "keepdims is neither 0 nor 1, which engines read both ways; Tenfold reads 0"};
constexpr Flag kByCaller = {"set_by_caller", "each call of the function sets the axes or keepdims"};
// clang-format on

/// The ops that hold a reduction, and what reports call them.
constexpr auto kNormalizations = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"Softmax", "softmax"},
    {"LogSoftmax", "log_softmax"},
    {"LayerNormalization", "layer_norm"},
    {"RMSNormalization", "rms_norm"},
    {"InstanceNormalization", "instance_norm"},
    {"LpNormalization", "lp_normalize"},
    {"MeanVarianceNormalization", "mean_variance_norm"},
});

/// Empty for a node that reduces nothing.
std::string_view op_of(const Node& node) {
  if (is_reduction(node)) return node.type == "Reduce" ? name_of(node.reduction.op) : "lp_norm";
  for (const auto& [type, op] : kNormalizations) {
    if (node.type == type) return op;
  }
  return {};
}

void find_normalized_axes(Finding& finding) {
  if (!finding.input.shape) return;
  try {
    finding.axes = normalized_axes(*finding.node, finding.input.shape->size()).list();
  } catch (const Error&) {
    finding.flags.push_back(kOutOfRange);
  }
}

std::vector<Flag> flags_of(const Module& module, const Finding& finding) {
  const Node& node = *finding.node;
  const Reduction& reduction = node.reduction;
  std::vector<Flag> flags;
  if (reduction.noop_flag) flags.push_back(kNoop);
  if (finding.listed_axes) {
    std::vector<std::int64_t> axes = *finding.listed_axes;
    // Without the rank, a negative axis is taken to lie after the others.
    const auto rank =
        static_cast<std::int64_t>(finding.input.shape ? finding.input.shape->size() : 2 * max_rank);
    for (std::int64_t& axis : axes) axis += axis < 0 ? rank : 0;
    if (axes.empty() && !reduction.noop_flag) flags.push_back(kEmpty);
    if (!std::ranges::is_sorted(axes)) flags.push_back(kUnsorted);
    std::ranges::sort(axes);
    if (std::ranges::adjacent_find(axes) != axes.end()) flags.push_back(kDuplicate);
    if (!axes.empty() && (axes.front() < 0 || axes.back() >= rank)) flags.push_back(kOutOfRange);
  }
  if (node.input(1) != kOmitted && module.values[node.inputs[1]].role != Value::Role::constant)
    flags.push_back(kRuntime);
  if (reduction.odd_keepdims) flags.push_back(kOddKeepdims);
  if (reduction.set_by_caller) flags.push_back(kByCaller);
  return flags;
}

Finding finding_of(Report& report, const Node& node, const std::string& scope) {
  const Module& module = report.module;
  const auto type_of = [&](ValueId id) {
    return id == kOmitted ? Type() : static_cast<const Type&>(module.fact(id));
  };
  Finding finding = {&node,
                     scope,
                     op_of(node),
                     type_of(node.input(0)),
                     type_of(node.outputs.empty() ? kOmitted : node.outputs[0]),
                     {},
                     {},
                     {},
                     {}};
  if (finding.input.shape && finding.input.element.dtype) {
    finding.bytes_read =
        report.symbols.product(report.symbols.product(*finding.input.shape),
                               static_cast<std::int64_t>(size_of(*finding.input.element.dtype)));
  }
  if (!is_reduction(node)) {
    find_normalized_axes(finding);
    return finding;
  }
  if (const std::optional<AxisSet> axes = reduced_axes(module, node)) finding.axes = axes->list();
  if (node.input(1) != kOmitted && !node.reduction.set_by_caller) {
    if (const auto terms = terms_of(module.fact(node.inputs[1])))
      finding.listed_axes = numbers_of(*terms);
  }
  finding.flags = flags_of(module, finding);
  return finding;
}

void search(Report& report, const Graph& graph, const std::string& scope) {
  report.nodes +=
      static_cast<std::size_t>(std::ranges::count(graph.nodes, false, &Node::continues));
  // A layer that became several nodes, such as OpenVINO's MVN, is listed once.
  bool is_listed = false;
  for (const Node& node : graph.nodes) {
    check_interrupt();
    is_listed = is_listed && node.continues;
    if (!is_listed && !op_of(node).empty()) {
      report.findings.push_back(finding_of(report, node, scope));
      is_listed = true;
    }
    for (const Graph& subgraph : node.subgraphs) {
      search(report, subgraph,
             formatted("{}{}{}/{}", scope, scope.empty() ? "" : "/",
                       printable(label_of(report.module, node)), printable(subgraph.label)));
    }
  }
}

}  // namespace

Report::Report(const Module& module,
               const std::unordered_map<const Node*, std::string_view>& patterns)
    : module(module), symbols(module.symbols) {
  search(*this, module.main, "");
  for (const Graph& function : module.functions)
    search(*this, function, "function " + printable(function.label));
  for (Finding& finding : findings) {
    if (const auto found = patterns.find(finding.node); found != patterns.end())
      finding.pattern = found->second;
  }
}

bool is_reduction(const Node& node) { return node.type == "Reduce" || node.type == "GlobalLpPool"; }

std::string_view label_of(const Module& module, const Node& node) {
  if (!node.name.empty() || node.outputs.empty() || node.outputs[0] == kOmitted) return node.name;
  return module.values[node.outputs[0]].name;
}

std::string axes_text(const Finding& finding) {
  const Reduction& reduction = finding.node->reduction;
  if (reduction.set_by_caller) return "unknown";
  if (finding.axes) return formatted("[{}]", joined(*finding.axes));
  if (!is_reduction(*finding.node)) return "unknown";
  if (reduction.span == Span::all) return "all";
  if (reduction.span == Span::trailing) return formatted("{} on", reduction.first_axis);
  if (finding.node->input(1) == kOmitted) return "[]";
  if (!finding.listed_axes) {
    const bool later = std::ranges::count(finding.flags, kRuntime.name, &Flag::name) > 0;
    return later ? "at run time" : "unknown";
  }
  if (finding.listed_axes->empty() && reduction.span == Span::listed_or_all) return "all";
  return formatted("[{}]", joined(*finding.listed_axes));
}

}  // namespace tenfold::graph
