#include "passes/optimize.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "core/float_mode.hpp"
#include "graph/infer.hpp"
#include "passes/passes.hpp"

namespace tenfold::passes {
namespace {

struct Pass {
  PassInfo info;
  void (*run)(Editor&);
};

template <void (*kRun)(Editor&, Reach), Reach kReach>
void within(Editor& editor) {
  kRun(editor, kReach);
}

// In the order in which they run: large patterns before the small ones inside them. A pass is off
// if it slows ONNX Runtime down (bench/models/passes.py) or changes what a NaN gives there.
// clang-format off
constexpr auto kPasses = std::to_array<Pass>({
    {{"constants",        true,  "Compute reductions of constants"}, &fold_constants},
    {{"share",            true,  "Compute identical reductions once"}, &share_reductions},
    {{"softmax",          true,  "Form Softmax and LogSoftmax over the last axis"}, &within<form_softmax, Reach::paying>},
    {{"softmax_any",      false, "The same over any axis"}, &within<form_softmax, Reach::any>},
    {{"layer_norm",       true,  "Form LayerNormalization from its parts"}, &form_layer_norm},
    {{"rms_norm",         true,  "Form RMSNormalization from its parts"}, &form_rms_norm},
    {{"logsumexp",        false, "Form ReduceLogSumExp from its parts"}, &form_logsumexp},
    {{"l2",               false, "Form ReduceL2 from its parts"}, &form_l2},
    {{"l1",               false, "Form ReduceL1 from its parts"}, &form_l1},
    {{"sum_square",       false, "Form ReduceSumSquare from its parts"}, &form_sum_square},
    {{"log_sum",          false, "Form ReduceLogSum from its parts"}, &form_log_sum},
    {{"mean",             true,  "Form ReduceMean from a sum and a division"}, &form_mean},
    {{"expand",           true,  "Reduce the small tensor instead of its Expand"}, &reduce_before_expand},
    {{"transpose",        true,  "Absorb a Transpose before a reduction"}, &absorb_transpose},
    {{"merge",            true,  "Merge chained reductions that together take the last axes"}, &within<merge_chains, Reach::paying>},
    {{"merge_any",        false, "The same over any axes"}, &within<merge_chains, Reach::any>},
    {{"keepdims",         true,  "Reducer a following Unsqueeze, Squeeze or Reshape into keepdims"}, &fold_keepdims},
    {{"unit_axes",        true,  "Remove a reduction of no axes, or only of axes of size 1"}, &remove_unit_reductions},
    {{"average_pool",     true,  "Turn a float32 spatial mean after a Conv into GlobalAveragePool"}, &within<form_average_pool, Reach::paying>},
    {{"average_pool_any", false, "The same anywhere"}, &within<form_average_pool, Reach::any>},
    {{"max_pool",         false, "Turn a float32 spatial maximum into GlobalMaxPool, which may drop NaN"}, &form_max_pool},
});
constexpr Pass kPortable = {{"portable", false, ""}, &make_portable};
// clang-format on

bool is_named_by(const PassInfo& pass, std::string_view name) {
  return name == pass.name || name == "all" || (name == "default" && pass.on_by_default);
}

std::vector<Pass> chosen_passes(const OptimizeOptions& options) {
  if (options.portable && options.passes)
    fail(ErrorCode::invalid_argument, "portable runs instead of the passes; give one or the other");
  if (options.portable) return {kPortable};
  const std::vector<std::string> names =
      options.passes.value_or(std::vector<std::string>{"default"});
  std::ranges::for_each(names, &check_pass_name);
  std::vector<Pass> chosen;
  for (const Pass& pass : kPasses) {
    if (std::ranges::any_of(names,
                            [&](const std::string& name) { return is_named_by(pass.info, name); }))
      chosen.push_back(pass);
  }
  return chosen;
}

template <class Visitor>
void for_each_node(const graph::Graph& graph, const Visitor& visit) {
  for (const Node& node : graph.nodes) {
    visit(node);
    for (const graph::Graph& subgraph : node.subgraphs) for_each_node(subgraph, visit);
  }
}

std::size_t count_nodes(const graph::Module& module) {
  std::size_t count = 0;
  for_each_node(module.main, [&](const Node&) { ++count; });
  for (const graph::Graph& function : module.functions)
    for_each_node(function, [&](const Node&) { ++count; });
  return count;
}

class Optimizer {
 public:
  Optimizer(graph::Module& module, const Vocabulary& vocabulary, std::vector<Pass> passes)
      : module_(module), vocabulary_(vocabulary), passes_(std::move(passes)) {
    for (const Pass& pass : passes_) rewrites.emplace_back(pass.info.name, 0);
  }

  /// Ends only when a fresh inference shows nothing more, so that a second optimization does not.
  void run() {
    do {
      if (!graph::infer_shapes(module_, graph::Trust::main_graph))
        graph::infer_shapes(module_, graph::Trust::inputs);
    } while (improve(module_.main));
  }

  std::vector<std::pair<std::string, std::size_t>> rewrites;

 private:
  bool improve(graph::Graph& graph) {
    bool changed = false;
    for (Node& node : graph.nodes) {
      for (graph::Graph& subgraph : node.subgraphs) changed = improve(subgraph) || changed;
    }
    graph.edited = graph.edited || changed;
    Editor editor(module_, graph, vocabulary_);
    for (std::size_t i = 0; i < passes_.size(); ++i) {
      const std::size_t before = editor.rewrites();
      passes_[i].run(editor);
      rewrites[i].second += editor.rewrites() - before;
    }
    return changed || editor.rewrites() > 0;
  }

  graph::Module& module_;
  const Vocabulary& vocabulary_;
  std::vector<Pass> passes_;
};

std::vector<std::string> unportable_nodes(const graph::Module& module) {
  std::vector<std::string> messages;
  const auto search = [&](const graph::Graph& graph, const std::string& where) {
    for_each_node(graph, [&](const Node& node) {
      if (const auto why = why_not_portable(module, node))
        messages.push_back(formatted("{}{}: {}", module.describe(node), where, *why));
    });
  };
  search(module.main, "");
  for (const graph::Graph& function : module.functions) {
    search(function, formatted(" in the function {}, whose body is never changed",
                               in_quotes(function.label)));
  }
  return messages;
}

}  // namespace

void check_pass_name(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Pass& pass : kPasses) {
    if (is_named_by(pass.info, name)) return;
    names.push_back(pass.info.name);
  }
  fail(ErrorCode::invalid_argument, "unknown pass {}; the passes are {}; or give default or all",
       in_quotes(name), joined(names));
}

Optimization optimize(graph::Module& module, const Vocabulary& vocabulary,
                      const OptimizeOptions& options) {
  const DefaultFloatMode mode;
  Optimization done = {.nodes_before = count_nodes(module)};
  Optimizer optimizer(module, vocabulary, chosen_passes(options));
  optimizer.run();
  done.rewrites = std::move(optimizer.rewrites);
  done.nodes_after = count_nodes(module);
  if (options.portable) {
    done.not_portable = unportable_nodes(module);
  } else {
    done.left = explain_what_is_left(module, vocabulary, [&](std::string_view pass) {
      return std::ranges::any_of(done.rewrites, [&](const auto& ran) { return ran.first == pass; });
    });
  }
  graph::infer_shapes(module);
  return done;
}

}  // namespace tenfold::passes

namespace tenfold {

std::vector<PassInfo> optimizer_passes() {
  std::vector<PassInfo> all;
  all.reserve(passes::kPasses.size());
  for (const passes::Pass& pass : passes::kPasses) all.push_back(pass.info);
  return all;
}

}  // namespace tenfold
