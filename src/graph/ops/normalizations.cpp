// Ops that reduce and then apply the result. As a reference, they are composed from their parts in
// float64.

#include "core/dtype_traits.hpp"
#include "core/fail.hpp"
#include "graph/compute.hpp"
#include "graph/elements.hpp"
#include "graph/ops/families.hpp"
#include "tenfold/reduce.hpp"

namespace tenfold::graph {

AxisSet normalized_axes(const Node& node, std::size_t rank) {
  if (node.type == "InstanceNormalization") {
    wrap_axis(1, rank);
    return AxisSet::from(2, rank);
  }
  if (node.type == "MeanVarianceNormalization") {
    const auto axes =
        node.find<std::vector<std::int64_t>>("axes").value_or(std::vector<std::int64_t>{0, 2, 3});
    AxisSet set = {0, rank};
    for (const std::int64_t axis : axes) set.add(wrap_axis(axis, rank));
    return axes.empty() ? set.others() : set;
  }
  const std::size_t axis = wrap_axis(node.integer("axis", -1), rank);
  const bool trailing = node.type == "LayerNormalization" || node.type == "RMSNormalization" ||
                        node.integer("trailing", 0) != 0;
  return trailing ? AxisSet::from(axis, rank) : AxisSet{1U << axis, rank};
}

namespace ops {
namespace {

constexpr float kUsualEpsilon = 1e-5F;

void normalization_rule(Site& site) {
  like_first_input(site);
  const Fact& data = site.in(0);
  if (data.element.dtype && !is_float(*data.element.dtype)) {
    fail(ErrorCode::unsupported_dtype, "it takes floats, not {}", data.element.name);
  }
  if (data.shape) normalized_axes(site.node, data.shape->size());
}

/// The scale and the bias may not widen the data.
void scaled_rule(Site& site) {
  normalization_rule(site);
  const std::optional<Shape>& shape = site.in(0).shape;
  for (std::size_t i = 1; shape && i < site.inputs.size(); ++i) {
    if (!site.has(i)) continue;
    const Shape own = site.in(i).shape.value_or(Shape());
    bool fits = own.size() <= shape->size();
    for (std::size_t back = 1; fits && back <= own.size(); ++back) {
      const Dim dim = own[own.size() - back];
      fits = dim.is(1) || !differ(dim, (*shape)[shape->size() - back]);
    }
    if (!fits) {
      fail(ErrorCode::shape_mismatch, "its {} of shape {} does not broadcast to {}",
           i == 1 ? "scale" : "bias", site.symbols.text(own), site.symbols.text(*shape));
    }
  }
}

void layer_norm_rule(Site& site) {
  scaled_rule(site);
  Fact statistic = {{site.node.find<ElementType>("stash_type").value_or(DType::float32)}};
  if (const std::optional<Shape>& shape = site.in(0).shape) {
    statistic.shape = normalized_axes(site.node, shape->size()).reduce(*shape, true);
  }
  site.out(1) = site.out(2) = statistic;
}

void rms_norm_rule(Site& site) {
  scaled_rule(site);
  site.out().element = site.in(1).element;
}

void instance_norm_rule(Site& site) {
  normalization_rule(site);
  const std::optional<Shape>& shape = site.in(0).shape;
  for (const std::size_t i : {1, 2}) {
    const std::optional<std::int64_t> count = count_of(site.in(i));
    if (shape && count && differ(*count, (*shape)[1])) {
      fail(ErrorCode::shape_mismatch, "it has {} {} for {} channels", *count,
           i == 1 ? "scales" : "biases", (*shape)[1].number());
    }
  }
}

/// The arguments of one of Tenfold's normalisations.
struct Normalization {
  Op op;
  double epsilon = 0;
  std::optional<Tensor> scale = {};
  std::optional<Tensor> bias = {};
};

/// The parts that the composed forms share.
struct Parts : Compute {
  explicit Parts(const Call& call)
      : Compute(call.engine), x(wide(call.in(0))), axes(normalized_axes(call.node, x.rank())) {}

  [[nodiscard]] Tensor wide(const Tensor& tensor) const { return cast(tensor, DType::float64); }
  [[nodiscard]] Tensor over(Op op, const Tensor& tensor) const { return reduce(op, tensor, axes); }
  [[nodiscard]] Tensor centred() const { return (*this)("Sub", x, over(Op::mean, x)); }
  [[nodiscard]] Tensor root_mean_square(const Tensor& tensor, double epsilon) const {
    return (*this)("Sqrt", (*this)("Add", over(Op::mean, (*this)("Mul", tensor, tensor)),
                                   Tensor::scalar(epsilon)));
  }
  [[nodiscard]] Tensor over_norm(Op norm, double least) const {
    return (*this)("Div", x, (*this)("Max", over(norm, x), Tensor::scalar(least)));
  }

  Tensor x;
  AxisSet axes;
};

Tensor composed_softmax(const Parts& f, bool logarithm) {
  const Tensor shifted = f("Sub", f.x, f.over(Op::max, f.x));
  const Tensor weights = f("Exp", shifted);
  if (!logarithm) return f("Div", weights, f.over(Op::sum, weights));
  // The largest's weight of 1 is kept apart, so that a result near 0 keeps its digits.
  const Tensor ones = f("Floor", weights);
  const Tensor ties = f("Sub", f.over(Op::sum, ones), Tensor::scalar(1));
  return f("Sub", shifted, f("Log1p", f("Add", f.over(Op::sum, f("Sub", weights, ones)), ties)));
}

Tensor composed(const Call& call, const Normalization& form) {
  const Parts f(call);
  if (form.op == Op::softmax || form.op == Op::log_softmax)
    return composed_softmax(f, form.op == Op::log_softmax);
  if (form.op == Op::l2_normalize) return f.over_norm(Op::l2, form.epsilon);
  const Tensor x = form.op == Op::layer_norm ? f.centred() : f.x;
  Tensor result = f("Div", x, f.root_mean_square(x, form.epsilon));
  if (form.scale) result = f("Mul", result, f.wide(*form.scale));
  return form.bias ? f("Add", result, f.wide(*form.bias)) : result;
}

void give(Call& call, const Tensor& result) {
  call.outputs.push_back(Compute(call.engine).cast(result, call.dtype(call.outputs.size())));
}

void run(Call& call, const Normalization& form) {
  if (call.engine.reference) return give(call, composed(call, form));
  Options options = {.executor = call.engine.executor};
  if (form.scale) options.weight = form.scale->view();
  if (form.bias) options.bias = form.bias->view();
  if (form.op != Op::softmax && form.op != Op::log_softmax) options.eps = form.epsilon;
  const Tensor result = call.allocate();
  evaluate(form.op, call.in(0).view(), normalized_axes(call.node, result.rank()).list(),
           result.view_to_fill(), options);
  call.outputs = {result};
}

double epsilon_of(const Call& call) { return call.node.real("epsilon", kUsualEpsilon); }

void run_softmax(Call& call) {
  run(call, {call.node.type == "Softmax" ? Op::softmax : Op::log_softmax});
}

void run_layer_norm(Call& call) {
  run(call, {Op::layer_norm, epsilon_of(call), call.in(1),
             call.site.has(2) ? std::optional(call.in(2)) : std::nullopt});
  if (call.node.outputs.size() == 1) return;
  const Parts f(call);
  give(call, f.over(Op::mean, f.x));
  give(call, f("Reciprocal",
               f("Sqrt", f("Add", f.over(Op::var, f.x), Tensor::scalar(epsilon_of(call))))));
}

void run_rms_norm(Call& call) { run(call, {Op::rms_norm, epsilon_of(call), call.in(1)}); }

void run_instance_norm(Call& call) {
  Dims per_channel = {call.in(0).shape[1]};
  while (per_channel.size() + 1 < call.in(0).rank()) per_channel.push_back(1);
  const auto channels = [&](std::size_t i) {
    return reshaped(call.in(i), per_channel, call.executor());
  };
  run(call, {Op::layer_norm, epsilon_of(call), channels(1), channels(2)});
}

/// Its epsilon lies outside the root, so it is no layer_norm.
void run_mean_variance_norm(Call& call) {
  const Parts f(call);
  give(call, f("Div", f.centred(),
               f("Add", f.over(Op::std, f.x), Tensor::scalar(call.node.real("epsilon", 1e-9F)))));
}

void run_lp_norm(Call& call) {
  const std::int64_t p = call.node.integer("p", 2);
  if (p != 1 && p != 2) fail(ErrorCode::invalid_argument, "its p is {}, but must be 1 or 2", p);
  // Only zeros have a norm of zero, and they stay zeros.
  constexpr double kLeast = std::numeric_limits<double>::denorm_min();
  if (p == 1) return give(call, Parts(call).over_norm(Op::l1, kLeast));
  run(call, {Op::l2_normalize,
             call.in(0).dtype == DType::float64 ? kLeast : std::numeric_limits<double>::min()});
}

}  // namespace

std::vector<Operator> normalizations() {
  return {{"Softmax", 1, 1, &normalization_rule, &run_softmax},
          {"LogSoftmax", 1, 1, &normalization_rule, &run_softmax},
          {"LayerNormalization", 2, 3, &layer_norm_rule, &run_layer_norm},
          {"RMSNormalization", 2, 2, &rms_norm_rule, &run_rms_norm},
          {"InstanceNormalization", 3, 3, &instance_norm_rule, &run_instance_norm},
          {"MeanVarianceNormalization", 1, 1, &normalization_rule, &run_mean_variance_norm},
          {"LpNormalization", 1, 1, &normalization_rule, &run_lp_norm}};
}

}  // namespace ops
}  // namespace tenfold::graph
