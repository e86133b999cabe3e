#include "passes/passes.hpp"

namespace tenfold::passes {
namespace {

/// The input of a node that keeps its elements in order.
ValueId before_reshape(const Matcher& m, ValueId id) {
  for (const std::string_view type : {"Unsqueeze", "Squeeze", "Reshape", "Flatten"}) {
    if (const ValueId input = m.operand(id, type); input != kOmitted) return input;
  }
  return kOmitted;
}

}  // namespace

void fold_keepdims(Editor& editor) {
  editor.sweep([&](ValueId id) {
    // Exporters put the axes back one at a time.
    ValueId source = id;
    for (std::size_t step = 0; step < max_rank && before_reshape(editor, source) != kOmitted;
         ++step) {
      source = before_reshape(editor, source);
    }
    std::optional<Reducer> reducer = editor.reducer(source);
    if (source == id || !reducer || reducer->pool || !editor.fact(id).shape ||
        !editor.sealed(id, {reducer->input}))
      return;
    for (const bool keepdims : {false, true}) {
      if (!graph::same(reducer->axes.reduce(editor.shape(reducer->input), keepdims),
                       editor.shape(id)))
        continue;
      reducer->keepdims = keepdims;
      Rewrite rewrite(editor);
      rewrite.commit(rewrite.reduce(*reducer));
      return;
    }
  });
}

}  // namespace tenfold::passes
