#include "formats/openvino/layers.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/dtype_traits.hpp"
#include "graph/idioms.hpp"
#include "graph/operator.hpp"

namespace tenfold::openvino {

using graph::Builder;
using graph::kOmitted;
using graph::ValueId;

ValueId Operation::in(std::size_t input) const {
  if (input >= inputs.size())
    fail(ErrorCode::bad_file, "its input number {} is missing", input + 1);
  return inputs[input];
}

namespace {

enum class Era { both, current, legacy };

struct ReductionRow {
  std::string_view type;
  Op op;
  Era era = Era::both;
};

constexpr auto kReductions = std::to_array<ReductionRow>({
    {"ReduceSum", Op::sum},
    {"ReduceMean", Op::mean},
    {"ReduceMax", Op::max},
    {"ReduceMin", Op::min},
    {"ReduceProd", Op::prod},
    {"ReduceL1", Op::l1},
    {"ReduceL2", Op::l2},
    {"ReduceLogicalAnd", Op::all, Era::current},
    {"ReduceLogicalOr", Op::any, Era::current},
    {"ReduceAnd", Op::all, Era::legacy},
    {"ReduceOr", Op::any, Era::legacy},
    {"ReduceLogSum", Op::log_sum, Era::legacy},
    {"ReduceLogSumExp", Op::logsumexp, Era::legacy},
    {"ReduceSumSquare", Op::sum_square, Era::legacy},
});

/// Layers that are one node of the same inputs.
constexpr auto kDirect = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"Add", "Add"},          {"Subtract", "Sub"},
    {"Multiply", "Mul"},     {"Power", "Pow"},
    {"Maximum", "Max"},      {"Minimum", "Min"},
    {"Abs", "Abs"},          {"Negative", "Neg"},
    {"Sign", "Sign"},        {"Exp", "Exp"},
    {"Log", "Log"},          {"Sqrt", "Sqrt"},
    {"Erf", "Erf"},          {"Sin", "Sin"},
    {"Cos", "Cos"},          {"Floor", "Floor"},
    {"Ceiling", "Ceil"},

    {"Sigmoid", "Sigmoid"},  {"Tanh", "Tanh"},
    {"HSwish", "HardSwish"}, {"SoftPlus", "Softplus"},
    {"Mish", "Mish"},        {"Equal", "Equal"},
    {"Less", "Less"},        {"LessEqual", "LessOrEqual"},
    {"Greater", "Greater"},  {"GreaterEqual", "GreaterOrEqual"},
    {"LogicalAnd", "And"},   {"LogicalOr", "Or"},
    {"LogicalXor", "Xor"},   {"LogicalNot", "Not"},
    {"Select", "Where"},     {"Identity", "Identity"},
});

ValueId reduction(Builder& b, const Operation& operation, Era era) {
  const auto* row = std::ranges::find(kReductions, operation.type, &ReductionRow::type);
  if (row == kReductions.end() || (row->era != Era::both && row->era != era)) return kOmitted;
  const ValueId x = operation.in(0);
  const std::optional<bool> keeps = operation.data.truth("keep_dims");
  const bool is_odd = !keeps && !trimmed(operation.data.text("keep_dims")).empty();
  // The legacy runtime refused what today's passes over.
  if (is_odd && era == Era::legacy) {
    fail(ErrorCode::bad_file, "its keep_dims is {}, which is neither true nor false",
         in_quotes(operation.data.text("keep_dims")));
  }
  const ValueId result = b.reduce(
      {.op = row->op, .keepdims = keeps.value_or(era == Era::legacy), .odd_keepdims = is_odd}, x,
      operation.in(1));
  // The legacy And and Or give 0 or 1 in the input's type.
  return era == Era::legacy && (row->op == Op::all || row->op == Op::any)
             ? b.cast(result, b.dtype(x))
             : result;
}

DType dtype_in(const Attributes& data, const char* name, const char* otherwise = "") {
  const std::optional<DType> dtype = element_type_of(data.text(name, otherwise)).dtype;
  if (!dtype) graph::refuse("Tenfold does not compute with {}", in_quotes(data.text(name)));
  return *dtype;
}

ValueId mean_variance_normalization(Builder& b, const Operation& operation, ValueId x) {
  const auto mean = [&](ValueId of) {
    return b.reduce({.op = Op::mean, .keepdims = true}, of, operation.in(1));
  };
  const ValueId centred = b.add("Sub", {x, mean(x)});
  if (!operation.data.flag("normalize_variance", false)) return centred;
  const ValueId variance = mean(b.add("Mul", {centred, centred}));
  const double epsilon = operation.data.real("eps");
  const bool inside = lower_case(operation.data.text("eps_mode")) == "inside_sqrt";
  return b.add("Div", {centred, inside ? b.add("Sqrt", {b.with("Add", variance, epsilon)})
                                       : b.with("Add", b.add("Sqrt", {variance}), epsilon)});
}

ValueId l2_normalization(Builder& b, const Operation& operation, ValueId x) {
  const ValueId squares = b.reduce({.op = Op::sum_square, .keepdims = true}, x, operation.in(1));
  const bool adds = lower_case(operation.data.text("eps_mode")) == "add";
  return b.add(
      "Div",
      {x, b.add("Sqrt", {b.with(adds ? "Add" : "Max", squares, operation.data.real("eps"))})});
}

ValueId normalization(Builder& b, const Operation& operation) {
  if (!operation.data.has("eps_mode")) graph::refuse("Tenfold runs only the form of opset 6");
  // With no axes, these layers have other formulas.
  if (graph::count_of(b.fact(operation.in(1))).value_or(0) == 0)
    graph::refuse("Tenfold runs it only over axes that are known to be one or more");
  // A 16-bit float holds neither the squares nor the epsilon.
  const DType dtype = b.dtype(operation.in(0));
  const ValueId x = b.cast(operation.in(0), fits_float32(dtype) ? DType::float32 : dtype);
  return b.cast(
      (operation.type == "MVN" ? mean_variance_normalization : l2_normalization)(b, operation, x),
      dtype);
}

ValueId arithmetic(Builder& b, const Operation& operation) {
  const std::string_view type = operation.type;
  const Attributes& data = operation.data;
  if (lower_case(data.text("auto_broadcast")) == "pdpd")
    graph::refuse("Tenfold does not run PaddlePaddle's broadcasting");
  if ((type == "Floor" || type == "Ceiling") && !is_float(b.dtype(operation.in(0))))
    return operation.in(0);
  if (const auto* row = std::ranges::find(kDirect, type, &decltype(kDirect)::value_type::first);
      row != kDirect.end())
    return b.add(row->second, operation.inputs);
  const ValueId x = operation.in(0);
  if (type == "Convert") return b.cast(x, dtype_in(data, "destination_type"));
  if (type == "ConvertLike") return b.cast(x, b.dtype(operation.in(1)));
  if (type == "Divide") {
    const bool floors = !is_float(b.dtype(x)) && data.flag("m_pythondiv", true);
    return floors ? graph::floor_quotient(b, x, operation.in(1)) : b.add("Div", operation.inputs);
  }
  if (type == "FloorMod") return graph::floor_remainder(b, x, operation.in(1));
  if (type == "SquaredDifference") return graph::squared_difference(b, x, operation.in(1));
  if (type == "NotEqual") return b.add("Not", {b.add("Equal", operation.inputs)});
  if (type == "Clamp") {
    const bool whole = !is_float(b.dtype(x));
    return graph::clipped(b, x, whole ? std::ceil(data.real("min")) : data.real("min"),
                          whole ? std::floor(data.real("max")) : data.real("max"));
  }
  if (type == "Elu") return b.add("Elu", {x}, {{"alpha", data.real("alpha")}});
  if (type == "HSigmoid") return b.add("HardSigmoid", {x}, {{"alpha", 1.0 / 6}});
  if (type == "Gelu")
    return b.add(
        "Gelu", {x},
        {{"approximate", lower_case(data.text("approximation_mode")) == "tanh" ? "tanh" : "none"}});
  if (type == "Swish")
    return b.add(
        "Mul",
        {x, b.add("Sigmoid", {operation.inputs.size() > 1 ? b.add("Mul", operation.inputs) : x})});
  if (type == "SoftMax" || type == "Softmax" || type == "LogSoftmax")
    return b.add(type == "LogSoftmax" ? "LogSoftmax" : "Softmax", {x},
                 {{"axis", data.integer("axis", 1)}});
  if (type == "ReLU" || type == "Relu") return b.with("Max", x, 0);
  return type == "MVN" || type == "NormalizeL2" ? normalization(b, operation) : kOmitted;
}

ValueId strided_slice(Builder& b, const Operation& operation) {
  const Attributes& data = operation.data;
  const ValueId begins = b.list(operation.in(1));
  const auto count = static_cast<std::size_t>(
      std::min<std::int64_t>(graph::count_of(b.fact(begins)).value_or(0), graph::kMaxListLength));
  const Builder::Integers steps = operation.inputs.size() > 3
                                      ? b.numbers(operation.in(3), "strides")
                                      : Builder::Integers(count, 1);
  if (steps.size() != count)
    graph::refuse("Tenfold needs the number of its begins before the run, and a stride for each");
  return graph::strided_slice(
      b, operation.in(0),
      {begins, b.list(operation.in(2)), steps, data.mask("begin_mask"), data.mask("end_mask"),
       data.mask("ellipsis_mask"), data.mask("new_axis_mask"), data.mask("shrink_axis_mask")});
}

ValueId reshape(Builder& b, const Operation& operation) {
  const ValueId x = operation.in(0);
  ValueId extents = b.list(operation.in(1));
  if (operation.data.flag("special_zero", false))
    return graph::reshape(b, x, extents, graph::Zero::copied_extent);
  // Beside an extent of 0, any would do for -1, and OpenVINO takes 1.
  if (auto known = graph::known_list(b.fact(extents)); known && std::ranges::count(*known, 0) > 0) {
    std::ranges::replace(*known, -1, 1);
    extents = b.integers(*known);
  }
  return b.add("Reshape", {x, extents}, {{"allowzero", std::int64_t{1}}});
}

ValueId without_repeats(Builder& b, ValueId list) {
  const std::optional<Builder::Integers> known = graph::known_list(b.fact(list));
  if (!known) return list;
  const std::set<std::int64_t> distinct(known->begin(), known->end());
  return b.integers({distinct.begin(), distinct.end()});
}

/// OpenVINO keeps a listed axis whose extent the model gives as other than 1.
ValueId squeeze(Builder& b, const Operation& operation) {
  const ValueId x = operation.in(0);
  if (operation.inputs.size() < 2 || graph::count_of(b.fact(operation.in(1))) == 0)
    return b.add("Squeeze", {x});
  const ValueId listed = b.list(operation.in(1));
  std::optional<Builder::Integers> axes = graph::known_list(b.fact(listed));
  if (!axes || !b.fact(x).shape) return b.add("Squeeze", {x, listed});
  const graph::Shape& shape = b.shape(x);
  std::erase_if(*axes, [&](std::int64_t axis) {
    return differ(shape[graph::wrap_axis(axis, shape.size())], 1);
  });
  return axes->empty() ? x : b.add("Squeeze", {x, b.integers(*axes)});
}

ValueId movement(Builder& b, const Operation& operation) {
  const std::string_view type = operation.type;
  const Attributes& data = operation.data;
  const ValueId x = operation.in(0);
  const auto list = [&](std::size_t input) { return b.list(operation.in(input)); };
  if (type == "ShapeOf") return b.cast(b.add("Shape", {x}), dtype_in(data, "output_type", "i64"));
  if (type == "Reshape") return reshape(b, operation);
  if (type == "Unsqueeze") return b.add("Unsqueeze", {x, without_repeats(b, list(1))});
  if (type == "Concat") return b.add("Concat", operation.inputs, {{"axis", data.integer("axis")}});
  if (type == "StridedSlice") return strided_slice(b, operation);
  if (type == "Slice")
    return b.add("Slice",
                 {x, list(1), list(2), operation.inputs.size() > 4 ? list(4) : kOmitted, list(3)});
  if (type == "Squeeze") return squeeze(b, operation);
  if (type == "Transpose") {
    const Builder::Integers order = b.numbers(operation.in(1), "order of axes");
    return order.empty() ? b.add("Transpose", {x}) : b.add("Transpose", {x}, {{"perm", order}});
  }
  if (type == "Gather") {
    if (data.integer("batch_dims", 0) != 0)
      graph::refuse("Tenfold does not run it with batch_dims");
    return b.add("Gather", {x, b.cast(operation.in(1), DType::int64)},
                 {b.axis_in(operation.in(2))});
  }
  if (type == "GatherElements")
    return b.add("GatherElements", {x, operation.in(1)}, {{"axis", data.integer("axis")}});
  if (type != "Broadcast") return kOmitted;
  const std::string mode = lower_case(data.text("mode", "numpy"));
  if (mode != "numpy" && mode != "bidirectional")
    graph::refuse("Tenfold does not run its mode {}", in_quotes(mode));
  return b.add("Expand", {x, list(1)});
}

Builder::Values top_k(Builder& b, const Operation& operation) {
  const Attributes& data = operation.data;
  const ValueId x = operation.in(0);
  const graph::Attribute axis = {"axis", data.integer("axis")};
  const auto choice = [&](const char* name, std::initializer_list<std::string_view> allowed) {
    std::string given = lower_case(data.text(name));
    if (std::ranges::count(allowed, given) == 0)
      fail(ErrorCode::bad_file, "its {} is {}, but must be one of {}", name, in_quotes(given),
           joined(allowed));
    return given;
  };
  const ValueId k = b.list(operation.in(1));
  const auto first_k = [&](ValueId of, bool largest) {
    return b.add({.type = "TopK",
                  .inputs = {of, k},
                  .attributes = {axis, {"largest", std::int64_t{largest ? 1 : 0}}}},
                 2);
  };
  Builder::Values found = first_k(x, choice("mode", {"max", "min"}) == "max");
  if (choice("sort", {"value", "index", "none"}) == "index") {
    found[1] = first_k(found[1], false)[0];
    found[0] = b.add("GatherElements", {x, found[1]}, {axis});
  }
  found[1] = b.cast(found[1], dtype_in(data, "index_element_type", "i32"));
  found.resize(std::min<std::size_t>(operation.outputs, 2));
  return found;
}

}  // namespace

Builder::Values translate(Builder& b, const Operation& operation) {
  // An extension may reuse a standard layer's name.
  if (operation.inputs.empty() || operation.outputs == 0 ||
      !(operation.version.empty() || operation.version.starts_with("opset")))
    return {};
  if (operation.type == "Split")
    return b.add(
        {.type = "Split", .inputs = {operation.in(0)}, .attributes = {b.axis_in(operation.in(1))}},
        operation.outputs);
  if (operation.type == "TopK") return top_k(b, operation);
  if (operation.type == "CumSum") {
    return {b.cumsum(
        operation.in(0), operation.inputs.size() > 1 ? operation.in(1) : b.scalar(0, DType::int64),
        operation.data.flag("exclusive", false), operation.data.flag("reverse", false))};
  }
  ValueId result = reduction(b, operation, Era::current);
  if (result == kOmitted) result = arithmetic(b, operation);
  if (result == kOmitted) result = movement(b, operation);
  return result == kOmitted ? Builder::Values() : Builder::Values{result};
}

Builder::Values translate_legacy(Builder& b, const Operation& operation) {
  const ValueId result = reduction(b, operation, Era::legacy);
  return result == kOmitted ? Builder::Values() : Builder::Values{result};
}

}  // namespace tenfold::openvino
