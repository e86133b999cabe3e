#include <map>
#include <tuple>

#include "passes/passes.hpp"

namespace tenfold::passes {

void share_reductions(Editor& editor) {
  std::map<std::tuple<ValueId, Op, std::uint32_t, bool, bool>, ValueId> seen;
  editor.sweep([&](ValueId id) {
    const std::optional<Reducer> reducer = editor.reducer(id);
    if (!reducer) return;
    const auto [first, is_new] = seen.try_emplace(
        {reducer->input, reducer->op, reducer->axes.mask, reducer->keepdims, reducer->last}, id);
    if (is_new) return;
    // The first may have gone with the arithmetic that gave a later one's axes.
    if (editor.producer(first->second) == nullptr) {
      first->second = id;
    } else {
      Rewrite(editor).commit(first->second);
    }
  });
}

}  // namespace tenfold::passes
