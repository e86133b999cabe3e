#include <algorithm>

#include "passes/passes.hpp"

namespace tenfold::passes {

void absorb_transpose(Editor& editor) {
  editor.sweep([&](ValueId id) {
    const std::optional<Reducer> reducer = editor.reducer(id);
    const Node* transpose = reducer ? editor.node(reducer->input, "Transpose") : nullptr;
    if (!reducer || transpose == nullptr || reducer->pool) return;
    const ValueId x = transpose->inputs[0];
    const std::size_t rank = reducer->axes.rank;
    if (!editor.fact(x).shape || editor.shape(x).size() != rank || !editor.sealed(id, {x})) return;

    const std::vector<std::int64_t> order = graph::permutation_of(*transpose, rank);
    Reducer moved = {reducer->op, x, {0, rank}, reducer->keepdims, reducer->last};
    std::vector<std::int64_t> kept;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (reducer->axes.has(axis)) {
        moved.axes.add(static_cast<std::size_t>(order[axis]));
      } else {
        kept.push_back(order[axis]);
      }
    }
    Rewrite rewrite(editor);
    ValueId result = rewrite.reduce(moved);
    // The result, which is smaller, is transposed instead, unless it is already in place.
    if (!std::ranges::is_sorted(kept) || (reducer->keepdims && moved.axes != reducer->axes)) {
      const std::vector<std::int64_t> surviving = moved.dropped().others().list();
      std::vector<std::int64_t> perm = reducer->keepdims ? order : kept;
      for (std::int64_t& axis : perm) axis = std::ranges::find(surviving, axis) - surviving.begin();
      result = rewrite.add("Transpose", {result}, {{"perm", perm}});
    }
    rewrite.commit(result);
  });
}

}  // namespace tenfold::passes
