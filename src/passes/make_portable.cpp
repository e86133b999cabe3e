#include <algorithm>

#include "graph/operator.hpp"
#include "passes/passes.hpp"

namespace tenfold::passes {
namespace {

using Span = graph::Reduction::Span;

/// The axes in their portable form, if they can be known.
std::optional<std::vector<std::int64_t>> plain_axes(const graph::Module& module, const Node& node) {
  if (const std::optional<AxisSet> axes = graph::reduced_axes(module, node)) return axes->list();
  auto axes = graph::known_list(module, node.input(1));
  if (graph::lists_no_axes(module, node)) return axes;
  if (!axes || axes->empty() || std::ranges::min(*axes) < 0 || node.reduction.set_by_caller)
    return std::nullopt;
  std::ranges::sort(*axes);
  axes->erase(std::unique(axes->begin(), axes->end()), axes->end());
  return axes;
}

}  // namespace

std::optional<std::string_view> why_not_portable(const graph::Module& module, const Node& node) {
  const graph::Reduction& reduction = node.reduction;
  if (node.type != "Reduce" || reduction.span == Span::trailing) return std::nullopt;
  if (reduction.set_by_caller) return "each call of its function sets its axes or keepdims";
  const auto listed = graph::known_list(module, node.input(1));
  if (!listed) return "its axes are known only at run time";
  const auto plain = plain_axes(module, node);
  if (!plain) return "the rank of its input is unknown";
  if (plain->empty()) return "it reduces no axis";
  const bool constant = node.input(1) != kOmitted &&
                        module.values[node.inputs[1]].role == graph::Value::Role::constant;
  if (constant && listed == plain && !reduction.noop_flag && !reduction.uses_defaults &&
      !reduction.odd_keepdims)
    return std::nullopt;
  return "its spelling is one that engines read differently";
}

void make_portable(Editor& editor) {
  editor.sweep([&](ValueId id) {
    const Node* node = editor.node(id, "Reduce");
    if (node == nullptr || !why_not_portable(editor.module(), *node)) return;
    auto axes = plain_axes(editor.module(), *node);
    if (!axes || (axes->empty() && replace_by_steps(editor, *node, {}))) return;
    Rewrite rewrite(editor);
    rewrite.keep_op();
    ValueId x = node->inputs[0];
    graph::Reduction plain = {.op = node->reduction.op,
                              .keepdims = node->reduction.keepdims,
                              .last = node->reduction.last};
    if (axes->empty()) {
      // With no element-wise op to stand for it, it reduces a new axis of extent 1.
      axes = {0};
      x = rewrite.add("Unsqueeze", {x, rewrite.integers(*axes)});
      plain.keepdims = false;
    }
    rewrite.commit(rewrite.add(
        {.type = "Reduce", .inputs = {x, rewrite.integers(*axes)}, .reduction = plain}));
  });
}

}  // namespace tenfold::passes
