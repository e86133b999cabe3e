#include "pays.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "graph/operator.hpp"

namespace tenfold::openvino {
namespace {

using graph::Node;
using graph::ValueId;

/// Below this many elements, a custom op's own cost outweighs what it saves.
constexpr double kFewestElements = 32768;

/// A dynamic extent is taken to be this.
constexpr double kUsualExtent = 64;

bool is_small(const graph::Fact& fact) {
  if (!fact.shape) return false;
  double count = 1;
  for (const graph::Dim dim : *fact.shape)
    count *= dim.known() ? static_cast<double>(dim.number()) : kUsualExtent;
  return count < kFewestElements;
}

bool sets_layout(const Node& node) {
  return node.spelling.find("Convolution") != std::string_view::npos ||
         node.spelling.ends_with("Pool");
}

/// These need their input in plain rows, so a layout does not pass through them.
bool ends_layout(const Node& node) {
  constexpr std::array kTypes = {"Reshape", "Squeeze", "Unsqueeze", "Transpose", "MatMul",
                                 "ShapeOf", "Gather",  "Broadcast", "TopK"};
  return std::ranges::count(kTypes, node.spelling) > 0;
}

/// OpenVINO makes an MVN of any LayerNorm over the last axes. It makes an RMS only over the very
/// last, if its extent is fixed, and with a scale that varies along no other.
bool is_fused(const graph::Module& module, const plugin::NormalizeStep& norm) {
  if (!norm.axes.trailing()) return false;
  if (norm.op != Op::rms_norm) return norm.op == Op::layer_norm;
  const auto& shape = module.fact(norm.input).shape;
  if (norm.axes.size() != 1 || !shape || shape->empty() || !(*shape)[shape->size() - 1].known())
    return false;
  if (norm.scale == graph::kOmitted) return true;
  const auto& of_scale = module.fact(norm.scale).shape;
  if (!of_scale) return false;
  for (std::size_t axis = 0; axis + 1 < of_scale->size(); ++axis) {
    if (!(*of_scale)[axis].known() || (*of_scale)[axis].number() != 1) return false;
  }
  return true;
}

}  // namespace

Payoff::Payoff(const graph::Module& module) : module_(module) {
  const auto spread = [&](auto&& nodes, auto from, auto to) {
    std::unordered_set<ValueId> reached;
    for (const Node& node : nodes) {
      const auto is_reached = [&](ValueId id) { return reached.contains(id); };
      if (sets_layout(node) || (!ends_layout(node) && std::ranges::any_of(node.*from, is_reached)))
        reached.insert((node.*to).begin(), (node.*to).end());
    }
    in_blocked_layout_.merge(reached);
  };
  spread(module.main.nodes, &Node::inputs, &Node::outputs);
  spread(std::views::reverse(module.main.nodes), &Node::outputs, &Node::inputs);
}

std::string_view Payoff::why_not(const plugin::Group& group) const {
  // Only a masked mean has several steps, and its data is that of the first sum.
  const auto& steps = group.recipe.steps;
  const plugin::Step& main = *std::ranges::find_if(steps, [&](const plugin::Step& step) {
    return steps.size() == 1 || std::holds_alternative<plugin::FusedStep>(step.work);
  });
  const ValueId input = plugin::reads_of(main)[0];
  if (in_blocked_layout_.contains(input))
    return "it lies beside a convolution, where a custom op would cost two changes of layout";
  // Two operands may broadcast to far more than either, as the nodes between them show.
  const auto reads_little = [&](const Node* node) {
    return is_small(module_.fact(node->inputs[0]));
  };
  if (std::ranges::all_of(group.nodes, reads_little))
    return "its input is too small to pay for a custom op";
  const auto* norm = std::get_if<plugin::NormalizeStep>(&main.work);
  if (norm != nullptr && is_fused(module_, *norm))
    return "it is part of a norm over the last axes, which OpenVINO fuses itself";
  return {};
}

}  // namespace tenfold::openvino
