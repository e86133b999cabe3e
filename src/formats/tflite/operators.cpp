#include "formats/tflite/operators.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/dtype_traits.hpp"
#include "graph/idioms.hpp"

namespace tenfold::tflite {

using graph::Builder;
using graph::kOmitted;
using graph::ValueId;

const Operand& Operation::operand(std::size_t input) const {
  if (!has(input)) fail(ErrorCode::bad_file, "its input number {} is missing", input + 1);
  return *inputs[input];
}

const Operand& Operation::result() const {
  if (outputs.empty()) fail(ErrorCode::bad_file, "it has no output");
  return *outputs[0];
}

DType Operation::result_dtype() const {
  const graph::ElementType& element = result().type.element;
  if (!element.dtype) graph::refuse("Tenfold does not compute with {}", element.name);
  return *element.dtype;
}

DType Operation::index_dtype(OptionsTag tag) const {
  const graph::ElementType asked = element_type_of(options(tag).scalar<std::uint8_t>(0));
  return asked.dtype && is_integer(*asked.dtype) ? *asked.dtype : result_dtype();
}

Table Operation::options(OptionsTag tag) const {
  const bool given =
      table.scalar<std::uint8_t>(OperatorSlot::options_type) == static_cast<std::uint8_t>(tag);
  return given && tag != OptionsTag::none ? table.table(OperatorSlot::options) : Table();
}

namespace {

/// An operator that is one node of the same inputs, and then its fused activation.
struct Direct {
  std::string_view name;
  std::string_view type;
  OptionsTag activation = OptionsTag::none;
};

constexpr auto kDirect = std::to_array<Direct>({
    {"ADD", "Add", OptionsTag::add},
    {"SUB", "Sub", OptionsTag::sub},
    {"MUL", "Mul", OptionsTag::mul},
    {"DIV", "Div", OptionsTag::div},
    {"POW", "Pow"},
    {"MAXIMUM", "Max"},
    {"MINIMUM", "Min"},
    {"ABS", "Abs"},
    {"NEG", "Neg"},
    {"SIGN", "Sign"},
    {"EXP", "Exp"},
    {"LOG", "Log"},
    {"SQRT", "Sqrt"},
    {"SIN", "Sin"},
    {"COS", "Cos"},
    {"FLOOR", "Floor"},
    {"CEIL", "Ceil"},
    {"ROUND", "Round"},
    {"TANH", "Tanh"},
    {"LOGISTIC", "Sigmoid"},
    {"ELU", "Elu"},
    {"HARD_SWISH", "HardSwish"},
    {"PRELU", "PRelu"},
    {"LOG_SOFTMAX", "LogSoftmax"},
    {"EQUAL", "Equal"},
    {"LESS", "Less"},
    {"LESS_EQUAL", "LessOrEqual"},
    {"GREATER", "Greater"},
    {"GREATER_EQUAL", "GreaterOrEqual"},
    {"LOGICAL_AND", "And"},
    {"LOGICAL_OR", "Or"},
    {"LOGICAL_NOT", "Not"},
    {"SELECT_V2", "Where"},

});

/// The runtime's least norm.
constexpr double kNormFloor = 1e-6F;

/// In the order of their codes. The runtime ignores the later ones.
constexpr auto kActivations =
    std::to_array<std::string_view>({"", "RELU", "RELU_N1_TO_1", "RELU6"});

ValueId activation(Builder& b, std::string_view name, ValueId x) {
  if (name == "RELU") return b.with("Max", x, 0);
  if (name == "RELU6") return graph::clipped(b, x, 0, 6);
  if (name == "RELU_N1_TO_1") return graph::clipped(b, x, -1, 1);
  if (name == "RELU_0_TO_1") return graph::clipped(b, x, 0, 1);
  return kOmitted;
}

ValueId activated(Builder& b, ValueId x, const Table& options, int slot = 0) {
  const auto code = options.scalar<std::uint8_t>(slot);
  if (code >= kActivations.size())
    graph::refuse("Tenfold does not run its fused activation, number {}", code);
  return code == 0 ? x : activation(b, kActivations[code], x);
}

graph::Attribute axis_in(const Table& options, int slot) {
  return {"axis", std::int64_t{options.scalar<std::int32_t>(slot)}};
}

Builder::Values all_inputs(const Operation& operation) {
  Builder::Values ids = {operation.in(0)};
  for (std::size_t i = 1; i < operation.inputs.size(); ++i) ids.push_back(operation.in(i));
  return ids;
}

/// Its condition may be a vector along the first axis.
ValueId select(Builder& b, const Operation& operation) {
  ValueId condition = operation.in(0);
  if (const std::int64_t rank = b.rank(operation.in(1)); rank > 1 && b.rank(condition) == 1) {
    Builder::Integers added(static_cast<std::size_t>(rank - 1));
    std::iota(added.begin(), added.end(), 1);
    condition = b.add("Unsqueeze", {condition, b.integers(added)});
  }
  return b.add("Where", {condition, operation.in(1), operation.in(2)});
}

/// The runtime counts floats in their own type, where ONNX does in float64.
ValueId range(Builder& b, const Operation& operation) {
  const DType dtype = b.dtype(operation.in(0));
  if (!is_float(dtype)) return b.add("Range", all_inputs(operation));
  const ValueId count = b.add(
      "Ceil", {b.add("Div", {b.add("Sub", {operation.in(1), operation.in(0)}), operation.in(2)})});
  return b.add("Add",
               {operation.in(0),
                b.add("Mul", {b.add("Range", {b.scalar(0, dtype), count, b.scalar(1, dtype)}),
                              operation.in(2)})});
}

ValueId arithmetic(Builder& b, const Operation& operation) {
  const std::string_view name = operation.name;
  if (const auto* row = std::ranges::find(kDirect, name, &Direct::name); row != kDirect.end()) {
    return activated(b, b.add(row->type, all_inputs(operation)),
                     operation.options(row->activation));
  }
  const ValueId x = operation.in(0);
  if (name == "CAST") return b.cast(x, operation.result_dtype());
  if (name == "SQUARE") return b.add("Mul", {x, x});
  if (name == "RSQRT") return b.add("Reciprocal", {b.add("Sqrt", {x})});
  if (name == "SQUARED_DIFFERENCE") return graph::squared_difference(b, x, operation.in(1));
  if (name == "FLOOR_DIV") return graph::floor_quotient(b, x, operation.in(1));
  if (name == "FLOOR_MOD") return graph::floor_remainder(b, x, operation.in(1));
  if (name == "NOT_EQUAL") return b.add("Not", {b.add("Equal", {x, operation.in(1)})});
  if (name == "RANGE") return range(b, operation);
  if (name == "SELECT") return select(b, operation);
  if (name == "ADD_N") {
    const Builder::Values terms = all_inputs(operation);
    return std::accumulate(terms.begin() + 1, terms.end(), x,
                           [&](ValueId sum, ValueId term) { return b.add("Add", {sum, term}); });
  }
  if (name == "LEAKY_RELU")
    return b.add("LeakyRelu", {x},
                 {{"alpha", double{operation.options(OptionsTag::leaky_relu).scalar<float>(0)}}});
  if (name == "GELU")
    return b.add("Gelu", {x},
                 {{"approximate", operation.options(OptionsTag::gelu).flag(0) ? "tanh" : "none"}});
  if (name == "SOFTMAX") {
    const auto beta = operation.options(OptionsTag::softmax).scalar<float>(0);
    return b.add("Softmax", {beta == 1 ? x : b.with("Mul", x, beta)});
  }
  if (name == "L2_NORMALIZATION") {
    const ValueId norm = b.reduce({.op = Op::l2, .keepdims = true}, x, b.integers({-1}));
    return activated(b, b.add("Div", {x, b.with("Max", norm, kNormFloor)}),
                     operation.options(OptionsTag::l2_norm));
  }
  if (name == "FILL") return b.add("Expand", {operation.in(1), b.list(x)});
  if (name == "ZEROS_LIKE") return b.add("Expand", {b.scalar(0, b.dtype(x)), b.add("Shape", {x})});
  return activation(b, name, x);
}

ValueId reshape(Builder& b, const Operation& operation) {
  const Table options = operation.options(OptionsTag::reshape);
  // The runtime prefers an input to the options only if it is a vector of int32.
  const bool by_input = operation.has(1) && b.rank(operation.in(1)) == 1 &&
                        (b.dtype(operation.in(1)) == DType::int32 || !options.present());
  Builder::Integers extents = options.integers(0);
  // Old files write a scalar's shape so.
  if (extents == Builder::Integers{0}) extents.clear();
  return graph::reshape(b, operation.in(0),
                        by_input ? b.list(operation.in(1)) : b.integers(extents),
                        graph::Zero::itself);
}

ValueId slice(Builder& b, const Operation& operation) {
  const ValueId begins = b.list(operation.in(1));
  const ValueId sizes = b.list(operation.in(2));
  const ValueId ends = b.add(
      "Where", {b.with("Equal", sizes, -1), b.integers({std::numeric_limits<std::int64_t>::max()}),
                b.add("Add", {begins, sizes})});
  return b.add("Slice", {operation.in(0), begins, ends});
}

ValueId strided_slice(Builder& b, const Operation& operation) {
  const Table options = operation.options(OptionsTag::strided_slice);
  if (options.flag(5)) graph::refuse("Tenfold does not run it with ends that are offsets");
  const auto mask = [&](int slot) { return options.scalar<std::uint32_t>(slot); };
  return graph::strided_slice(
      b, operation.in(0),
      {b.list(operation.in(1)), b.list(operation.in(2)), b.numbers(operation.in(3), "strides"),
       mask(0), mask(1), mask(2), mask(3), mask(4)});
}

/// These only move elements, so they run on quantized ones too.
Builder::Values movement(Builder& b, const Operation& operation) {
  const std::string_view name = operation.name;
  const ValueId x = operation.in(0);
  if (name == "RESHAPE") return {reshape(b, operation)};
  if (name == "SLICE") return {slice(b, operation)};
  if (name == "STRIDED_SLICE") return {strided_slice(b, operation)};
  if (name == "EXPAND_DIMS") return {b.add("Unsqueeze", {x, b.list(operation.in(1))})};
  if (name == "BROADCAST_TO") return {b.add("Expand", {x, b.list(operation.in(1))})};
  if (name == "TILE") return {b.add("Tile", {x, b.list(operation.in(1))})};
  if (name == "TRANSPOSE") {
    Builder::Integers order = b.numbers(operation.in(1), "order of axes");
    for (std::int64_t& axis : order) axis += axis < 0 ? std::ssize(order) : 0;
    return {order.empty() ? x : b.add("Transpose", {x}, {{"perm", order}})};
  }
  if (name == "SQUEEZE") {
    const Builder::Integers axes = operation.options(OptionsTag::squeeze).integers(0);
    return {
        b.add("Squeeze", axes.empty() ? Builder::Values{x} : Builder::Values{x, b.integers(axes)})};
  }
  if (name == "GATHER") {
    const Table options = operation.options(OptionsTag::gather);
    if (options.scalar<std::int32_t>(1) != 0)
      graph::refuse("Tenfold does not run it with batch_dims");
    return {b.add("Gather", {x, b.cast(operation.in(1), DType::int64)}, {axis_in(options, 0)})};
  }
  if (name == "CONCATENATION") {
    const Table options = operation.options(OptionsTag::concatenation);
    if (operation.result().quantization && options.scalar<std::uint8_t>(1) != 0)
      graph::refuse("Tenfold does not run a quantized activation");
    return {
        activated(b, b.add("Concat", all_inputs(operation), {axis_in(options, 0)}), options, 1)};
  }
  if (name == "PACK") {
    const Table options = operation.options(OptionsTag::pack);
    Builder::Values parts = all_inputs(operation);
    for (ValueId& part : parts)
      part = b.add("Unsqueeze", {part, b.integers({options.scalar<std::int32_t>(1)})});
    return {b.add("Concat", parts, {axis_in(options, 1)})};
  }
  if (name == "UNPACK") {
    const Table options = operation.options(OptionsTag::unpack);
    Builder::Values parts =
        b.add({.type = "Split", .inputs = {x}, .attributes = {axis_in(options, 1)}},
              operation.outputs.size());
    for (ValueId& part : parts)
      part = b.add("Squeeze", {part, b.integers({options.scalar<std::int32_t>(1)})});
    return parts;
  }
  if (name == "TOPK_V2" && operation.outputs.size() == 2) {
    const Builder::Values found =
        b.add({.type = "TopK", .inputs = {x, b.list(operation.in(1))}}, 2);
    return {found[0],
            b.cast(found[1], operation.outputs[1]->type.element.dtype.value_or(DType::int32))};
  }
  if (name != "SPLIT") return {};
  const graph::Attribute axis = b.axis_in(x);
  return b.add({.type = "Split", .inputs = {operation.in(1)}, .attributes = {axis}},
               operation.outputs.size());
}

}  // namespace

Builder::Values translate(Builder& b, const Operation& operation) {
  if (!operation.has(0) || operation.outputs.empty()) return {};
  if (operation.name == "SHAPE")
    return {b.cast(b.add("Shape", {operation.in(0)}), operation.index_dtype(OptionsTag::shape))};
  for (const auto translation : {&translate_reduction, &translate_requantization}) {
    if (const ValueId result = translation(b, operation); result != kOmitted) return {result};
  }
  bool quantized = false;
  bool alike = true;
  for (const auto* operands : {&operation.inputs, &operation.outputs}) {
    for (const Operand* operand : *operands) {
      if (operand == nullptr || !operand->quantization) continue;
      quantized = true;
      alike = alike && operand->quantization->uniform &&
              operand->quantization == operation.result().quantization;
    }
  }
  Builder::Values results = alike ? movement(b, operation) : Builder::Values();
  if (!results.empty()) return results;
  if (quantized) graph::refuse("Tenfold does not run a quantized {}", printable(operation.name));
  if (operation.name == "CUMSUM") {
    const Table options = operation.options(OptionsTag::cumsum);
    return {b.cumsum(operation.in(0), operation.in(1), options.flag(0), options.flag(1))};
  }
  if (const ValueId result = arithmetic(b, operation); result != kOmitted) results = {result};
  return results;
}

}  // namespace tenfold::tflite
