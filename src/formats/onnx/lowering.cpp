#include "formats/onnx/lowering.hpp"

#include <algorithm>
#include <cmath>

#include "core/dtype_traits.hpp"
#include "core/op_table.hpp"
#include "formats/onnx/operand_types.hpp"
#include "formats/onnx/signatures.hpp"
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
constexpr std::int64_t kAxesInputsFrom = 18;
constexpr std::int64_t kCountedSplitFrom = 18;
constexpr std::int64_t kFlooredFloatModFrom = 28;

/// Whether the node would mean the same without this attribute.
bool is_idle(const graph::Module& module, const Node& node, std::string_view attribute) {
  if (!first_opset_with(node.type, attribute)) return true;
  if (attribute == "allowzero") {
    const auto extents = graph::known_list(module, node.inputs[1]);
    return node.integer("allowzero", 0) == 0 || (extents && std::ranges::count(*extents, 0) == 0);
  }
  if (attribute == "num_outputs") return node.input(1) != kOmitted;
  if (attribute == "perm") return node.integers("perm").empty();
  constexpr double kFixedEpsilon = 1e-9F;
  return node.type == "MeanVarianceNormalization" && attribute == "epsilon" &&
         node.real("epsilon", 0) == kFixedEpsilon;
}

/// The type to reduce in. Narrow sums wrap when they are cast back, where the runtime's own
/// saturate.
DType working_type(const OpRow& row, DType dtype) {
  if (is_float(dtype)) return dtype == DType::bfloat16 ? DType::float32 : dtype;
  if (row.finisher == Finisher::logarithm) return DType::float64;
  // Only a result that wraps is the same when large values of uint64 are read as negative.
  const bool wraps = row.op == Op::sum || row.op == Op::prod || row.op == Op::sum_square;
  if (dtype == DType::uint64 && !wraps) return dtype;
  if (!row.is_extreme && !gives_index(row)) return DType::int64;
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
  const bool is_arg = gives_index(row_of(reduction.op));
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
  if (gives_index(row)) return y;
  // The extreme of an empty set is the wider type's identity, and a root saturates.
  const bool saturates = row.is_extreme || row.op == Op::l2;
  if (saturates && working != result && !is_float(result)) {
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
  return b.add(node.type, inputs);
}

/// One node of a longer formula. The result has the type of the first operand.
ValueId lower_part(Builder& b, std::string_view type, Builder::Values inputs, std::int64_t opset) {
  const DType dtype = b.dtype(inputs[0]);
  return b.cast(
      lower(b, {.type = type, .inputs = std::move(inputs), .outputs = {kOmitted}}, opset)[0],
      dtype);
}

/// ONNX has Sum and Mean only of floats.
ValueId lower_integer_sum(Builder& b, const Node& node, std::int64_t opset) {
  ValueId total = node.inputs[0];
  for (const ValueId next : std::span(node.inputs).subspan(1))
    total = lower_part(b, "Add", {total, next}, opset);
  if (node.type == "Sum") return total;
  // The count may not fit a narrow type.
  if (size_of(b.dtype(total)) < 8) total = b.cast(total, DType::int64);
  return b.with("Div", total, static_cast<double>(node.inputs.size()));
}

/// A power with a float for its exponent saturates at the limits of the base's type.
ValueId lower_integer_power(Builder& b, Node node, std::int64_t opset) {
  const DType base = b.dtype(node.inputs[0]);
  fit_operands(b, node, opset);
  const ValueId power = b.add("Pow", node.inputs);
  if (b.dtype(power) == base) return power;
  const IntegerRange range = integer_range(base);
  return graph::clipped(b, power, static_cast<double>(range.lowest),
                        static_cast<double>(range.highest));
}

ValueId lower_floored_remainder(Builder& b, const Node& node) {
  const DType working = b.dtype(node.inputs[0]) == DType::float64 ? DType::float64 : DType::float32;
  const ValueId divisor = b.cast(node.inputs[1], working);
  const ValueId remainder = graph::floor_remainder(b, b.cast(node.inputs[0], working), divisor);
  // Even a remainder of zero has the divisor's sign.
  return b.add("Mul", {b.add("Abs", {remainder}), b.add("Sign", {divisor})});
}

/// For the types that no wider one can stand in for. Nothing if the node needs no formula.
std::optional<ValueId> lower_by_formula(Builder& b, const Node& node, std::int64_t opset) {
  const std::string_view type = node.type;
  const ValueId x = node.inputs[0];
  const std::optional<DType> dtype = b.fact(x).element.dtype;
  if (!dtype) return std::nullopt;
  if (type == "Not" || type == "And" || type == "Or" || type == "Xor") {
    Builder::Values flags = node.inputs;
    for (ValueId& flag : flags) flag = b.cast(flag, DType::boolean);
    return b.add(type, flags);
  }
  if (is_float(*dtype)) {
    const bool floored = type == "Mod" && node.integer("fmod", 0) == 0;
    if (floored && opset < kFlooredFloatModFrom) return lower_floored_remainder(b, node);
    return std::nullopt;
  }
  // Unlike Relu, Max takes every integer in every opset.
  if (type == "Relu") return lower_part(b, "Max", {x, b.scalar(0, *dtype)}, opset);
  // Negation gives the same bits, signed or not.
  if (type == "Neg" && *dtype == DType::uint64) return b.add("Neg", {b.cast(x, DType::int64)});
  if (type == "Sum" || type == "Mean") return lower_integer_sum(b, node, opset);
  if (type == "Pow" && is_float(b.dtype(node.inputs[1])))
    return lower_integer_power(b, node, opset);
  return std::nullopt;
}

/// The mean and the deviation that LayerNormalization gives can only be float32 or bfloat16.
void fit_statistics(Node& node) {
  const auto stash = node.find<graph::ElementType>("stash_type");
  if (!stash || node.outputs.size() == 1) return;
  if (stash->dtype == DType::float64)
    graph::refuse(
        "ONNX's LayerNormalization does not give its statistics as float64, in any opset");
  if (stash->dtype != DType::bfloat16)
    std::erase_if(node.attributes, [](const auto& each) { return each.name == "stash_type"; });
}

void set_attribute(Node& node, const graph::Attribute& attribute) {
  std::erase_if(node.attributes, [&](const auto& old) { return old.name == attribute.name; });
  node.attributes.push_back(attribute);
}

std::int64_t first_opset_of_reduction(const graph::Module& module, const Node& node) {
  const bool has_fixed_axes =
      graph::known_list(module, node.input(1)) &&
      (node.reduction.span != Span::trailing || graph::reduced_axes(module, node));
  if (has_fixed_axes) return kOldestWrittenOpset;
  const ResultRule result = row_of(node.reduction.op).result;
  if (result == ResultRule::index) return kAllowZeroFrom;
  const bool is_sum = result == ResultRule::boolean || node.reduction.op == Op::sum;
  return is_sum ? kOldestWrittenOpset : kAxesInputsFrom;
}

}  // namespace

std::int64_t first_opset_of(const graph::Module& module, const Node& node) {
  if (node.type == "Reduce") return first_opset_of_reduction(module, node);
  // Where no opset has the types, `lower` writes a formula or refuses, in all of them alike.
  std::int64_t first = first_opset_for_types(module, node).value_or(kOldestWrittenOpset);
  for (const graph::Attribute& attribute : node.attributes) {
    if (!is_idle(module, node, attribute.name))
      first = std::max(first, first_opset_with(node.type, attribute.name).value_or(first));
  }
  return first;
}

void require_opset(const graph::Module& module, const Node& node, std::int64_t opset) {
  if (const std::int64_t first = first_opset_of(module, node); opset < first)
    graph::refuse("it needs opset {} or later", first);
}

Builder::Values lower(Builder& b, Node node, std::int64_t opset) {
  require_opset(b.module(), node, opset);
  if (node.type == "Reduce") return {lower_reduction(b, node)};
  if (const std::optional<ValueId> result = lower_by_formula(b, node, opset)) return {*result};
  fit_operands(b, node, opset);
  const ValueId x = node.inputs[0];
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

  Node written = {.type = node.type, .inputs = node.inputs, .outputs = node.outputs};
  for (const graph::Attribute& attribute : node.attributes) {
    if (!is_idle(b.module(), node, attribute.name)) written.attributes.push_back(attribute);
  }
  if (node.type == "LayerNormalization") fit_statistics(written);
  if (node.type == "Concat") set_attribute(written, {"axis", node.integer("axis", 1)});
  if (node.type == "Split" && node.input(1) == kOmitted && opset >= kCountedSplitFrom)
    set_attribute(written, {"num_outputs", std::int64_t{std::ssize(node.outputs)}});
  // Tenfold counts a negative axis here from the end, and ONNX has none.
  if (const std::size_t rank = written.integers("perm").size(); rank > 0)
    set_attribute(written, {"perm", graph::permutation_of(node, rank)});
  return b.add(std::move(written), node.outputs.size());
}

}  // namespace tenfold::onnx
