#include "partition.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "core/op_table.hpp"
#include "graph/elements.hpp"
#include "passes/match/patterns.hpp"

namespace tenfold::ort {
namespace {

using graph::Node;
using passes::Fold;

/// The reduction as it is meant for any list of axes, since the session may replace the model's.
graph::Reduction for_any_axes(const graph::Module& module, const Node& node) {
  graph::Reduction reduction = node.reduction;
  const bool axes_are_input =
      node.input(1) != kOmitted && !module.values[node.inputs[1]].name.empty();
  if (node.type == "Reduce" && axes_are_input && !reduction.noop_flag)
    reduction.span = graph::Reduction::Span::listed_or_all;
  return reduction;
}

/// Visits the nodes last to first, so that a pattern is met before its parts.
class Partitioner {
 public:
  explicit Partitioner(const graph::Module& module)
      : module_(module),
        m_(module, module.main),
        text_(std::make_shared<const decltype(module.storage)>(module.storage)) {
    for (const Node& node : module.main.nodes) {
      places_.emplace(&node, places_.size());
      graph::for_each_read(node, [&](ValueId id) { readers_[id].push_back(&node); });
      note_shape_arithmetic(node);
    }
  }

  std::vector<Group> run() {
    for (const Node& node : std::views::reverse(module_.main.nodes)) {
      if (settled_.contains(&node) || node.outputs.size() != 1 || !is_wanted(node.outputs[0]))
        continue;
      const ValueId id = node.outputs[0];
      static_cast<void>(take_normalization(id) || take_softmax(id) || take_l2_normalization(id) ||
                        take_masked_mean(id) || take_formed(id) || take_sum_of_terms(id) ||
                        take_extreme_with_index(id) || take_alone(id));
    }
    return std::move(groups_);
  }

 private:
  /// The runtime keeps such values on its own provider, and folds them where it can.
  void note_shape_arithmetic(const Node& node) {
    const auto from_shape = [&](ValueId id) { return from_shapes_.contains(id); };
    const auto fixed = [&](ValueId id) {
      return id == kOmitted || from_shape(id) || module_.fact(id).data;
    };
    const bool grows = node.spelling.empty() || node.type == "ConstantOfShape" ||
                       node.type == "Expand" || node.type == "Range" || node.type == "Tile";
    if (node.type == "Shape" || node.type == "Size" ||
        (!grows && std::ranges::any_of(node.inputs, from_shape) &&
         std::ranges::all_of(node.inputs, fixed))) {
      from_shapes_.insert(node.outputs.begin(), node.outputs.end());
    }
  }

  bool is_wanted(ValueId id) {
    return id != kOmitted && module_.fact(id).element.dtype && !from_shapes_.contains(id) &&
           (!readers_[id].empty() || module_.values[id].pinned);
  }
  [[nodiscard]] DType dtype_of(ValueId id) const {
    return module_.fact(id).element.dtype.value_or(DType::float32);
  }

  template <class Work>
  [[nodiscard]] Step step(const Work& work, ValueId result) const {
    return {work, result, dtype_of(result)};
  }

  [[nodiscard]] Step interpreted(std::string_view type, std::vector<ValueId> inputs,
                                 ValueId result) const {
    Node node = {.type = type, .inputs = std::move(inputs)};
    if (type == "Cast") node.attributes.push_back({"to", graph::ElementType(dtype_of(result))});
    return step(InterpretedStep{std::move(node)}, result);
  }

  /// Between its own nodes the runtime holds float16 values as float32, and models come to rely on
  /// that range.
  bool rounds_to_float16(const std::vector<const Node*>& nodes) {
    const std::unordered_set<const Node*> inside(nodes.begin(), nodes.end());
    const auto widens = [&](const Node* node) {
      return node != nullptr && !inside.contains(node) && node->type != "Cast";
    };
    const auto is_half = [&](ValueId id) {
      return id != kOmitted && module_.fact(id).element == DType::float16;
    };
    return std::ranges::any_of(nodes, [&](const Node* node) {
      return std::ranges::any_of(
                 node->inputs,
                 [&](ValueId id) { return is_half(id) && widens(m_.producer(id)); }) ||
             std::ranges::any_of(node->outputs, [&](ValueId id) {
               return is_half(id) && std::ranges::any_of(readers_[id], widens);
             });
    });
  }

  /// Notes what a pattern was matched on, and how to run its nodes should that turn out untrue.
  void add_safeguard(Recipe& recipe, std::vector<const Node*> nodes) const {
    std::ranges::sort(nodes, {}, [&](const Node* node) { return places_.at(node); });
    std::unordered_set<ValueId> made_inside;
    for (const Node* node : nodes) {
      for (const ValueId id : node->inputs) {
        if (id != kOmitted && !made_inside.contains(id) && !recipe.constants.contains(id))
          recipe.assumptions.try_emplace(id, module_.fact(id));
      }
      made_inside.insert(node->outputs[0]);
      Node copy = *node;
      copy.reduction = for_any_axes(module_, *node);
      recipe.unfused.emplace_back(std::move(copy), dtype_of(node->outputs[0]));
    }
    recipe.text = text_;
  }

  bool take(const std::vector<const Node*>& nodes, std::vector<Step> steps) {
    if (std::ranges::any_of(nodes, [&](const Node* node) { return settled_.contains(node); }))
      return false;
    if (rounds_to_float16(nodes)) return false;
    settled_.insert(nodes.begin(), nodes.end());
    Recipe recipe = {.steps = std::move(steps), .description = module_.describe(*nodes[0])};
    for (const Node* node : nodes) {
      for (const auto* ids : {&node->inputs, &node->outputs}) {
        for (const ValueId id : *ids) {
          if (id == kOmitted) continue;
          const graph::Value& value = module_.values[id];
          if (value.name.empty()) {
            recipe.constants[id] = value.stored();
          } else {
            recipe.names[std::string(value.name)] = id;
          }
        }
      }
    }
    // A reduction that is taken alone reads all that it needs at run time.
    if (!std::holds_alternative<ReduceStep>(recipe.steps[0].work)) add_safeguard(recipe, nodes);
    groups_.push_back({nodes, std::move(recipe)});
    return true;
  }

  bool take(ValueId root, std::initializer_list<ValueId> leaves, std::vector<Step> steps) {
    const auto nodes = m_.region(root, leaves);
    return nodes && take(*nodes, std::move(steps));
  }

  bool take_normalization(ValueId id) {
    const std::optional<passes::Normalization> found = passes::match_normalization(m_, id);
    const auto nodes =
        found ? m_.region(id, {found->input, found->scale, found->bias}) : std::nullopt;
    if (!found || !nodes) return false;
    // The runtime fuses a transformer's LayerNorm with the residual sum before it, and on from
    // there.
    if (found->centred && found->axes.trailing() && m_.node(found->input, "Add") != nullptr) {
      settled_.insert(nodes->begin(), nodes->end());
      return true;
    }
    return take(*nodes,
                {step(NormalizeStep{found->centred ? Op::layer_norm : Op::rms_norm, found->input,
                                    found->axes, found->epsilon, found->scale, found->bias},
                      id)});
  }

  bool take_softmax(ValueId id) {
    const std::optional<passes::Softmax> found = passes::match_softmax(m_, id);
    return found && take(id, {found->input},
                         {step(NormalizeStep{found->logarithm ? Op::log_softmax : Op::softmax,
                                             found->input, found->axes},
                               id)});
  }

  bool take_l2_normalization(ValueId id) {
    const std::optional<passes::Normalization> found = passes::match_l2_normalization(m_, id);
    return found &&
           take(id, {found->input},
                {step(NormalizeStep{Op::l2_normalize, found->input, found->axes, found->epsilon},
                      id)});
  }

  /// sum(x * mask) / max(sum(mask), least), where the mask is expanded and cast.
  bool take_masked_mean(ValueId id) {
    const std::optional<passes::Operands> quotient =
        m_.is_float(id) ? m_.operands(id, "Div") : std::nullopt;
    if (!quotient) return false;
    const passes::Floor floor = passes::match_floor(m_, quotient->right);
    const std::optional<Fold> total = m_.fold(quotient->left, Op::sum);
    const std::optional<Fold> count = m_.fold(floor.input, Op::sum);
    if (!total || !count || total->pool) return false;
    for (const auto [x, mask] : m_.either_order(total->input, "Mul")) {
      if (mask != count->input || x == mask) continue;
      // The cast comes first here, while the mask is still small.
      const ValueId uncast = m_.node(mask, "Cast") != nullptr ? m_.operand(mask, "Cast") : mask;
      const Node* expand = m_.node(uncast, "Expand");
      const ValueId small = expand != nullptr ? expand->inputs[0] : uncast;
      if (!module_.fact(small).element.dtype) return false;
      std::vector<Step> steps = {interpreted("Cast", {small}, mask)};
      if (expand != nullptr)
        steps.push_back(interpreted("Expand", {mask, expand->inputs[1]}, mask));
      steps.push_back(
          step(FusedStep{Op::vecdot, x, mask, total->axes, total->keepdims}, quotient->left));
      steps.push_back(
          step(FusedStep{Op::sum, mask, kOmitted, count->axes, count->keepdims}, floor.input));
      if (floor.bound != kOmitted)
        steps.push_back(interpreted("Max", {floor.input, floor.bound}, quotient->right));
      steps.push_back(interpreted("Div", {quotient->left, quotient->right}, id));
      const bool typed =
          floor.bound == kOmitted || module_.fact(floor.bound).element == module_.fact(id).element;
      return typed && take(id, {x, small}, std::move(steps));
    }
    return false;
  }

  bool take_formed(ValueId id) {
    if (!m_.is_float(id) || m_.fold(id, Op::logsumexp)) return false;
    for (const auto pattern : {&passes::match_logsumexp, &passes::match_l2}) {
      const std::optional<Fold> fold = pattern(m_, id);
      // The root of a sum of squared differences is left to `take_sum_of_terms`, which needs no
      // temporary.
      if (!fold || (fold->op == Op::l2 && m_.node(fold->input, "Sub") != nullptr)) continue;
      if (take(id, {fold->input},
               {step(FusedStep{fold->op, fold->input, kOmitted, fold->axes, fold->keepdims}, id)}))
        return true;
    }
    return false;
  }

  /// A sum or a mean of magnitudes, squares, squared differences or products.
  bool take_sum_of_terms(ValueId id) {
    const std::optional<Fold> fold = m_.is_float(id) ? m_.fold(id) : std::nullopt;
    if (!fold || fold->pool || (fold->op != Op::sum && fold->op != Op::mean) ||
        may_be_fused_by_runtime(id))
      return false;
    const auto attempt = [&](Op op, ValueId a, ValueId b) {
      return a != kOmitted &&
             take(
                 id, {a, b},
                 {step(FusedStep{op, a, b, fold->axes, fold->keepdims, fold->op == Op::mean}, id)});
    };
    const ValueId squared = passes::match_square(m_, fold->input);
    const std::optional<passes::Operands> difference = m_.operands(squared, "Sub");
    const std::optional<passes::Operands> product = m_.operands(fold->input, "Mul");
    return (difference && attempt(Op::squared_distance, difference->left, difference->right)) ||
           attempt(Op::sum_square, squared, kOmitted) ||
           attempt(Op::l1, m_.operand(fold->input, "Abs"), kOmitted) ||
           (product && attempt(Op::vecdot, product->left, product->right));
  }

  bool take_extreme_with_index(ValueId id) {
    const std::optional<Fold> own = m_.fold(id);
    if (!own || own->pool) return false;
    for (const Node* reader : readers_[own->input]) {
      const ValueId other_id = reader->outputs.empty() ? kOmitted : reader->outputs[0];
      const std::optional<Fold> other = m_.fold(other_id);
      if (!other || other->pool || other->input != own->input || other->axes != own->axes ||
          !is_wanted(other_id))
        continue;
      const bool is_index = row_of(own->op).result == ResultRule::index;
      const Fold& value = is_index ? *other : *own;
      const Fold& index = is_index ? *own : *other;
      const bool greatest = value.op == Op::max && index.op == Op::argmax;
      if (!greatest && !(value.op == Op::min && index.op == Op::argmin)) continue;
      // Axes that are computed might depend on the other result.
      const ValueId listed = m_.producer(is_index ? other_id : id)->input(1);
      if (listed != kOmitted && module_.values[listed].role != graph::Value::Role::constant)
        continue;
      const FusedStep both = {greatest ? Op::max_argmax : Op::min_argmin,
                              own->input,
                              kOmitted,
                              own->axes,
                              value.keepdims,
                              false,
                              is_index ? id : other_id,
                              index.keepdims,
                              index.last};
      if (take({m_.producer(id), reader}, {step(both, is_index ? other_id : id)})) return true;
    }
    return false;
  }

  /// Either mean of a normalisation over the last axes, in a spelling that only the runtime knows.
  bool may_be_fused_by_runtime(ValueId id) {
    const std::optional<Fold> mean = m_.fold(id, Op::mean);
    if (!mean || !mean->keepdims || !mean->axes.trailing()) return false;
    const auto feeds = [&](ValueId from, std::string_view type, const auto& then) {
      return std::ranges::any_of(readers_[from], [&](const Node* reader) {
        return reader->type == type && then(reader->outputs[0]);
      });
    };
    const auto anything = [](ValueId) { return true; };
    const auto squared = [&](ValueId from) { return feeds(from, "Pow", anything); };
    return (m_.node(mean->input, "Pow") != nullptr &&
            feeds(id, "Add", [&](ValueId sum) { return feeds(sum, "Sqrt", anything); })) ||
           feeds(id, "Sub", [&](ValueId centred) {
             return squared(centred) || feeds(centred, "Cast", squared);
           });
  }

  /// The global pools are left: the runtime runs them inside its convolutions' layout.
  bool take_alone(ValueId id) {
    const Node* node = m_.node(id, "Reduce");
    if (node == nullptr || node->reduction.span == graph::Reduction::Span::trailing ||
        !module_.fact(node->inputs[0]).element.dtype || from_shapes_.contains(node->inputs[0]) ||
        may_be_fused_by_runtime(id)) {
      return false;
    }
    return take(
        {node},
        {step(ReduceStep{for_any_axes(module_, *node), node->inputs[0], node->input(1)}, id)});
  }

  const graph::Module& module_;
  passes::Matcher m_;
  std::shared_ptr<const void> text_;
  std::unordered_map<const Node*, std::size_t> places_;
  std::unordered_map<ValueId, std::vector<const Node*>> readers_;
  std::unordered_set<ValueId> from_shapes_;
  /// Taken, or left to the runtime on purpose.
  std::unordered_set<const Node*> settled_;
  std::vector<Group> groups_;
};

}  // namespace

std::vector<Group> partition(const graph::Module& module) { return Partitioner(module).run(); }

}  // namespace tenfold::ort
