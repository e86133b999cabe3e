#include <algorithm>

#include "core/dtype_traits.hpp"
#include "core/op_table.hpp"
#include "graph/operator.hpp"
#include "passes/passes.hpp"

namespace tenfold::passes {
namespace {

/// What is left of an op when its accumulator has one element to absorb.
struct Steps {
  explicit Steps(const OpRow& row)
      : map(row.map),
        logarithm(row.finisher == Finisher::logarithm &&
                  row.accumulator != AccumulatorKind::exp_sum) {
    if (row.map == Map::square && row.finisher == Finisher::square_root) map = Map::absolute;
  }

  Map map;
  bool logarithm;
};

/// Integer logarithms go through float64, and a runtime may saturate a reduction where Abs and Mul
/// would wrap.
bool has_steps(const OpRow& row, DType dtype) {
  if (row.result == ResultRule::boolean) return dtype == DType::boolean;
  if (is_float(dtype)) return true;
  const Map map = Steps(row).map;
  return row.finisher != Finisher::logarithm && map != Map::square &&
         !(map == Map::absolute && is_signed_integer(dtype));
}

ValueId zeros_like(Rewrite& rewrite, const Editor& editor, ValueId x, AxisSet dropped) {
  const ValueId zero = rewrite.constant(graph::Tensor::integers(std::array<std::int64_t, 1>{0}));
  if (const auto extents = graph::numbers_of(dropped.others().pick(editor.shape(x)))) {
    return rewrite.add("ConstantOfShape", {rewrite.integers(*extents), zero});
  }
  return rewrite.squeeze(rewrite.add("ConstantOfShape", {rewrite.add("Shape", {x}), zero}),
                         dropped);
}

}  // namespace

bool replace_by_steps(Editor& editor, const Node& node, AxisSet dropped) {
  const OpRow& row = row_of(node.reduction.op);
  ValueId x = node.inputs[0];
  const std::optional<DType> dtype = editor.fact(x).element.dtype;
  if (!dtype || !has_steps(row, *dtype)) return false;
  Rewrite rewrite(editor);
  if (gives_index(row)) return rewrite.commit(zeros_like(rewrite, editor, x, dropped));
  const Steps steps(row);
  if (steps.map == Map::absolute) x = rewrite.add("Abs", {x});
  if (steps.map == Map::square) x = rewrite.add("Mul", {x, x});
  if (steps.logarithm) x = rewrite.add("Log", {x});
  return rewrite.commit(rewrite.squeeze(x, dropped));
}

void remove_unit_reductions(Editor& editor) {
  editor.sweep([&](ValueId id) {
    const Node* node = editor.node(id, "Reduce");
    if (node == nullptr) return;
    if (const std::optional<Reducer> reducer = editor.reducer(id)) {
      const auto is_one = [](graph::Dim dim) { return dim.is(1); };
      if (std::ranges::all_of(reducer->axes.pick(editor.shape(reducer->input)), is_one))
        replace_by_steps(editor, *node, reducer->dropped());
    } else if (graph::lists_no_axes(editor.module(), *node)) {
      replace_by_steps(editor, *node, {});
    }
  });
}

}  // namespace tenfold::passes
