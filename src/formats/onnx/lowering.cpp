#include "formats/onnx/lowering.hpp"

#include <algorithm>
#include <cmath>

#include "core/dtype_traits.hpp"
#include "core/op_table.hpp"
#include "formats/onnx/convert.hpp"
#include "graph/axis_set.hpp"
#include "graph/idioms.hpp"
#include "graph/operator.hpp"

namespace tenfold::onnx {
namespace {

using graph::Builder;
using graph::kOmitted;
using graph::Node;
using graph::Reduction;
using graph::ValueId;
using Span = Reduction::Span;

constexpr std::int64_t kAllowZeroFrom = 14;
constexpr std::int64_t kShapeRangeFrom = 15;
constexpr std::int64_t kAxesInputsFrom = 18;
constexpr std::int64_t kCountedSplitFrom = 18;

constexpr auto kLaterOps = std::to_array<std::pair<std::string_view, std::int64_t>>({
    {"HardSwish", 14},
    {"CastLike", 15},
    {"LayerNormalization", 17},
    {"Mish", 18},
    {"Gelu", 20},
    {"RMSNormalization", 23},
    {"Swish", 24},
    {"Expm1", 29},
    {"Log1p", 29},
});

/// The attributes that bear on an op that Tenfold runs. Any other is obsolete, or has become an
/// input.
constexpr auto kAttributes = std::to_array<std::string_view>(
    {"allowzero", "alpha", "approximate", "axis", "beta", "detect_negative", "detect_positive",
     "end", "epsilon", "fmod", "gamma", "num_outputs", "p", "perm", "start", "stash_type", "to",
     "trailing"});

bool needs_allowzero(const graph::Module& module, const Node& node) {
  if (node.type != "Reshape" || node.integer("allowzero", 0) == 0) return false;
  const auto extents = graph::known_list(module, node.inputs[1]);
  return !extents || std::ranges::count(*extents, 0) > 0;
}

/// The type to reduce in. Narrow sums wrap when they are cast back, where the runtime's own
/// saturate.
DType working_type(const OpRow& row, DType dtype) {
  if (is_float(dtype)) return dtype == DType::bfloat16 ? DType::float32 : dtype;
  if (row.finisher == Finisher::logarithm) return DType::float64;
  if (row.result != ResultRule::input && row.result != ResultRule::index) return DType::int64;
  if (dtype == DType::uint32) return DType::int64;
  return dtype == DType::boolean ? DType::uint8 : size_of(dtype) == 2 ? DType::int32 : dtype;
}

/// ONNX's arg ops have their axis as an attribute, so the tensor is seen as [before, axis, after].
ValueId arg_along(Builder& b, Reduction reduction, ValueId x, ValueId listed) {
  const ValueId shape = b.add("Shape", {x});
  const ValueId rank = b.add("Shape", {shape});
  const ValueId axis = b.add("Mod", {b.list(listed), rank});
  const ValueId before = b.add("Slice", {shape, b.integers({0}), axis});
  const ValueId after = b.add("Slice", {shape, b.with("Add", axis, 1), rank});
  const auto product = [&](ValueId extents) {
    return b.reduce({.op = Op::prod, .span = Span::all, .keepdims = true}, extents);
  };
  const auto reshape = [&](ValueId data, Builder::Values parts) {
    return b.add("Reshape", {data, b.add("Concat", std::move(parts), {{"axis", std::int64_t{0}}})},
                 {{"allowzero", std::int64_t{1}}});
  };
  const ValueId found = b.reduce(
      reduction, reshape(x, {product(before), b.add("Gather", {shape, axis}), product(after)}),
      b.integers({1}));
  return reshape(found, reduction.keepdims ? Builder::Values{before, b.integers({1}), after}
                                           : Builder::Values{before, after});
}

/// With the axes in the form that all engines read alike.
ValueId reduce_plainly(Builder& b, const Node& node, Reduction reduction, ValueId x) {
  const bool is_arg = row_of(reduction.op).result == ResultRule::index;
  std::optional<Builder::Integers> axes = graph::known_list(b.module(), node.input(1));
  if (const std::optional<graph::AxisSet> set = graph::reduced_axes(b.module(), node)) {
    axes = set->list();
  } else if (reduction.span == Span::all) {
    return b.reduce(reduction, x);
  } else if (reduction.span == Span::trailing) {
    reduction.span = Span::listed;
    const ValueId end =
        reduction.first_axis < 0 ? b.scalar(0, DType::int64) : b.add("Size", {b.add("Shape", {x})});
    return b.reduce(
        reduction, x,
        b.add("Range", {b.scalar(static_cast<double>(reduction.first_axis), DType::int64), end,
                        b.scalar(1, DType::int64)}));
  } else if (!axes) {
    return is_arg ? arg_along(b, reduction, x, node.inputs[1])
                  : b.reduce(reduction, x, b.list(node.inputs[1]));
  } else if (axes->empty() && reduction.span == Span::listed_or_all) {
    reduction.span = Span::all;
    return b.reduce(reduction, x);
  }
  reduction.span = Span::listed;
  if (!axes->empty()) return b.reduce(reduction, x, b.integers(*axes));
  // Reducing a new axis needs no flag, which old opsets lack and some engines misread.
  reduction.keepdims = false;
  return b.reduce(reduction, b.add("Unsqueeze", {x, b.integers({0})}), b.integers({0}));
}

ValueId lower_reduction(Builder& b, const Node& node) {
  Reduction reduction = node.reduction;
  const OpRow& row = row_of(reduction.op);
  const ValueId x = node.inputs[0];
  if (row.result == ResultRule::boolean) {
    // Counting the witnesses is right for an empty set in every runtime.
    const auto flipped = [&](ValueId flags) {
      return row.op == Op::all ? b.add("Not", {flags}) : flags;
    };
    reduction.op = Op::sum;
    return flipped(b.cast(reduce_plainly(b, node, reduction,
                                         b.cast(flipped(b.cast(x, DType::boolean)), DType::int64)),
                          DType::boolean));
  }
  const DType result = reduction.dtype.value_or(b.dtype(x));
  const DType working = working_type(row, result);
  reduction.dtype.reset();
  ValueId y = reduce_plainly(b, node, reduction, b.cast(x, working));
  if (row.result == ResultRule::index) return y;
  if (row.result == ResultRule::input && working != result && !is_float(result)) {
    // An empty set gives the wider type's identity.
    const IntegerRange range = integer_range(result);
    y = graph::clipped(b, y, static_cast<double>(range.lowest), static_cast<double>(range.highest));
  }
  return b.cast(y, result);
}

/// The runtime chooses among floats and signed integers of 32 bits or more.
ValueId lower_choice(Builder& b, const Node& node) {
  const DType dtype = b.dtype(node.inputs.back());
  const DType wide = is_float(dtype) || size_of(dtype) == 8 ? dtype
                     : dtype == DType::uint32               ? DType::int64
                                                            : DType::int32;
  Builder::Values inputs = node.inputs;
  for (std::size_t i = node.type == "Where" ? 1 : 0; i < inputs.size(); ++i)
    inputs[i] = b.cast(inputs[i], wide);
  return b.cast(b.add(node.type, inputs), dtype);
}

void set_integer(Node& node, std::string_view name, std::int64_t value) {
  std::erase_if(node.attributes, [&](const graph::Attribute& old) { return old.name == name; });
  node.attributes.push_back({name, value});
}

}  // namespace

std::int64_t first_opset_of(const graph::Module& module, const Node& node) {
  const auto* later =
      std::ranges::find(kLaterOps, node.type, &decltype(kLaterOps)::value_type::first);
  if (later != kLaterOps.end()) return later->second;
  if (needs_allowzero(module, node)) return kAllowZeroFrom;
  if (node.type == "Shape" && !node.attributes.empty()) return kShapeRangeFrom;
  if (node.type == "Split" && node.integer("num_outputs", 0) > 0) return kCountedSplitFrom;
  if (node.type == "Reduce" &&
      (!graph::known_list(module, node.input(1)) ||
       (node.reduction.span == Span::trailing && !graph::reduced_axes(module, node)))) {
    const ResultRule result = row_of(node.reduction.op).result;
    if (result == ResultRule::index) return kAllowZeroFrom;
    if (result != ResultRule::boolean && node.reduction.op != Op::sum) return kAxesInputsFrom;
  }
  return kOldestWrittenOpset;
}

Builder::Values lower(Builder& b, Node node, std::int64_t opset) {
  if (const std::int64_t first = first_opset_of(b.module(), node); opset < first)
    graph::refuse("it needs opset {} or later", first);
  if (node.type == "Reduce") return {lower_reduction(b, node)};
  const ValueId x = node.inputs[0];
  const bool keeps_allowzero = needs_allowzero(b.module(), node);
  std::erase_if(node.attributes, [&](const graph::Attribute& attribute) {
    if (attribute.name == "axes") return node.type != "MeanVarianceNormalization";
    return std::ranges::count(kAttributes, attribute.name) == 0 ||
           (attribute.name == "allowzero" && !keeps_allowzero);
  });
  if (node.integer("trailing", 0) != 0) {
    const ValueId rows = b.add("Flatten", {x}, {{"axis", node.integer("axis", 1)}});
    return {b.add("Reshape", {b.add(node.type, {rows}), b.add("Shape", {x})})};
  }
  if (node.type == "GlobalLpPool") {
    const double p = node.real("p", 2);
    if (p != std::floor(p) || !(std::abs(p) < 0x1p31))
      graph::refuse("only the first opset has a p of {}", p);
    const ValueId powers = b.with("Pow", b.add("Abs", {x}), p);
    node.reduction.op = Op::sum;
    return {b.with("Pow", reduce_plainly(b, node, node.reduction, powers), 1 / p)};
  }
  if (node.type == "Where" || node.type == "Max" || node.type == "Min")
    return {lower_choice(b, node)};
  if (node.type == "Concat") set_integer(node, "axis", node.integer("axis", 1));
  if (node.type == "Split" && node.input(1) == kOmitted && opset >= kCountedSplitFrom)
    set_integer(node, "num_outputs", std::ssize(node.outputs));
  for (ValueId& bound : node.inputs) {
    if (node.type == "Clip" && bound != kOmitted) bound = b.cast(bound, b.dtype(x));
  }
  return b.add({.type = node.type, .inputs = node.inputs, .attributes = node.attributes},
               node.outputs.size());
}

}  // namespace tenfold::onnx
