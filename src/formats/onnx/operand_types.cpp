#include "formats/onnx/operand_types.hpp"

#include <algorithm>
#include <span>

#include "core/dtype_traits.hpp"
#include "core/op_table.hpp"
#include "formats/onnx/signatures.hpp"
#include "graph/compute.hpp"

namespace tenfold::onnx {
namespace {

using graph::Builder;
using graph::kOmitted;
using graph::Node;
using graph::ValueId;

/// The inputs from `first` to before `end`, of those that the node has.
template <class AnyNode>
auto inputs_of(AnyNode& node, std::size_t first, std::size_t end = graph::Operator::kAny) {
  const std::span inputs(node.inputs);
  return inputs.first(std::min(end, inputs.size())).subspan(std::min(first, inputs.size()));
}

bool takes_lists(std::string_view type) {
  constexpr auto kTypes = std::to_array<std::string_view>(
      {"Reshape", "Expand", "Tile", "Squeeze", "Unsqueeze", "Split", "Slice", "TopK"});
  return std::ranges::count(kTypes, type) > 0;
}

/// The inputs that ONNX wants of one type, as opposed to conditions, indices, lists and the like.
template <class AnyNode>
auto data_of(AnyNode& node) {
  const std::string_view type = node.type;
  if (type == "Where" || type == "ConstantOfShape") return inputs_of(node, 1);
  const bool only_first = takes_lists(type) || type == "Reduce" || type.starts_with("Gather") ||
                          type == "Pow" || type == "Clip" || type == "CastLike" || type == "CumSum";
  return only_first ? inputs_of(node, 0, 1) : inputs_of(node, 0);
}

/// Nothing if the type of one is unknown. Only the weights of a normalisation can differ.
std::optional<DType> common_type(const graph::Module& module, std::span<const ValueId> ids) {
  std::optional<DType> common;
  for (const ValueId id : ids) {
    if (id == kOmitted) continue;
    const std::optional<DType> own = module.fact(id).element.dtype;
    if (!own) return std::nullopt;
    common = common_dtype(common.value_or(*own), *own);
  }
  return common;
}

/// The type itself, and a wider one of its kind that gives the same results once they are cast
/// back.
std::array<DType, 2> stand_ins(DType dtype) {
  if (size_of(dtype) == 8) return {dtype, dtype};
  if (is_float(dtype)) return {dtype, DType::float32};
  return {dtype, size_of(dtype) == 4 ? DType::int64 : DType::int32};
}

DType allowed_type(std::string_view op_type, DType dtype, std::int64_t opset) {
  for (const DType candidate : stand_ins(dtype)) {
    const std::optional<std::int64_t> first = first_opset_taking(op_type, any_of(candidate));
    if (first && *first <= opset) return candidate;
  }
  graph::refuse("ONNX's {} does not take {}, in any opset", op_type, name_of(dtype));
}

/// A constant stays one, since ONNX has some operands as attributes.
ValueId converted(Builder& b, ValueId id, DType dtype) {
  const graph::Value& value = b.module().values[id];
  if (value.role != graph::Value::Role::constant || value.fact.element == dtype)
    return b.cast(id, dtype);
  const graph::Engine engine;
  return b.module().add_constant(graph::Compute(engine).cast(value.stored(), dtype));
}

void fit_data(Builder& b, std::string_view op_type, std::span<ValueId> ids, std::int64_t opset) {
  const std::optional<DType> common = common_type(b.module(), ids);
  if (!common) return;
  const DType allowed = allowed_type(op_type, *common, opset);
  for (ValueId& id : ids) {
    if (id != kOmitted) id = converted(b, id, allowed);
  }
}

bool has_other_rank(const graph::Fact& fact, std::size_t rank) {
  return fact.shape && fact.shape->size() != rank;
}

void fit_lists(Builder& b, std::span<ValueId> ids) {
  for (ValueId& id : ids) {
    if (id == kOmitted || !b.fact(id).element.dtype) continue;
    if (b.dtype(id) != DType::int64 || has_other_rank(b.fact(id), 1)) id = b.list(id);
  }
}

void fit_scalars(Builder& b, std::span<ValueId> ids) {
  for (ValueId& id : ids) {
    if (id != kOmitted && has_other_rank(b.fact(id), 0))
      id = b.add("Reshape", {id, b.integers({})});
  }
}

}  // namespace

std::optional<std::int64_t> first_opset_for_types(const graph::Module& module, const Node& node) {
  const std::optional<DType> common = common_type(module, data_of(node));
  if (!common) return first_opset_taking(node.type, kEveryDType);
  const auto [own, wider] = stand_ins(*common);
  return first_opset_taking(node.type, any_of(own, wider));
}

void fit_operands(Builder& b, Node& node, std::int64_t opset) {
  // The bounds take the data's own type first, since that is how Tenfold reads them.
  if (node.type == "Clip") {
    for (ValueId& bound : inputs_of(node, 1)) {
      if (bound != kOmitted) bound = converted(b, bound, b.dtype(node.inputs[0]));
    }
    fit_scalars(b, inputs_of(node, 1));
  }
  fit_data(b, node.type, node.type == "Clip" ? inputs_of(node, 0) : data_of(node), opset);
  if (takes_lists(node.type)) fit_lists(b, inputs_of(node, 1));
  if (node.type == "ConstantOfShape") fit_lists(b, inputs_of(node, 0, 1));
  if (node.type == "Pow") fit_data(b, "Pow:exponent", inputs_of(node, 1), opset);
  if (node.type == "CumSum") fit_scalars(b, inputs_of(node, 1));
  if (node.type.starts_with("Gather") || node.type == "CumSum")
    fit_data(b, "Gather:indices", inputs_of(node, 1), opset);
  if (node.type == "Range") fit_scalars(b, node.inputs);
}

}  // namespace tenfold::onnx
