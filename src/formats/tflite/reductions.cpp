// TFLite's reductions, and the quantized arithmetic around them.

#include <algorithm>
#include <cmath>

#include "core/dtype_traits.hpp"
#include "formats/tflite/operators.hpp"
#include "graph/idioms.hpp"
#include "graph/operator.hpp"

namespace tenfold::tflite {
namespace {

using graph::Builder;
using graph::kOmitted;
using graph::ValueId;

constexpr auto kReductions = std::to_array<std::pair<std::string_view, Op>>({
    {"SUM", Op::sum},
    {"MEAN", Op::mean},
    {"REDUCE_PROD", Op::prod},
    {"REDUCE_MAX", Op::max},
    {"REDUCE_MIN", Op::min},
    {"REDUCE_ANY", Op::any},
    {"REDUCE_ALL", Op::all},
    {"ARG_MAX", Op::argmax},
    {"ARG_MIN", Op::argmin},
});

bool is_usable(const std::optional<Quantization>& quantization) {
  return quantization && quantization->uniform && quantization->scale > 0 &&
         std::isfinite(quantization->scale);
}

/// `steps` is a float64 count of steps of size `scale`. This is the only rounding.
ValueId requantized(Builder& b, ValueId steps, double scale, const Quantization& to, DType dtype) {
  const ValueId scaled = b.with("Div", b.with("Mul", steps, scale), to.scale);
  // Halves go away from zero.
  const ValueId rounded = b.add(
      "Mul",
      {b.add("Sign", {scaled}), b.add("Floor", {b.with("Add", b.add("Abs", {scaled}), 0.5)})});
  const IntegerRange range = integer_range(dtype);
  return b.cast(
      graph::clipped(b, b.with("Add", rounded, to.zero), static_cast<double>(range.lowest),
                     static_cast<double>(range.highest)),
      dtype);
}

ValueId reduce_quantized(Builder& b, graph::Reduction reduction, ValueId x, ValueId axes,
                         const Quantization& from, const Quantization& to, DType dtype) {
  if (reduction.op == Op::sum) reduction.dtype = DType::int64;
  if (reduction.op == Op::mean) reduction.dtype = DType::float64;
  const ValueId raw = b.reduce(reduction, x, axes);
  if (!reduction.dtype && from == to) return b.cast(raw, dtype);
  ValueId zeros = b.scalar(from.zero, DType::float64);
  if (reduction.op == Op::sum && from.zero != 0) {
    const auto size_of = [&](ValueId id) { return b.cast(b.add("Size", {id}), DType::float64); };
    zeros = b.add("Mul", {zeros, b.add("Div", {size_of(x), size_of(raw)})});
  }
  return requantized(b, b.add("Sub", {b.cast(raw, DType::float64), zeros}), from.scale, to, dtype);
}

}  // namespace

ValueId translate_reduction(Builder& b, const Operation& operation) {
  const auto* row =
      std::ranges::find(kReductions, operation.name, &decltype(kReductions)::value_type::first);
  if (row == kReductions.end()) return kOmitted;
  const ValueId x = operation.in(0);
  ValueId axes = operation.in(1);
  if (b.fact(axes).shape.value_or(graph::Shape()).size() > 1) axes = b.list(axes);
  if (row->second == Op::argmax || row->second == Op::argmin) {
    if (graph::count_of(b.fact(axes)).value_or(1) != 1)
      fail(ErrorCode::bad_file, "it must have exactly one axis");
    const OptionsTag tag = row->second == Op::argmax ? OptionsTag::arg_max : OptionsTag::arg_min;
    return b.cast(b.reduce({.op = row->second}, x, axes), operation.index_dtype(tag));
  }
  // The runtime ignores the axes of a scalar.
  if (const auto& shape = b.fact(x).shape; shape && shape->empty()) axes = kOmitted;
  const graph::Reduction reduction = {.op = row->second,
                                      .keepdims = operation.options(OptionsTag::reducer).flag(0)};
  // The runtime ignores the scales of wide integers.
  if (const graph::ElementType& element = b.fact(x).element;
      element == DType::int32 || element == DType::int64)
    return b.reduce(reduction, x, axes);
  const std::optional<Quantization>& from = operation.operand(0).quantization;
  const std::optional<Quantization>& to = operation.result().quantization;
  if (from && to && is_usable(from) && is_usable(to) && reduction.op != Op::prod) {
    return reduce_quantized(b, reduction, x, axes, *from, *to, operation.result_dtype());
  }
  const ValueId result = b.reduce(reduction, x, axes);
  if (from || to)
    b.refuse_last(
        formatted("Tenfold does not run a quantized {}{}", operation.name,
                  reduction.op == Op::prod ? "" : " unless each tensor has one positive scale"));
  return result;
}

ValueId translate_requantization(Builder& b, const Operation& operation) {
  if (operation.name != "QUANTIZE" && operation.name != "DEQUANTIZE") return kOmitted;
  const std::optional<Quantization>& given = operation.operand(0).quantization;
  const std::optional<Quantization>& to = operation.result().quantization;
  if ((is_integer(b.dtype(operation.in(0))) && !is_usable(given)) ||
      (is_integer(operation.result_dtype()) && !is_usable(to)))
    graph::refuse("Tenfold does not run it unless each tensor has one positive scale");
  // As for float16 weights.
  if (!given && !to) return b.cast(operation.in(0), operation.result_dtype());
  const Quantization from = given.value_or(Quantization{1, 0, true});
  const ValueId steps = b.with("Sub", b.cast(operation.in(0), DType::float64), from.zero);
  if (to) return requantized(b, steps, from.scale, *to, operation.result_dtype());
  return b.cast(b.with("Mul", steps, from.scale), operation.result_dtype());
}

}  // namespace tenfold::tflite
