#include <array>

#include "passes/passes.hpp"

namespace tenfold::passes {
namespace {

/// outer(inner(x)) is merged(x) over the axes of both.
struct Law {
  Op inner;
  Op outer;
  Op merged;
  /// Otherwise the inner result's truncation, or its sign after it wraps, would show.
  bool for_integers;
};

constexpr auto kLaws = std::to_array<Law>({
    {Op::sum, Op::sum, Op::sum, true},
    {Op::l1, Op::sum, Op::l1, true},
    {Op::sum_square, Op::sum, Op::sum_square, true},
    {Op::prod, Op::prod, Op::prod, true},
    {Op::min, Op::min, Op::min, true},
    {Op::max, Op::max, Op::max, true},
    {Op::mean, Op::mean, Op::mean, false},
    {Op::l1, Op::l1, Op::l1, false},
    {Op::sum_square, Op::l1, Op::sum_square, false},
    {Op::l2, Op::l2, Op::l2, false},
    {Op::l2, Op::sum_square, Op::sum_square, false},
    {Op::sum, Op::log_sum, Op::log_sum, false},
    {Op::logsumexp, Op::logsumexp, Op::logsumexp, false},
});

/// Adds axes of the inner result to a set of the inner input's.
AxisSet renumbered(AxisSet axes, const Reducer& inner, AxisSet into) {
  const std::vector<std::int64_t> surviving = inner.dropped().others().list();
  for (const std::int64_t axis : axes.list())
    into.add(static_cast<std::size_t>(surviving[static_cast<std::size_t>(axis)]));
  return into;
}

/// The runtime is fast where each set is contiguous, and has fast kernels for only some ops.
bool pays(const Matcher& m, const Reducer& inner, const Reducer& merged) {
  const graph::Shape& shape = m.shape(inner.input);
  bool contiguous = true;
  bool inside = false;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].is(1)) continue;
    contiguous = contiguous && (merged.axes.has(axis) || !inside);
    inside = inside || merged.axes.has(axis);
  }
  return (contiguous && merged.op == inner.op) || is_tiny(m.fact(inner.input));
}

}  // namespace

void merge_chains(Editor& editor, Reach reach) {
  editor.sweep([&](ValueId id) {
    const std::optional<Reducer> outer = editor.reducer(id);
    const std::optional<Reducer> inner = outer ? editor.reducer(outer->input) : std::nullopt;
    if (!outer || !inner || inner->pool || !editor.sealed(id, {inner->input})) return;
    for (const Law& law : kLaws) {
      if (law.inner != inner->op || law.outer != outer->op ||
          !(law.for_integers || editor.is_float(id)))
        continue;
      Rewrite rewrite(editor);
      const Reducer merged = {law.merged, inner->input,
                              renumbered(outer->axes, *inner, inner->axes), true};
      if (reach == Reach::paying && !pays(editor, *inner, merged)) return;
      rewrite.commit(
          rewrite.reduce(merged, renumbered(outer->dropped(), *inner, inner->dropped())));
      return;
    }
  });
}

}  // namespace tenfold::passes
