#include <algorithm>
#include <cmath>

#include "core/op_table.hpp"
#include "graph/elements.hpp"
#include "graph/operator.hpp"
#include "passes/passes.hpp"

namespace tenfold::passes {
namespace {

using graph::Dim;
using graph::Shape;

bool is_unchanged(Dim small, Dim wide) {
  return same(small, wide) || (small.known() && !small.is(1));
}

/// How often each element of the small tensor occurs in a set. Nothing if that is unknown, or 0.
std::optional<double> repeats_in(AxisSet axes, const Shape& small, const Shape& wide) {
  double repeats = 1;
  for (std::size_t axis = 0; axis < axes.rank; ++axis) {
    if (!axes.has(axis) || is_unchanged(small[axis], wide[axis])) continue;
    if (!small[axis].is(1) || !wide[axis].known() || wide[axis].is(0)) return std::nullopt;
    repeats *= static_cast<double>(wide[axis].number());
  }
  return repeats;
}

/// The result for sets with repeats, from that for sets without; or `kOmitted`.
ValueId with_repeats(Rewrite& rewrite, const Editor& editor, Op op, ValueId once, double repeats) {
  const OpRow& row = row_of(op);
  if (repeats == 1 || row.is_extreme || row.finisher == Finisher::divide_by_count) return once;
  const DType dtype = editor.fact(once).element.dtype.value_or(DType::boolean);
  const bool adds =
      row.accumulator == AccumulatorKind::sum || row.accumulator == AccumulatorKind::exp_sum;
  const bool fits = repeats < 0x1p53 &&
                    graph::elements_of<double>(graph::Tensor::scalar(repeats, dtype))[0] == repeats;
  // A 16-bit square may underflow before it is multiplied.
  const bool underflows = op == Op::sum_square && size_of(dtype) == 2;
  // A runtime may saturate a sum of integers, where Mul would wrap.
  if (!adds || !fits || underflows || !editor.is_float(once)) return kOmitted;
  if (row.finisher == Finisher::identity)
    return rewrite.add("Mul", {once, rewrite.scalar(repeats, once)});
  if (row.finisher == Finisher::square_root)
    return rewrite.add("Mul", {once, rewrite.scalar(std::sqrt(repeats), once)});
  return rewrite.add("Add", {once, rewrite.scalar(std::log(repeats), once)});
}

/// Expands a result without the reduced axes along the kept ones; or gives `kOmitted`.
ValueId widened(Rewrite& rewrite, const Editor& editor, ValueId result, ValueId extents,
                AxisSet kept) {
  const std::optional<std::int64_t> listed = graph::count_of(editor.fact(extents));
  if (!listed) return kOmitted;
  std::vector<std::int64_t> places;
  for (const std::int64_t axis : kept.list()) {
    const std::int64_t place = axis - (static_cast<std::int64_t>(kept.rank) - *listed);
    if (place >= 0) places.push_back(place);
  }
  return rewrite.add("Expand",
                     {result, rewrite.add("Gather", {extents, rewrite.integers(places)})});
}

void replace(Editor& editor, Reducer reducer, const Node& expand, const Node* cast) {
  const Shape wide = editor.shape(reducer.input);
  Shape small = editor.shape(expand.inputs[0]);
  if (!editor.fact(expand.inputs[0]).shape || small.size() > wide.size()) return;
  const AxisSet added = AxisSet::from(wide.size() - small.size(), wide.size()).others();
  small.insert(small.begin(), added.size(), 1);
  const std::optional<double> repeats = repeats_in(reducer.axes, small, wide);
  if (!repeats) return;

  // What the kept axes must be expanded to: 1 where they need not be.
  Shape growth = wide;
  for (std::size_t axis = 0; axis < wide.size(); ++axis) {
    if (reducer.axes.has(axis) || is_unchanged(small[axis], wide[axis])) growth[axis] = 1;
  }
  const auto extents = graph::numbers_of(reducer.dropped().others().pick(growth));
  const AxisSet restored = reducer.keepdims && !extents ? reducer.axes : AxisSet();
  reducer.keepdims = reducer.keepdims && restored.empty();

  Rewrite rewrite(editor);
  reducer.input = expand.inputs[0];
  if (cast != nullptr)
    reducer.input =
        rewrite.add("Cast", {reducer.input}, {{"to", editor.fact(cast->outputs[0]).element}});
  reducer.input = rewrite.unsqueeze(reducer.input, added);
  ValueId result = with_repeats(rewrite, editor, reducer.op, rewrite.reduce(reducer), *repeats);
  if (result == kOmitted) return;
  if (!extents) {
    result = widened(rewrite, editor, result, expand.inputs[1], reducer.axes.others());
  } else if (std::ranges::count(*extents, 1) < std::ssize(*extents)) {
    result = rewrite.add("Expand", {result, rewrite.integers(*extents)});
  }
  if (result != kOmitted) rewrite.commit(rewrite.unsqueeze(result, restored));
}

}  // namespace

void reduce_before_expand(Editor& editor) {
  // The Expand may have other readers: it stays for them, and the reduction still shrinks.
  editor.sweep([&](ValueId id) {
    std::optional<Reducer> reducer = editor.reducer(id);
    if (!reducer || reducer->pool || reducer->axes.empty()) return;
    const Node* cast = editor.node(reducer->input, "Cast");
    const Node* expand = editor.node(cast != nullptr ? cast->inputs[0] : reducer->input, "Expand");
    if (expand != nullptr && editor.fact(expand->inputs[0]).element.dtype)
      replace(editor, *reducer, *expand, cast);
  });
}

}  // namespace tenfold::passes
