#include "passes/match/patterns.hpp"
#include "passes/passes.hpp"

namespace tenfold::passes {

void form_softmax(Editor& editor, Reach reach) {
  editor.sweep([&](ValueId id) {
    const std::optional<Softmax> found = match_softmax(editor, id);
    if (!found || !editor.sealed(id, {found->input})) return;
    // The op takes one axis, or in old opsets one and all after it.
    const bool several = found->axes.size() > 1;
    // For any axis but the last, the runtime transposes there and back.
    const bool pays = found->axes.trailing() || is_tiny(editor.fact(id));
    if ((several && !found->axes.trailing()) || (reach == Reach::paying && !pays)) return;
    Rewrite rewrite(editor);
    rewrite.commit(rewrite.add(found->logarithm ? "LogSoftmax" : "Softmax", {found->input},
                               {{"axis", static_cast<std::int64_t>(found->axes.first())},
                                {"trailing", std::int64_t{several ? 1 : 0}}}));
  });
}

}  // namespace tenfold::passes
