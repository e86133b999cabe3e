#include "partition.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "core/op_table.hpp"
#include "graph/elements.hpp"
#include "passes/match/patterns.hpp"

namespace tenfold::plugin {
namespace {

using graph::Node;
using passes::Reducer;

constexpr std::string_view kWorksOnAShape = "it works on a shape, which the runtime reducers";

/// The reduction as it is meant for any list of axes, since the session may replace the model's.
graph::Reduction for_any_axes(const graph::Module& module, const Node& node) {
  graph::Reduction reduction = node.reduction;
  const bool axes_are_input =
      node.input(1) != kOmitted && !module.values[node.inputs[1]].name.empty();
  if (node.type == "Reduce" && axes_are_input && !reduction.noop_flag)
    reduction.span = graph::Reduction::Span::listed_or_all;
  return reduction;
}

void add_constants(Recipe& recipe, const graph::Module& module, const Node& node) {
  for (const ValueId id : node.inputs) {
    if (id != kOmitted && module.values[id].name.empty() && module.values[id].stored)
      recipe.constants[id] = module.values[id].stored();
  }
}

/// By its name in the runtime, since Tenfold may not understand the node.
bool is_a_reduction(const Node& node) {
  constexpr std::array kParts = {"Reduce", "ArgM",     "Global", "oftmax", "SoftMax",
                                 "MVN",    "Normaliz", "TopK",   "CumSum"};
  return !node.continues && node.spelling != "BatchNormalization" &&
         std::ranges::any_of(kParts, [&](const char* part) {
           return node.spelling.find(part) != std::string_view::npos;
         });
}

/// Visits the nodes last to first, so that a pattern is met before its parts.
class Partitioner {
 public:
  Partitioner(const graph::Module& module, const Habits& habits)
      : module_(module),
        habits_(habits),
        matcher_(module, module.main),
        text_(std::make_shared<const decltype(module.storage)>(module.storage)) {
    for (const Node& node : module.main.nodes) {
      places_.emplace(&node, places_.size());
      graph::for_each_read(node, [&](ValueId id) { readers_[id].push_back(&node); });
      note_shape_arithmetic(node);
    }
  }

  Partition run() {
    for (const Node& node : std::views::reverse(module_.main.nodes)) {
      if (settled_.contains(&node) || !is_wanted(node)) continue;
      const ValueId id = node.outputs[0];
      const bool is_part =
          node.outputs.size() == 1 &&
          (take_normalization(id) || take_softmax(id) || take_l2_normalization(id) ||
           take_masked_mean(id) || take_logsumexp_or_l2(id) || take_sum_of_terms(id) ||
           take_extreme_with_index(id));
      if (!is_part) take_alone(node);
    }
    return {std::move(groups_), declined()};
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

  /// A layer that became several nodes is taken if any of them is.
  std::vector<Declined> declined() {
    std::vector<Declined> found;
    const std::list<Node>& nodes = module_.main.nodes;
    for (auto first = nodes.begin(); first != nodes.end(); ++first) {
      if (!is_a_reduction(*first)) continue;
      const auto end = std::find_if(std::next(first), nodes.end(),
                                    [](const Node& node) { return !node.continues; });
      if (std::none_of(first, end, [&](const Node& node) { return taken_.contains(&node); }))
        found.push_back({&*first, reason_for(*first)});
    }
    return found;
  }

  std::string_view reason_for(const Node& node) {
    if (const auto found = reasons_.find(&node); found != reasons_.end()) return found->second;
    if (std::ranges::any_of(node.outputs, [&](ValueId id) { return from_shapes_.contains(id); }))
      return kWorksOnAShape;
    const bool is_alone = node.spelling.starts_with("Reduce") || node.spelling.starts_with("Arg") ||
                          node.spelling == "TopK" || node.spelling == "CumSum";
    if (!is_alone) return "the runtime has a fused kernel of its own for it";
    if (!node.refusal.empty()) return node.refusal;
    return node.type.empty() ? "Tenfold cannot read it"
                             : "nothing reads its result, or Tenfold lacks its dtype";
  }

  /// Always false, for `take` to return.
  bool decline(const std::vector<const Node*>& nodes, std::string_view reason) {
    for (const Node* node : nodes) reasons_[node] = reason;
    return false;
  }

  bool is_wanted(const Node& node) {
    return std::ranges::any_of(node.outputs, [&](ValueId id) { return is_wanted(id); });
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
                 [&](ValueId id) { return is_half(id) && widens(matcher_.producer(id)); }) ||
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

  /// True if the nodes are now settled, one way or the other.
  bool take(const std::vector<const Node*>& nodes, Recipe recipe) {
    if (std::ranges::any_of(nodes, [&](const Node* node) { return settled_.contains(node); }))
      return false;
    if (habits_.widens_float16 && rounds_to_float16(nodes))
      return decline(nodes, "the runtime holds the float16 values around it as float32");
    if (nodes.size() > 1 && patterns_ == habits_.most_patterns) return false;
    settled_.insert(nodes.begin(), nodes.end());
    Group group = {nodes, std::move(recipe)};
    if (const auto objection = habits_.objection ? habits_.objection(group) : "";
        !objection.empty())
      return !decline(nodes, objection);
    taken_.insert(nodes.begin(), nodes.end());
    patterns_ += nodes.size() > 1 ? 1 : 0;
    groups_.push_back(std::move(group));
    return true;
  }

  bool take(const std::vector<const Node*>& nodes, std::vector<Step> steps) {
    Recipe recipe = {.steps = std::move(steps), .description = module_.describe(*nodes[0])};
    for (const Node* node : nodes) add_constants(recipe, module_, *node);
    add_safeguard(recipe, nodes);
    return take(nodes, std::move(recipe));
  }

  bool take(ValueId root, std::initializer_list<ValueId> leaves, std::vector<Step> steps) {
    const auto nodes = matcher_.region(root, leaves);
    return nodes && take(*nodes, std::move(steps));
  }

  static bool is_the_last(const graph::AxisSet& axes) {
    return axes.size() == 1 && axes.trailing();
  }

  [[nodiscard]] bool is_vector(ValueId id) const {
    if (id == kOmitted) return false;
    const auto& shape = module_.fact(id).shape;
    return shape && shape->size() == 1;
  }

  bool take_normalization(ValueId id) {
    const std::optional<passes::Normalization> found = passes::match_normalization(matcher_, id);
    const auto nodes =
        found ? matcher_.region(id, {found->input, found->scale, found->bias}) : std::nullopt;
    if (!found || !nodes) return false;
    const auto is_power = [](const Node* node) { return node->type == "Pow"; };
    // These are the terms on which the runtime's own pass makes a LayerNormalization.
    if (habits_.fuses_norms_later && found->centred && is_the_last(found->axes) &&
        is_vector(found->scale) && is_vector(found->bias) &&
        std::ranges::any_of(*nodes, is_power) && matcher_.node(found->input, "Add") != nullptr) {
      settled_.insert(nodes->begin(), nodes->end());
      return !decline(*nodes,
                      "it is part of a LayerNorm after an Add, which the runtime fuses with the "
                      "Add, and on into attention");
    }
    const NormalizeStep whole = {found->centred ? Op::layer_norm : Op::rms_norm,
                                 found->input,
                                 found->axes,
                                 found->epsilon,
                                 found->scale,
                                 found->bias};
    return take(*nodes, std::vector{step(whole, id)});
  }

  bool take_softmax(ValueId id) {
    const std::optional<passes::Softmax> found = passes::match_softmax(matcher_, id);
    return found && take(id, {found->input},
                         {step(NormalizeStep{found->logarithm ? Op::log_softmax : Op::softmax,
                                             found->input, found->axes},
                               id)});
  }

  bool take_l2_normalization(ValueId id) {
    const std::optional<passes::Normalization> found = passes::match_l2_normalization(matcher_, id);
    return found &&
           take(id, {found->input},
                {step(NormalizeStep{Op::l2_normalize, found->input, found->axes, found->epsilon},
                      id)});
  }

  /// The mask is cast while it is still small, and its expansion is only a view.
  bool take_masked_mean(ValueId id) {
    const std::optional<passes::MaskedMean> found = passes::match_masked_mean(matcher_, id);
    if (!found) return false;
    const auto& [x, mask, small, extents, total, count, quotient, floor] = *found;
    std::vector<Step> steps = {step(ElementwiseStep{"Cast", small}, mask)};
    if (extents != kOmitted) steps.push_back(step(ExpandStep{mask, extents}, mask));
    steps.push_back(
        step(FusedStep{Op::vecdot, x, mask, total.axes, total.keepdims}, quotient.left));
    steps.push_back(
        step(FusedStep{Op::sum, mask, kOmitted, count.axes, count.keepdims}, floor.input));
    if (floor.bound != kOmitted)
      steps.push_back(step(ElementwiseStep{"Max", floor.input, floor.bound}, quotient.right));
    steps.push_back(step(ElementwiseStep{"Div", quotient.left, quotient.right}, id));
    return take(id, {x, small}, std::move(steps));
  }

  bool take_logsumexp_or_l2(ValueId id) {
    if (!matcher_.is_float(id) || matcher_.reducer(id, Op::logsumexp)) return false;
    for (const auto pattern : {&passes::match_logsumexp, &passes::match_l2}) {
      const std::optional<Reducer> reducer = pattern(matcher_, id);
      // The root of a sum of squared differences is left to `take_sum_of_terms`, which needs no
      // temporary.
      if (!reducer || (reducer->op == Op::l2 && matcher_.node(reducer->input, "Sub") != nullptr))
        continue;
      if (take(id, {reducer->input},
               {step(FusedStep{reducer->op, reducer->input, kOmitted, reducer->axes,
                               reducer->keepdims},
                     id)}))
        return true;
    }
    return false;
  }

  /// A sum or a mean of magnitudes, squares, squared differences, products, or of what a Where
  /// does not turn into 0.
  bool take_sum_of_terms(ValueId id) {
    const std::optional<Reducer> reducer =
        matcher_.is_float(id) ? matcher_.reducer(id) : std::nullopt;
    if (!reducer || reducer->pool || (reducer->op != Op::sum && reducer->op != Op::mean) ||
        may_be_fused_by_runtime(id))
      return false;
    const auto attempt = [&](Op op, ValueId a, ValueId b) {
      return a != kOmitted && take(id, {a, b},
                                   {step(FusedStep{op, a, b, reducer->axes, reducer->keepdims,
                                                   reducer->op == Op::mean},
                                         id)});
    };
    const ValueId squared = passes::match_square(matcher_, reducer->input);
    const std::optional<passes::Operands> difference = matcher_.operands(squared, "Sub");
    const std::optional<passes::Operands> product = matcher_.operands(reducer->input, "Mul");
    const Node* choice = matcher_.node(reducer->input, "Where");
    if (choice != nullptr && matcher_.scalar(choice->inputs[2], reducer->axes.rank) == 0.0)
      return attempt(Op::sum, choice->inputs[1], choice->inputs[0]);
    return (difference && attempt(Op::squared_distance, difference->left, difference->right)) ||
           attempt(Op::sum_square, squared, kOmitted) ||
           attempt(Op::l1, matcher_.operand(reducer->input, "Abs"), kOmitted) ||
           (product && attempt(Op::vecdot, product->left, product->right));
  }

  bool take_extreme_with_index(ValueId id) {
    const std::optional<Reducer> own = matcher_.reducer(id);
    if (!own || own->pool) return false;
    for (const Node* reader : readers_[own->input]) {
      const ValueId other_id = reader->outputs.empty() ? kOmitted : reader->outputs[0];
      const std::optional<Reducer> other = matcher_.reducer(other_id);
      if (!other || other->pool || other->input != own->input || other->axes != own->axes ||
          !is_wanted(other_id))
        continue;
      const bool is_index = gives_index(row_of(own->op));
      const Reducer& value = is_index ? *other : *own;
      const Reducer& index = is_index ? *own : *other;
      const bool greatest = value.op == Op::max && index.op == Op::argmax;
      if (!greatest && !(value.op == Op::min && index.op == Op::argmin)) continue;
      // Axes that are computed might depend on the other result.
      const ValueId listed = matcher_.producer(is_index ? other_id : id)->input(1);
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
      if (take({matcher_.producer(id), reader}, std::vector{step(both, is_index ? other_id : id)}))
        return true;
    }
    return false;
  }

  /// Either mean of a scaled normalisation over the last axis, in a spelling that only the runtime
  /// knows.
  bool may_be_fused_by_runtime(ValueId id) {
    const std::optional<Reducer> mean = matcher_.reducer(id, Op::mean);
    if (!habits_.fuses_norms_later || !mean || !mean->keepdims || !is_the_last(mean->axes))
      return false;
    const auto feeds = [&](ValueId from, std::string_view type, const auto& then) {
      return std::ranges::any_of(readers_[from], [&](const Node* reader) {
        return reader->type == type && then(reader->outputs[0]);
      });
    };
    const auto is_scaled = [&](ValueId from) {
      return std::ranges::any_of(readers_[from], [&](const Node* reader) {
        return reader->type == "Mul" &&
               is_vector(reader->inputs[reader->inputs[0] == from ? 1 : 0]);
      });
    };
    const auto divides = [&](ValueId from) {
      return feeds(from, "Div", [&](ValueId ratio) {
        return is_scaled(ratio) || feeds(ratio, "Cast", is_scaled);
      });
    };
    const auto is_variance = [&](ValueId from) {
      return feeds(from, "Add", [&](ValueId sum) { return feeds(sum, "Sqrt", divides); });
    };
    const auto is_squared = [&](ValueId from) {
      return feeds(from, "Pow",
                   [&](ValueId squares) { return feeds(squares, "Reduce", is_variance); });
    };
    return (matcher_.node(mean->input, "Pow") != nullptr && is_variance(id)) ||
           feeds(id, "Sub", [&](ValueId centred) {
             return is_squared(centred) || feeds(centred, "Cast", is_squared);
           });
  }

  void take_alone(const Node& node) {
    const ValueId id = node.outputs[0];
    const bool is_well_formed = matcher_.node(id, "Reduce") != nullptr ||
                                matcher_.node(id, "CumSum") != nullptr ||
                                (node.type == "TopK" && node.outputs.size() == 2 &&
                                 node.input(1) != kOmitted && node.outputs[1] != kOmitted);
    if (!is_well_formed || id == kOmitted || !module_.fact(node.inputs[0]).element.dtype) return;
    if (from_shapes_.contains(node.inputs[0])) {
      decline({&node}, kWorksOnAShape);
    } else if (node.reduction.span == graph::Reduction::Span::trailing) {
      decline({&node}, "the runtime runs a global pool inside its convolutions' layout");
    } else if (may_be_fused_by_runtime(id)) {
      decline({&node}, "it is part of a norm that the runtime fuses, in a spelling of its own");
    } else {
      take({&node}, recipe_of_lone(module_, node, dtype_of(id)));
    }
  }

  const graph::Module& module_;
  const Habits& habits_;
  passes::Matcher matcher_;
  std::shared_ptr<const void> text_;
  std::unordered_map<const Node*, std::size_t> places_;
  std::unordered_map<ValueId, std::vector<const Node*>> readers_;
  std::unordered_set<ValueId> from_shapes_;
  /// Taken, or left to the runtime on purpose.
  std::unordered_set<const Node*> settled_;
  std::unordered_set<const Node*> taken_;
  std::unordered_map<const Node*, std::string_view> reasons_;
  std::size_t patterns_ = 0;
  std::vector<Group> groups_;
};

}  // namespace

Partition partition(const graph::Module& module, const Habits& habits) {
  return Partitioner(module, habits).run();
}

Recipe recipe_of_lone(const graph::Module& module, const Node& node, DType dtype) {
  const ValueId input = node.inputs[0];
  Step step = {ReduceStep{for_any_axes(module, node), input, node.input(1)}, node.outputs[0],
               dtype};
  if (node.type == "TopK") {
    step.work = TopKStep{input, node.input(1), node.integer("axis", -1),
                         node.integer("largest", 1) == 0, node.outputs.at(1)};
  } else if (node.type == "CumSum") {
    step.work = CumSumStep{input, node.input(1), node.integer("reverse", 0) != 0,
                           node.integer("exclusive", 0) != 0};
  }
  Recipe recipe = {.steps = {step}, .description = module.describe(node)};
  add_constants(recipe, module, node);
  return recipe;
}

}  // namespace tenfold::plugin
