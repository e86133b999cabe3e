#pragma once

// The passes, one to a file. Each sweeps one graph once.

#include <string>

#include "graph/operator.hpp"
#include "passes/editor.hpp"
#include "passes/match/patterns.hpp"

namespace tenfold::passes {

/// Whether a pass rewrites all that it can, or only where ONNX Runtime was measured to be no
/// slower.
enum class Reach { paying, any };

/// Below this many elements, the cost of a node outweighs that of a slower kernel.
inline bool is_tiny(const graph::Fact& fact) {
  constexpr std::int64_t kMostElements = 128;
  return graph::count_of(fact).value_or(kMostElements + 1) <= kMostElements;
}

void fold_constants(Editor& editor);
void share_reductions(Editor& editor);
void form_softmax(Editor& editor, Reach reach);
void form_layer_norm(Editor& editor);
void form_rms_norm(Editor& editor);
void form_logsumexp(Editor& editor);
void form_l2(Editor& editor);
void form_l1(Editor& editor);
void form_sum_square(Editor& editor);
void form_log_sum(Editor& editor);
void form_mean(Editor& editor);
void reduce_before_expand(Editor& editor);
void absorb_transpose(Editor& editor);
void remove_unit_reductions(Editor& editor);
void merge_chains(Editor& editor, Reach reach);
void fold_keepdims(Editor& editor);
void form_average_pool(Editor& editor, Reach reach);
void form_max_pool(Editor& editor);

/// What keeps a norm from becoming one op, whatever its scale and bias and the opset.
std::optional<std::string_view> why_no_norm_op(const Matcher& m, ValueId id,
                                               const Normalization& found);

/// A message for each kind of formula that is still written out, with the reason. `has_run` says
/// whether the pass of a name was among those chosen.
std::vector<std::string> explain_what_is_left(const graph::Module& module,
                                              const Vocabulary& vocabulary,
                                              const std::function<bool(std::string_view)>& has_run);

/// Re-spells each reduction in the form that all engines read alike.
void make_portable(Editor& editor);
/// Why a reduction is not in that form; nothing if it is.
std::optional<std::string_view> why_not_portable(const graph::Module& module, const Node& node);

/// Replaces the visited reduction, which takes one element into each output, by its element-wise
/// steps. `dropped` are the axes that its result lacks.
bool replace_by_steps(Editor& editor, const Node& node, AxisSet dropped);

}  // namespace tenfold::passes
