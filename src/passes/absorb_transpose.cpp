#include <algorithm>

#include "passes/passes.hpp"

namespace tenfold::passes {

void absorb_transpose(Editor& editor) {
  editor.sweep([&](ValueId id) {
    const std::optional<Fold> fold = editor.fold(id);
    const Node* transpose = fold ? editor.node(fold->input, "Transpose") : nullptr;
    if (!fold || transpose == nullptr || fold->pool) return;
    const ValueId x = transpose->inputs[0];
    const std::size_t rank = fold->axes.rank;
    if (!editor.fact(x).shape || editor.shape(x).size() != rank || !editor.sealed(id, {x})) return;

    const std::vector<std::int64_t> order = graph::permutation_of(*transpose, rank);
    Fold moved = {fold->op, x, {0, rank}, fold->keepdims, fold->last};
    std::vector<std::int64_t> kept;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (fold->axes.has(axis)) {
        moved.axes.add(static_cast<std::size_t>(order[axis]));
      } else {
        kept.push_back(order[axis]);
      }
    }
    Rewrite rewrite(editor);
    ValueId result = rewrite.reduce(moved);
    // The result, which is smaller, is transposed instead, unless it is already in place.
    if (!std::ranges::is_sorted(kept) || (fold->keepdims && moved.axes != fold->axes)) {
      const std::vector<std::int64_t> surviving = moved.dropped().others().list();
      std::vector<std::int64_t> perm = fold->keepdims ? order : kept;
      for (std::int64_t& axis : perm) axis = std::ranges::find(surviving, axis) - surviving.begin();
      result = rewrite.add("Transpose", {result}, {{"perm", perm}});
    }
    rewrite.commit(result);
  });
}

}  // namespace tenfold::passes
