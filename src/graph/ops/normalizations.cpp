// Ops that reduce and then apply the result, composed from their parts in float64.

#include "core/dtype_traits.hpp"
#include "core/fail.hpp"
#include "graph/compute.hpp"
#include "graph/elements.hpp"
#include "graph/ops/families.hpp"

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

/// The parts that the kernels share.
struct Parts : Compute {
  explicit Parts(Call& call)
      : Compute(call.engine), call(call), x(wide(0)), axes(normalized_axes(call.node, x.rank())) {}

  [[nodiscard]] Tensor wide(std::size_t input) const {
    return cast(call.in(input), DType::float64);
  }
  [[nodiscard]] Tensor over(Op op, const Tensor& tensor) const { return reduce(op, tensor, axes); }
  [[nodiscard]] Tensor epsilon(float otherwise) const {
    return Tensor::scalar(call.node.real("epsilon", otherwise));
  }
  [[nodiscard]] Tensor mean_square(const Tensor& tensor) const {
    return over(Op::mean, (*this)("Mul", tensor, tensor));
  }
  [[nodiscard]] Tensor root_mean_square(const Tensor& tensor) const {
    return (*this)("Sqrt", (*this)("Add", mean_square(tensor), epsilon(kUsualEpsilon)));
  }
  void give(const Tensor& result) const {
    call.outputs.push_back(cast(result, call.dtype(call.outputs.size())));
  }

  Call& call;
  Tensor x;
  AxisSet axes;
};

void run_softmax(Call& call) {
  const Parts f(call);
  const Tensor shifted = f("Sub", f.x, f.over(Op::max, f.x));
  const Tensor weights = f("Exp", shifted);
  if (call.node.type == "Softmax") return f.give(f("Div", weights, f.over(Op::sum, weights)));
  // The largest's weight of 1 is kept apart, so that a result near 0 keeps its digits.
  const Tensor ones = f("Floor", weights);
  const Tensor ties = f("Sub", f.over(Op::sum, ones), Tensor::scalar(1));
  const Tensor rest = f("Add", f.over(Op::sum, f("Sub", weights, ones)), ties);
  f.give(f("Sub", shifted, f("Log1p", rest)));
}

void run_layer_norm(Call& call) {
  const Parts f(call);
  const Tensor mean = f.over(Op::mean, f.x);
  const Tensor centred = f("Sub", f.x, mean);
  const Tensor deviation = f.root_mean_square(centred);
  const Tensor scaled = f("Mul", f("Div", centred, deviation), f.wide(1));
  f.give(call.site.has(2) ? f("Add", scaled, f.wide(2)) : scaled);
  f.give(mean);
  f.give(f("Reciprocal", deviation));
}

void run_rms_norm(Call& call) {
  const Parts f(call);
  f.give(f("Mul", f("Div", f.x, f.root_mean_square(f.x)), f.wide(1)));
}

void run_instance_norm(Call& call) {
  const Parts f(call);
  Dims per_channel = {f.x.shape[1]};
  while (per_channel.size() + 1 < f.x.rank()) per_channel.push_back(1);
  const auto channels = [&](std::size_t i) {
    return reshaped(f.wide(i), per_channel, call.executor());
  };
  const Tensor centred = f("Sub", f.x, f.over(Op::mean, f.x));
  f.give(
      f("Add", f("Mul", f("Div", centred, f.root_mean_square(centred)), channels(1)), channels(2)));
}

void run_mean_variance_norm(Call& call) {
  const Parts f(call);
  const Tensor centred = f("Sub", f.x, f.over(Op::mean, f.x));
  f.give(f("Div", centred, f("Add", f("Sqrt", f.mean_square(centred)), f.epsilon(1e-9F))));
}

void run_lp_norm(Call& call) {
  const Parts f(call);
  const std::int64_t p = call.node.integer("p", 2);
  if (p != 1 && p != 2) fail(ErrorCode::invalid_argument, "its p is {}, but must be 1 or 2", p);
  const Tensor norm = f.over(p == 1 ? Op::l1 : Op::l2, f.x);
  // Only zeros have a norm of zero, and they stay zeros.
  f.give(f("Div", f.x, f("Max", norm, Tensor::scalar(std::numeric_limits<double>::denorm_min()))));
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
