#include "passes/match/sightings.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "core/interrupt.hpp"
#include "passes/match/patterns.hpp"

namespace tenfold::passes {
namespace {

std::optional<Sighting> sighting_at(const Matcher& m, ValueId id) {
  const auto seen = [&](std::string_view pattern, std::initializer_list<ValueId> leaves) {
    std::vector<const Node*> nodes = m.between(id, leaves).value_or(std::vector<const Node*>());
    std::erase_if(nodes, [](const Node* node) { return node->type != "Reduce"; });
    return nodes.empty() ? std::nullopt : std::optional(Sighting{pattern, id, std::move(nodes)});
  };
  if (const auto norm = match_normalization(m, id))
    return seen(norm->centred ? "layer_norm" : "rms_norm", {norm->input, norm->scale, norm->bias});
  if (const auto softmax = match_softmax(m, id))
    return seen(softmax->logarithm ? "log_softmax" : "softmax", {softmax->input});
  if (const auto unit = match_l2_normalization(m, id)) return seen("l2_normalize", {unit->input});
  if (const auto mean = match_masked_mean(m, id))
    return seen("masked_mean", {mean->input, mean->small_mask});
  const auto total = m.reducer(id) ? std::nullopt : match_logsumexp(m, id);
  return total ? seen("logsumexp", {total->input}) : std::nullopt;
}

}  // namespace

std::vector<Sighting> sightings_in(const Matcher& m, const graph::Graph& graph) {
  std::vector<Sighting> sightings;
  std::unordered_set<const Node*> claimed;
  // From last to first, a pattern is met before its parts.
  for (const Node& node : std::views::reverse(graph.nodes)) {
    check_interrupt();
    if (node.outputs.size() != 1 || node.outputs[0] == kOmitted) continue;
    std::optional<Sighting> found = sighting_at(m, node.outputs[0]);
    if (!found || std::ranges::any_of(found->reductions,
                                      [&](const Node* each) { return claimed.contains(each); }))
      continue;
    claimed.insert(found->reductions.begin(), found->reductions.end());
    sightings.push_back(std::move(*found));
  }
  std::ranges::reverse(sightings);
  return sightings;
}

std::unordered_map<const Node*, std::string_view> patterns_of(const graph::Module& module) {
  std::unordered_map<const Node*, std::string_view> patterns;
  const auto search = [&](const graph::Graph& graph) {
    for (const Sighting& sighting : sightings_in(Matcher(module, graph), graph)) {
      for (const Node* node : sighting.reductions) patterns.emplace(node, sighting.pattern);
    }
  };
  for_each_graph(module.main, search);
  for (const graph::Graph& function : module.functions) for_each_graph(function, search);
  return patterns;
}

}  // namespace tenfold::passes
