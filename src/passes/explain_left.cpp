#include <algorithm>

#include "core/text.hpp"
#include "passes/match/sightings.hpp"
#include "passes/passes.hpp"

namespace tenfold::passes {
namespace {

using HasRun = std::function<bool(std::string_view)>;

constexpr std::string_view kPlugins = "`tenfold compare` tells whether a plugin takes it";

/// The last two reasons that any formula may have.
std::string off_or_unsealed(std::string_view pass, const HasRun& has_run) {
  if (!has_run(pass))
    return formatted(
        "the pass {0} would form it: --passes default,{0}. One that is off by default slows ONNX "
        "Runtime down",
        pass);
  return "something else needs a value from inside it, or ONNX Runtime lacks the op for its dtype";
}

std::string reason_for(const Matcher& m, const Sighting& sighting, const Vocabulary& vocabulary,
                       const HasRun& has_run) {
  if (const auto norm = match_normalization(m, sighting.root)) {
    if (const auto why = why_no_norm_op(m, sighting.root, *norm))
      return formatted("{}; {}", *why, kPlugins);
    const std::string_view op = norm->centred ? "LayerNormalization" : "RMSNormalization";
    if (const auto opset = vocabulary.later_opset_with(op))
      return formatted("{0} needs opset {1}; --opset {1} raises the model's", op, *opset);
    return off_or_unsealed(sighting.pattern, has_run);
  }
  if (const auto softmax = match_softmax(m, sighting.root)) {
    if (softmax->axes.size() > 1) return formatted("ONNX's op takes one axis; {}", kPlugins);
    return off_or_unsealed(softmax->axes.trailing() ? "softmax" : "softmax_any", has_run);
  }
  if (sighting.pattern == "logsumexp") return off_or_unsealed("logsumexp", has_run);
  return formatted("ONNX has no op with its meaning; {}", kPlugins);
}

}  // namespace

std::vector<std::string> explain_what_is_left(const graph::Module& module,
                                              const Vocabulary& vocabulary, const HasRun& has_run) {
  struct Kind {
    std::string_view pattern;
    std::string reason;
    const Node* first;
    std::size_t count;
  };
  std::vector<Kind> kinds;
  for_each_graph(module.main, [&](const graph::Graph& graph) {
    const Matcher m(module, graph);
    for (const Sighting& sighting : sightings_in(m, graph)) {
      const std::string reason = reason_for(m, sighting, vocabulary, has_run);
      const auto same = std::ranges::find_if(kinds, [&](const Kind& kind) {
        return kind.pattern == sighting.pattern && kind.reason == reason;
      });
      if (same == kinds.end()) {
        kinds.push_back({sighting.pattern, reason, m.producer(sighting.root), 1});
      } else {
        ++same->count;
      }
    }
  });
  std::vector<std::string> messages;
  messages.reserve(kinds.size());
  for (const Kind& kind : kinds) {
    messages.push_back(formatted("{} x {}, {} {}: {}", kind.count, kind.pattern,
                                 kind.count == 1 ? "ending at" : "the first ending at",
                                 module.describe(*kind.first), kind.reason));
  }
  return messages;
}

}  // namespace tenfold::passes
