#include "formats/onnx/spelling.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "formats/onnx/tensors.hpp"
#include "graph/axis_set.hpp"
#include "graph/elements.hpp"
#include "graph/operator.hpp"

namespace tenfold::onnx {
namespace {

using graph::Attribute;
using graph::ElementType;
using graph::kOmitted;
using graph::Module;
using graph::Node;
using graph::Tensor;
using graph::ValueId;
using Integers = std::vector<std::int64_t>;
using Span = graph::Reduction::Span;

enum class Form { reduce, arg, pool };

struct ReductionRow {
  std::string_view op_type;
  Op op;
  Form form = Form::reduce;
  /// From this opset on, the axes are an input and the no-op flag exists.
  std::int64_t axes_input_from = 18;
};

constexpr auto kReductions = std::to_array<ReductionRow>({
    {"ReduceSum", Op::sum, Form::reduce, 13},
    {"ReduceMean", Op::mean},
    {"ReduceProd", Op::prod},
    {"ReduceMin", Op::min},
    {"ReduceMax", Op::max},
    {"ReduceL1", Op::l1},
    {"ReduceL2", Op::l2},
    {"ReduceSumSquare", Op::sum_square},
    {"ReduceLogSum", Op::log_sum},
    {"ReduceLogSumExp", Op::logsumexp},
    {"ArgMin", Op::argmin, Form::arg},
    {"ArgMax", Op::argmax, Form::arg},
    {"GlobalAveragePool", Op::mean, Form::pool},
    {"GlobalMaxPool", Op::max, Form::pool},
    {"GlobalLpPool", Op::l2, Form::pool},
});

constexpr std::int64_t kFirstSpatialAxis = 2;
constexpr std::int64_t kLastIndexFrom = 12;
/// Before this opset, Softmax normalises over its axis and all after it.
constexpr std::int64_t kOneAxisSoftmaxFrom = 13;
/// Before this opset, an attribute could align the second operand with any axis.
constexpr std::int64_t kNumPyBroadcastFrom = 7;
constexpr std::int64_t kAnyRankGemmFrom = 29;

/// An attribute that became an input. The graph always has it as one.
struct Moved {
  std::string_view op_type;
  std::string_view attribute;
  std::size_t input;
  std::int64_t input_from;
};

constexpr auto kMoved = std::to_array<Moved>({
    {"Reshape", "shape", 1, 5},
    {"Upsample", "scales", 1, 9},
    {"Slice", "starts", 1, 10},
    {"Slice", "ends", 2, 10},
    {"Slice", "axes", 3, 10},
    {"TopK", "k", 1, 10},
    {"Clip", "min", 1, 11},
    {"Clip", "max", 2, 11},
    {"Pad", "pads", 1, 11},
    {"Split", "split", 1, 13},
    {"Squeeze", "axes", 1, 13},
    {"Unsqueeze", "axes", 1, 13},
});

const ReductionRow* find_reduction(std::string_view op_type) {
  const auto* row = std::ranges::find(kReductions, op_type, &ReductionRow::op_type);
  return row == kReductions.end() ? nullptr : row;
}

const Attribute* find_attribute(const Node& node, std::string_view name) {
  const auto found = std::ranges::find(node.attributes, name, &Attribute::name);
  return found == node.attributes.end() ? nullptr : &*found;
}

void set_attribute(std::vector<Attribute>& attributes, Attribute attribute) {
  std::erase_if(attributes, [&](const Attribute& old) { return old.name == attribute.name; });
  attributes.push_back(std::move(attribute));
}

void set_input(Node& node, std::size_t index, ValueId id) {
  if (node.inputs.size() <= index) node.inputs.resize(index + 1, kOmitted);
  node.inputs[index] = id;
}

Tensor tensor_of(const Attribute& attribute) {
  if (const auto* integers = std::get_if<Integers>(&attribute.value))
    return Tensor::integers(*integers);
  if (const auto* integer = std::get_if<std::int64_t>(&attribute.value))
    return Tensor::integers({integer, 1});
  if (const auto* real = std::get_if<double>(&attribute.value))
    return Tensor::scalar(*real, DType::float32);
  const auto* reals = std::get_if<std::vector<double>>(&attribute.value);
  if (reals == nullptr) Node::fail_mistyped(attribute.name);
  Tensor tensor = Tensor::allocate(DType::float32, {std::ssize(*reals)});
  graph::store_elements(reals->data(), reals->size(), tensor.dtype, tensor.to_fill());
  return tensor;
}

void translate_axes(Module& module, Node& node, const ReductionRow& row, std::int64_t opset) {
  graph::Reduction& reduction = node.reduction;
  const auto listed = node.find<Integers>("axes");
  reduction.noop_flag = node.integer("noop_with_empty_axes", 0) == 1;
  if (opset >= row.axes_input_from && listed) {
    fail(ErrorCode::bad_file,
         "it has its axes as an attribute, but at opset {} they must be an input", opset);
  }
  if (opset < row.axes_input_from && (node.input(1) != kOmitted || reduction.noop_flag)) {
    fail(ErrorCode::bad_file, "it has {}, which needs opset {}, but the model has opset {}",
         reduction.noop_flag ? "noop_with_empty_axes" : "its axes as an input", row.axes_input_from,
         opset);
  }
  if (listed) set_input(node, 1, module.add_constant(Tensor::integers(*listed)));
  if (reduction.noop_flag) return;
  if (node.input(1) == kOmitted) {
    reduction.span = Span::all;
  } else if (const graph::Value& axes = module.values[node.inputs[1]];
             axes.role == graph::Value::Role::constant) {
    reduction.span = graph::count_of(axes.declared) == 0 ? Span::all : Span::listed;
  } else {
    reduction.span = Span::listed_or_all;
  }
}

/// Ignoring `axis` on a node that takes `axes`, or the reverse, would reduce the wrong ones.
void check_attributes(const Node& node, Form form) {
  const std::string_view own = form == Form::reduce ? "axes" : form == Form::arg ? "axis" : "";
  for (const std::string_view name : {"axes", "axis", "keep_dims", "keepdim", "dim"}) {
    if (name != own && find_attribute(node, name) != nullptr)
      fail(ErrorCode::bad_file, "the op takes no attribute {}", in_quotes(name));
  }
}

void translate_reduction(Module& module, Node& node, const ReductionRow& row, std::int64_t opset) {
  check_attributes(node, row.form);
  node.type = "Reduce";
  graph::Reduction& reduction = node.reduction;
  reduction.op = row.op;
  if (row.form != Form::reduce && node.inputs.size() > 1) {
    fail(ErrorCode::bad_file, "it has {} inputs, but takes one", node.inputs.size());
  }
  if (row.form == Form::pool) {
    reduction = {
        .op = row.op, .span = Span::trailing, .first_axis = kFirstSpatialAxis, .keepdims = true};
    if (row.op != Op::l2) return;
    const double p = opset < 2 ? node.real("p", 2) : static_cast<double>(node.integer("p", 2));
    if (p == 1) reduction.op = Op::l1;
    if (p != 1 && p != 2) node.type = "GlobalLpPool";
    node.attributes = {{"p", p}};
    return;
  }
  // ONNX Runtime and ONNX's inference read any value but 1 as 0; ONNX's evaluator, as 1.
  const std::int64_t keepdims = node.integer("keepdims", 1);
  reduction.keepdims = keepdims == 1;
  reduction.odd_keepdims = keepdims != 0 && keepdims != 1;
  reduction.uses_defaults = find_attribute(node, "keepdims") == nullptr ||
                            (row.form == Form::arg && find_attribute(node, "axis") == nullptr);
  if (row.form == Form::arg) {
    reduction.last = node.integer("select_last_index", 0) != 0;
    set_input(node, 1, module.add_constant(Tensor::integers(std::array{node.integer("axis", 0)})));
  } else {
    translate_axes(module, node, row, opset);
  }
  node.attributes = {};
}

bool is_softmax(std::string_view type) { return type == "Softmax" || type == "LogSoftmax"; }

/// A form from an early opset that the graph has no meaning for, so that the node stays opaque.
bool is_obsolete(const Node& node, std::int64_t opset) {
  const std::string_view op = node.spelling;
  const bool aligned = opset < kNumPyBroadcastFrom && node.integer("broadcast", 0) != 0 &&
                       find_attribute(node, "axis") != nullptr;
  return aligned || (op == "Tile" && opset < 6) ||
         (op == "MeanVarianceNormalization" && opset < 9) ||
         (op == "PRelu" && opset < kNumPyBroadcastFrom) ||
         (op == "Split" && opset < 2 && node.input(1) != kOmitted) ||
         (op == "Reshape" && opset < 5 && node.inputs.size() == 1 &&
          find_attribute(node, "shape") == nullptr);
}

/// Gives the attributes of an op's first version the names and the defaults of its second.
void translate_first_version(Node& node, std::int64_t opset) {
  if (node.type == "Pad" && opset < 2 && find_attribute(node, "paddings") != nullptr)
    set_attribute(node.attributes, {"pads", node.integers("paddings")});
  if (node.type == "Upsample" && opset < 7 && find_attribute(node, "height_scale") != nullptr) {
    const std::vector<double> scales = {1, 1, node.real("height_scale", 1),
                                        node.real("width_scale", 1)};
    set_attribute(node.attributes, {"scales", scales});
  }
  if (node.type == "Selu" && opset < 6) {
    set_attribute(node.attributes, {"alpha", node.real("alpha", 1.6732F)});
    set_attribute(node.attributes, {"gamma", node.real("gamma", 1.0507F)});
  }
}

void translate_types(Node& node) {
  for (Attribute& attribute : node.attributes) {
    if (attribute.name != "to" && attribute.name != "stash_type" &&
        attribute.name != "output_dtype")
      continue;
    if (const auto* name = std::get_if<std::string_view>(&attribute.value)) {
      attribute.value = element_type_named(*name);
    } else if (const auto* code = std::get_if<std::int64_t>(&attribute.value)) {
      attribute.value = element_type_of(*code);
    }
  }
  // A code of 0 asks for the default.
  std::erase_if(node.attributes, [](const Attribute& attribute) {
    const auto* type = std::get_if<ElementType>(&attribute.value);
    return type != nullptr && !type->known();
  });
  if (node.type == "Cast" && find_attribute(node, "to") == nullptr) {
    fail(ErrorCode::bad_file, "it does not say what type to cast to");
  }
}

std::optional<Spelled> spell_reduction(const Module& module, const Node& node, std::int64_t opset) {
  const graph::Reduction& reduction = node.reduction;
  const bool pool = reduction.span == Span::trailing;
  const auto* row = std::ranges::find_if(kReductions, [&](const ReductionRow& candidate) {
    return candidate.op == reduction.op && (candidate.form == Form::pool) == pool;
  });
  if (row == kReductions.end()) return std::nullopt;
  Spelled spelled = {row->op_type, {node.inputs[0]}};
  if (pool) {
    const bool fits = reduction.first_axis == kFirstSpatialAxis && reduction.keepdims;
    return fits ? std::optional(spelled) : std::nullopt;
  }
  spelled.attributes.push_back({"keepdims", std::int64_t{reduction.keepdims ? 1 : 0}});
  const std::optional<Integers> axes = graph::known_list(module, node.input(1));
  if (row->form == Form::arg) {
    if (!axes || axes->size() != 1 || (reduction.last && opset < kLastIndexFrom))
      return std::nullopt;
    spelled.attributes.push_back({"axis", axes->front()});
    if (reduction.last) spelled.attributes.push_back({"select_last_index", std::int64_t{1}});
    return spelled;
  }
  if (reduction.span == Span::all) return spelled;
  const bool may_be_none = reduction.span == Span::listed && (!axes || axes->empty());
  if (opset >= row->axes_input_from) {
    if (node.input(1) != kOmitted) spelled.inputs.push_back(node.inputs[1]);
    if (may_be_none) spelled.attributes.push_back({"noop_with_empty_axes", std::int64_t{1}});
  } else {
    if (!axes || may_be_none) return std::nullopt;
    spelled.attributes.push_back({"axes", *axes});
  }
  return spelled;
}

std::optional<Spelled> spell_softmax(const Module& module, const Node& node, std::int64_t opset) {
  const bool trailing = node.integer("trailing", 0) != 0;
  Spelled spelled = {node.type, node.inputs, {{"axis", node.integer("axis", -1)}}};
  if (trailing == (opset < kOneAxisSoftmaxFrom)) return spelled;
  // The two meanings agree where all the later axes have extent 1.
  const std::optional<graph::Shape>& shape = module.fact(node.inputs[0]).shape;
  if (!shape) return std::nullopt;
  const graph::AxisSet axes = graph::normalized_axes(node, shape->size());
  const auto later = std::span(*shape).subspan(axes.first() + 1);
  if (!std::ranges::all_of(later, [](graph::Dim dim) { return dim.is(1); })) return std::nullopt;
  spelled.attributes[0].value = static_cast<std::int64_t>(axes.first());
  return spelled;
}

}  // namespace

bool is_understood(std::string_view op_type) {
  return op_type != "Reduce" &&
         (op_type == "If" || op_type == "Constant" || find_reduction(op_type) != nullptr ||
          graph::find_operator(op_type) != nullptr);
}

void translate(Module& module, Node& node, std::int64_t opset, bool by_caller) {
  if (const ReductionRow* row = find_reduction(node.spelling)) {
    translate_reduction(module, node, *row, opset);
    node.reduction.set_by_caller = by_caller;
    return;
  }
  if (by_caller || is_obsolete(node, opset)) return;

  node.type = node.spelling;
  translate_first_version(node, opset);
  for (const Moved& moved : kMoved) {
    const Attribute* attribute =
        moved.op_type == node.type ? find_attribute(node, moved.attribute) : nullptr;
    if (attribute == nullptr) continue;
    if (opset >= moved.input_from) {
      fail(ErrorCode::bad_file, "it has {} as an attribute, but at opset {} that must be an input",
           in_quotes(moved.attribute), opset);
    }
    set_input(node, moved.input, module.add_constant(tensor_of(*attribute)));
  }
  if (is_softmax(node.type)) {
    const bool trailing = opset < kOneAxisSoftmaxFrom;
    set_attribute(node.attributes, {"axis", node.integer("axis", trailing ? 1 : -1)});
    set_attribute(node.attributes, {"trailing", std::int64_t{trailing ? 1 : 0}});
  }
  if (node.type == "Gemm" && opset >= kAnyRankGemmFrom)
    node.attributes.push_back({"any_rank", std::int64_t{1}});
  translate_types(node);
}

std::optional<Spelled> spell(const Module& module, const Node& node, std::int64_t opset) {
  if (node.type == "Reduce") return spell_reduction(module, node, opset);
  if (is_softmax(node.type)) return spell_softmax(module, node, opset);
  Spelled spelled = {node.type, node.inputs, node.attributes};
  if (node.type == "ConstantOfShape") {
    spelled.value = node.input(1);
    spelled.inputs.resize(1);
  }
  for (const Moved& moved : kMoved) {
    if (moved.op_type != node.type || opset >= moved.input_from ||
        node.input(moved.input) == kOmitted)
      continue;
    const std::optional<Integers> integers = graph::known_list(module, node.inputs[moved.input]);
    if (!integers) return std::nullopt;
    set_attribute(spelled.attributes, {moved.attribute, *integers});
    spelled.inputs[moved.input] = kOmitted;
  }
  while (!spelled.inputs.empty() && spelled.inputs.back() == kOmitted) spelled.inputs.pop_back();
  return spelled;
}

}  // namespace tenfold::onnx
