#include "core/fail.hpp"
#include "core/op_table.hpp"
#include "graph/axis_set.hpp"
#include "graph/compute.hpp"
#include "graph/elements.hpp"
#include "graph/ops/families.hpp"
#include "reference/reference.hpp"
#include "tenfold/domains.hpp"
#include "tenfold/order.hpp"

namespace tenfold::graph {

using Span = Reduction::Span;

std::optional<AxisSet> reduced_axes(const Reduction& reduction, std::size_t rank,
                                    const Fact* axes) {
  if (reduction.set_by_caller) return std::nullopt;
  if (reduction.span == Span::all) return AxisSet::from(0, rank);
  if (reduction.span == Span::trailing) {
    const bool none = reduction.first_axis == static_cast<std::int64_t>(rank);
    return AxisSet::from(none ? rank : wrap_axis(reduction.first_axis, rank), rank);
  }
  AxisSet set = {0, rank};
  if (axes == nullptr) return set;
  const auto numbers = known_list(*axes);
  if (!numbers) return std::nullopt;
  if (numbers->empty() && reduction.span == Span::listed_or_all) return set.others();
  for (const std::int64_t axis : *numbers) set.add(wrap_axis(axis, rank));
  return set;
}

std::optional<AxisSet> reduced_axes(const Module& module, const Node& node) {
  if (node.input(0) == kOmitted) return std::nullopt;
  const std::optional<Shape>& shape = module.fact(node.inputs[0]).shape;
  if (!shape) return std::nullopt;
  try {
    return reduced_axes(node.reduction, shape->size(),
                        node.input(1) == kOmitted ? nullptr : &module.fact(node.inputs[1]));
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool lists_no_axes(const Module& module, const Node& node) {
  return node.reduction.span == Span::listed && !node.reduction.set_by_caller &&
         (node.input(1) == kOmitted || count_of(module.fact(node.inputs[1])) == 0);
}

namespace ops {
namespace {

std::optional<AxisSet> axes_at(const Site& site, std::size_t rank) {
  return reduced_axes(site.node.reduction, rank, site.has(1) ? &site.in(1) : nullptr);
}

void reduce_rule(Site& site) {
  const Reduction& reduction = site.node.reduction;
  const Fact& data = site.in(0);
  Fact& result = site.out();
  const ResultRule rule = row_of(reduction.op).result;
  result.element = rule == ResultRule::index     ? DType::int64
                   : rule == ResultRule::boolean ? DType::boolean
                                                 : data.element;
  if (reduction.dtype) result.element = *reduction.dtype;
  const auto listed = site.has(1) ? site.list(1, "axes") : std::nullopt;
  if (reduction.set_by_caller) return;
  if (!data.shape) {
    if (reduction.span == Span::all && !reduction.keepdims) result.shape.emplace();
    return;
  }
  const std::size_t rank = data.shape->size();
  if (const std::optional<AxisSet> axes = axes_at(site, rank)) {
    result.shape = axes->reduce(*data.shape, reduction.keepdims);
  } else if (reduction.keepdims) {
    Shape shape = *data.shape;
    for (Dim& dim : shape) dim = dim.is(1) ? dim : Dim();
    result.shape = shape;
  } else if (listed && listed->size() == 1 && rank > 0) {
    // A longer list might name an axis twice.
    result.shape = Shape(rank - 1);
  }
  if (const auto terms = terms_of(data); terms && reduction.op == Op::prod) {
    if (rank == 1 && axes_at(site, rank) == AxisSet::from(0, 1)) {
      result.terms = {site.symbols.product(*terms)};
    }
  }
}

AxisSet axes_at(const Call& call) {
  return axes_at(call.site, call.in(0).rank()).value_or(AxisSet());
}

void run_reduce(Call& call) {
  const Reduction& reduction = call.node.reduction;
  const Tensor result = call.allocate();
  (call.engine.reference ? &reference::reduce : &reduce)(
      reduction.op, call.in(0).view(), axes_at(call).list(), result.view_to_fill(),
      {.last = reduction.last, .executor = call.engine.executor, .wrap = true});
  call.outputs = {result};
}

void run_lp_pool(Call& call) {
  const Compute compute(call.engine);
  const AxisSet axes = axes_at(call);
  const double p = call.node.real("p", 2);
  if (!(p > 0)) fail(ErrorCode::invalid_argument, "its p is {}, but must be positive", p);
  const Tensor magnitudes = compute("Abs", compute.cast(call.in(0), DType::float64));
  // Dividing by the largest keeps the powers in range; clipping it leaves 0 and infinity to them.
  const Tensor scale = compute("Clip", compute.reduce(Op::max, magnitudes, axes),
                               Tensor::scalar(std::numeric_limits<double>::min()),
                               Tensor::scalar(std::numeric_limits<double>::max()));
  const Tensor powers = compute("Pow", compute("Div", magnitudes, scale), Tensor::scalar(p));
  const Tensor root = compute("Pow", compute.reduce(Op::sum, powers, axes), Tensor::scalar(1 / p));
  call.outputs = {compute.cast(compute("Mul", root, scale), call.dtype())};
}

void top_k_rule(Site& site) {
  std::optional<Shape> shape = site.in(0).shape;
  const Shape k = as_extents(site.list(1, "counts").value_or(Shape(1)));
  if (k.size() != 1) fail(ErrorCode::shape_mismatch, "its k must be one number, not {}", k.size());
  if (shape) {
    Dim& extent = (*shape)[wrap_axis(site.node.integer("axis", -1), shape->size())];
    if (extent.known() && k[0].known() && k[0].number() > extent.number()) {
      fail(ErrorCode::invalid_argument, "its k is {}, but the axis has only {} elements",
           k[0].number(), extent.number());
    }
    extent = k[0];
  }
  site.out(0) = {{site.in(0).element, shape}};
  site.out(1) = {{DType::int64, shape}};
}

/// ONNX leaves the order open where it is not sorted, so the usual one serves. Its reference ranks
/// NaN above every number.
void run_top_k(Call& call) {
  const std::size_t axis = wrap_axis(call.node.integer("axis", -1), call.in(0).rank());
  call.outputs = {call.allocate(), Tensor::allocate(DType::int64, call.shape())};
  (call.engine.reference ? &reference::top_k : &top_k)(
      call.in(0).view(), call.shape()[axis], static_cast<std::int64_t>(axis),
      call.outputs[0].view_to_fill(), call.outputs[1].view_to_fill(),
      {.executor = call.engine.executor,
       .smallest = call.node.integer("largest", 1) == 0,
       .nan_is_greatest = true});
}

/// Nothing until the axis and the rank are known.
std::optional<std::size_t> cumsum_axis(const Site& site) {
  const auto axes = site.numbers(1, "axes");
  if (axes && axes->size() != 1)
    fail(ErrorCode::shape_mismatch, "its axis must be one number, not {}", axes->size());
  const std::optional<Shape>& shape = site.in(0).shape;
  return axes && shape ? std::optional(wrap_axis(axes->front(), shape->size())) : std::nullopt;
}

void cumsum_rule(Site& site) {
  cumsum_axis(site);
  site.out() = {{site.in(0).element, site.in(0).shape}};
}

void cumsum_kernel(Call& call) {
  call.outputs = {call.allocate()};
  run_cumsum(call.in(0), cumsum_axis(call.site).value_or(0), call.node.integer("reverse", 0) != 0,
             call.node.integer("exclusive", 0) != 0, call.outputs[0].view_to_fill(), call.engine);
}

}  // namespace

std::vector<Operator> reductions() {
  return {{"Reduce", 1, 2, &reduce_rule, &run_reduce},
          {"GlobalLpPool", 1, 1, &reduce_rule, &run_lp_pool},
          {"TopK", 2, 2, &top_k_rule, &run_top_k},
          {"CumSum", 2, 2, &cumsum_rule, &cumsum_kernel}};
}

}  // namespace ops

void run_cumsum(const Tensor& input, std::size_t axis, bool reverse, bool exclusive,
                const MutableView& output, const Engine& engine) {
  // An exclusive sum starts from the empty set, and never reaches the last element.
  const std::int64_t length = input.shape[axis];
  const Prefixes prefixes = {reverse, exclusive && length > 0};
  const Tensor read =
      prefixes.include_initial ? input.sliced(axis, reverse ? 1 : 0, length - 1) : input;
  (engine.reference ? &reference::cumsum : &cumsum)(
      read.view(), static_cast<std::int64_t>(axis), output,
      {.executor = engine.executor, .domain = prefixes, .wrap = true});
}

}  // namespace tenfold::graph
