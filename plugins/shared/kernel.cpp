#include "kernel.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/float_mode.hpp"
#include "core/op_table.hpp"
#include "graph/compute.hpp"
#include "graph/elements.hpp"
#include "tenfold/order.hpp"

namespace tenfold::plugin {
namespace {

using graph::AxisSet;
using graph::Tensor;

/// All that a plan follows from, since a step's op and its operands' dtypes are fixed.
std::vector<std::int64_t> key_of(ValueId step, DType result, AxisSet axes, bool wrap,
                                 std::initializer_list<const Tensor*> tensors) {
  std::vector<std::int64_t> key = {step, static_cast<std::int64_t>(result), axes.mask,
                                   wrap ? 1 : 0};
  for (const Tensor* tensor : tensors) {
    if (tensor == nullptr) continue;
    key.push_back(std::ssize(tensor->shape));
    key.insert(key.end(), tensor->shape.begin(), tensor->shape.end());
    key.insert(key.end(), tensor->strides.begin(), tensor->strides.end());
  }
  return key;
}

void check_rank(AxisSet axes, const Dims& shape) {
  if (axes.rank != shape.size()) {
    fail(ErrorCode::shape_mismatch, "its input has shape {}, but the model declares rank {}",
         to_string(shape), axes.rank);
  }
}

std::int64_t only_integer(const Tensor& tensor, std::string_view what) {
  if (tensor.count() != 1) fail(ErrorCode::shape_mismatch, "its {} must be one number", what);
  return graph::elements_of<std::int64_t>(tensor)[0];
}

AxisSet axes_of(const ReduceStep& work, const Tensor& input, const Tensor* list) {
  graph::Fact listed;
  if (list != nullptr)
    listed = {{list->dtype, graph::shape_of(list->shape)}, [list] { return *list; }};
  const auto axes =
      graph::reduced_axes(work.reduction, input.rank(), list != nullptr ? &listed : nullptr);
  if (!axes)
    fail(ErrorCode::invalid_argument, "its axes must be a list of at most {} integers",
         graph::kMaxListLength);
  return *axes;
}

Dims expanded(const Tensor& input, const Tensor& extents) {
  return broadcast_shape(input.shape, Dims(graph::elements_of<std::int64_t>(extents)));
}

Dims shape_of(const TopKStep& work, const Tensor& input, const Tensor& k) {
  Dims shape = input.shape;
  std::int64_t& extent = shape[graph::wrap_axis(work.axis, shape.size())];
  const std::int64_t count = only_integer(k, "k");
  if (count < 0 || count > extent)
    fail(ErrorCode::invalid_argument, "its k is {}, but the axis has {} elements", count, extent);
  extent = count;
  return shape;
}

/// What an error's message starts with, for `graph::with_context`.
auto context_of(const Recipe& recipe) {
  return [&recipe] { return "Tenfold: " + recipe.description; };
}

/// Follows the steps with shapes alone. Each call says whether the lists that it needs were there.
struct ShapeRun {
  const Tensor* find(ValueId id) const { return id == kOmitted ? nullptr : &values.at(id); }
  bool has_elements(ValueId id) const {
    return id == kOmitted || find(id)->data != nullptr || find(id)->count() == 0;
  }
  Dims common_shape(ValueId input, ValueId other) const {
    const Dims& shape = find(input)->shape;
    return other == kOmitted ? shape : broadcast_shape(shape, find(other)->shape);
  }
  bool give(ValueId id, const Dims& shape) {
    values[id] = {.shape = shape};
    return true;
  }

  bool operator()(const ReduceStep& work, ValueId result) {
    const Tensor& input = *find(work.input);
    return has_elements(work.axes) &&
           give(result, result_shape(input.shape, axes_of(work, input, find(work.axes)).list(),
                                     work.reduction.keepdims));
  }
  bool operator()(const FusedStep& work, ValueId result) {
    const Dims whole = common_shape(work.input, work.other);
    give(work.indices, result_shape(whole, work.axes.list(), work.indices_keepdims));
    return give(result, result_shape(whole, work.axes.list(), work.keepdims));
  }
  bool operator()(const ElementwiseStep& work, ValueId result) {
    return give(result, common_shape(work.input, work.other));
  }
  bool operator()(const ExpandStep& work, ValueId result) {
    return has_elements(work.extents) &&
           give(result, expanded(*find(work.input), *find(work.extents)));
  }
  bool operator()(const TopKStep& work, ValueId result) {
    return has_elements(work.k) && give(result, shape_of(work, *find(work.input), *find(work.k))) &&
           give(work.indices, find(result)->shape);
  }
  /// A normalisation or a scan.
  bool operator()(const auto& work, ValueId result) {
    return give(result, find(work.input)->shape);
  }

  std::map<ValueId, Tensor> values;
};

}  // namespace

class Kernel::Run {
 public:
  Run(Kernel& kernel, Host& host) : kernel_(kernel), host_(host), engine_{.executor = &host} {}

  void perform(const Step& step) {
    std::visit([&](const auto& work) { perform(work, step); }, step.work);
  }

  bool assumptions_hold() {
    return std::ranges::all_of(kernel_.recipe_.assumptions, [&](const auto& entry) {
      return entry.second.holds_for(*find(entry.first));
    });
  }

  /// Like the runtime, this holds float16 values as float32 between one node and the next.
  void perform_unfused(const graph::Node& node, DType dtype) {
    const graph::Compute compute(engine_);
    std::vector<const Tensor*> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId id : node.inputs) {
      const Tensor* input = find(id);
      if (input != nullptr && input->dtype == DType::float16)
        input = &(values_[id] = compute.cast(*input, DType::float32));
      inputs.push_back(input);
    }
    Tensor result = graph::run_node(node, inputs, engine_)[0];
    if (node.type == "Reduce")
      result = of_nothing(node.reduction.op, inputs[0]->shape, result.dtype, result.shape)
                   .value_or(result);
    const ValueId id = node.outputs[0];
    give(id, kernel_.outputs_.contains(id) ? compute.cast(result, dtype) : result);
  }

 private:
  const Tensor* find(ValueId id) {
    if (id == kOmitted) return nullptr;
    if (const auto found = values_.find(id); found != values_.end()) return &found->second;
    if (const auto found = kernel_.recipe_.constants.find(id);
        found != kernel_.recipe_.constants.end())
      return &found->second;
    return &(values_[id] = host_.input(kernel_.inputs_.at(id)));
  }

  /// The runtime's own memory if the value is an output.
  MutableView make(ValueId id, DType dtype, const Dims& shape) {
    const auto output = kernel_.outputs_.find(id);
    if (output == kernel_.outputs_.end())
      return (values_[id] = Tensor::allocate(dtype, shape)).view_to_fill();
    return {host_.output(output->second, shape), dtype, shape};
  }

  void give(ValueId id, const Tensor& tensor) {
    if (!kernel_.outputs_.contains(id)) {
      values_[id] = tensor;
      return;
    }
    graph::ElementReader(tensor).copy(
        0, tensor.count(), static_cast<std::byte*>(make(id, tensor.dtype, tensor.shape).data));
  }

  /// The runtime's own results, if the input has no elements and they differ from the engine's.
  [[nodiscard]] std::optional<Tensor> of_nothing(Op op, const Dims& input, DType dtype,
                                                 const Dims& shape) const {
    if (element_count(input) > 0) return std::nullopt;
    const std::optional<Tensor> value = host_.conventions().of_nothing(op, dtype);
    return value ? std::optional(value->broadcast_to(shape)) : std::nullopt;
  }

  /// `other` is null, a sum's mask, or the second operand; `indices` is null, or the second result.
  void reduce(ValueId step, Op op, const Tensor& input, const Tensor* other, AxisSet axes,
              bool last, bool wrap, const MutableView& output, void* indices = nullptr) {
    // The runtimes give an empty result even where the engine would refuse an empty set.
    if (element_count(output.shape) == 0) return;
    const std::size_t results = row_of(op).results;
    const bool is_masked = other != nullptr && op == Op::sum;
    const Plan plan =
        kernel_.plans_.get(key_of(step, output.dtype, axes, wrap, {&input, other}), [&] {
          std::vector<View> operands = {input.view()};
          Options options = {.last = last, .wrap = wrap};
          if (is_masked) options.mask = other->view();
          if (other != nullptr && !is_masked) operands.push_back(other->view());
          const std::array outputs = {output, MutableView{nullptr, DType::int64, output.shape}};
          return Plan(op, operands, axes.list(), std::span(outputs).first(results), options);
        });
    const std::array addresses = {output.data, indices};
    const void* beside = other != nullptr ? other->data : nullptr;
    plan.run({.first = input.data,
              .second = is_masked ? nullptr : beside,
              .mask = is_masked ? beside : nullptr},
             std::span(addresses).first(results), &host_);
  }

  void perform(const ReduceStep& work, const Step& step) {
    const Tensor& input = *find(work.input);
    const AxisSet axes = axes_of(work, input, find(work.axes));
    const Op op = work.reduction.op;
    const Dims shape = result_shape(input.shape, axes.list(), work.reduction.keepdims);
    if (const std::optional<Tensor> result = of_nothing(op, input.shape, step.dtype, shape)) {
      give(step.result, *result);
      return;
    }
    const auto reduce_into = [&](const MutableView& output, bool wrap) {
      reduce(step.result, op, input, nullptr, axes, work.reduction.last, wrap, output);
    };
    const MutableView output = make(step.result, step.dtype, shape);
    if (host_.conventions().saturates(op, step.dtype)) {
      saturate(op, output, reduce_into);
    } else {
      reduce_into(output, true);
    }
  }

  void perform(const FusedStep& work, const Step& step) {
    Tensor input = *find(work.input);
    const Tensor* other = find(work.other);
    const Dims whole = other != nullptr ? broadcast_shape(input.shape, other->shape) : input.shape;
    check_rank(work.axes, whole);
    const Axes axes = work.axes.list();
    const Dims shape = result_shape(whole, axes, work.keepdims);
    if (const std::optional<Tensor> result =
            of_nothing(work.averages ? Op::mean : work.op, whole, step.dtype, shape)) {
      give(step.result, *result);
      return;
    }
    if (other != nullptr && work.op == Op::sum) input = input.broadcast_to(whole);
    // What an Expand repeats along a kept axis is reduced once.
    for (std::size_t axis = 0; other == nullptr && axis < input.rank(); ++axis) {
      if (!work.axes.has(axis) && input.strides[axis] == 0 && input.shape[axis] > 1)
        input.shape[axis] = 1;
    }
    const bool direct = !work.averages && (other != nullptr || input.shape == whole);
    const Tensor aside =
        direct ? Tensor()
               : Tensor::allocate(
                     work.averages ? DType::float64 : step.dtype,
                     other != nullptr ? shape : result_shape(input.shape, axes, work.keepdims));
    const MutableView output = direct ? make(step.result, step.dtype, shape) : aside.view_to_fill();
    void* indices =
        work.indices == kOmitted
            ? nullptr
            : make(work.indices, DType::int64, result_shape(whole, axes, work.indices_keepdims))
                  .data;
    reduce(step.result, work.op, input, other, work.axes, work.last, true, output, indices);
    if (direct) return;
    const graph::Compute compute(engine_);
    double count = 1;
    for (const std::int64_t axis : work.axes.list())
      count *= static_cast<double>(whole[static_cast<std::size_t>(axis)]);
    give(step.result,
         (work.averages ? compute.cast(compute("Div", aside, Tensor::scalar(count)), step.dtype)
                        : aside)
             .broadcast_to(shape));
  }

  void perform(const NormalizeStep& work, const Step& step) {
    const Tensor& input = *find(work.input);
    const Tensor* scale = find(work.scale);
    const Tensor* bias = find(work.bias);
    check_rank(work.axes, input.shape);
    const MutableView output = make(step.result, step.dtype, input.shape);
    const Plan plan = kernel_.plans_.get(
        key_of(step.result, step.dtype, work.axes, false, {&input, scale, bias}), [&] {
          Options options;
          if (work.op != Op::softmax && work.op != Op::log_softmax) options.eps = work.epsilon;
          if (scale != nullptr) options.weight = scale->view();
          if (bias != nullptr) options.bias = bias->view();
          return Plan(work.op, input.view(), work.axes.list(), output, options);
        });
    plan.run({.first = input.data,
              .weight = scale != nullptr ? scale->data : nullptr,
              .bias = bias != nullptr ? bias->data : nullptr},
             output.data, &host_);
  }

  void perform(const ElementwiseStep& work, const Step& step) {
    const graph::Compute compute(engine_);
    const Tensor input = compute.cast(*find(work.input), step.dtype);
    give(step.result, work.other == kOmitted
                          ? input
                          : compute(work.type, input, compute.cast(*find(work.other), step.dtype)));
  }

  void perform(const ExpandStep& work, const Step& step) {
    const Tensor input = *find(work.input);
    give(step.result, input.broadcast_to(expanded(input, *find(work.extents))));
  }

  void perform(const TopKStep& work, const Step& step) {
    const Tensor& input = *find(work.input);
    const Dims shape = shape_of(work, input, *find(work.k));
    const MutableView values = make(step.result, step.dtype, shape);
    top_k(input.view(), only_integer(*find(work.k), "k"), work.axis, values,
          make(work.indices, DType::int64, shape),
          {.executor = &host_, .smallest = work.smallest, .nan_is_greatest = true});
  }

  void perform(const CumSumStep& work, const Step& step) {
    const Tensor& input = *find(work.input);
    graph::run_cumsum(input, graph::wrap_axis(only_integer(*find(work.axis), "axis"), input.rank()),
                      work.reverse, work.exclusive, make(step.result, step.dtype, input.shape),
                      engine_);
  }

  Kernel& kernel_;
  Host& host_;
  graph::Engine engine_;
  std::map<ValueId, Tensor> values_;
};

Kernel::Kernel(Recipe recipe, const std::vector<ValueId>& inputs,
               const std::vector<ValueId>& outputs)
    : recipe_(std::move(recipe)) {
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs_[inputs[i]] = i;
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs_[outputs[i]] = i;
}

void Kernel::compute(Host& host) {
  const DefaultFloatMode mode;
  graph::with_context(context_of(recipe_), [&] {
    Run run(*this, host);
    if (run.assumptions_hold()) {
      for (const Step& step : recipe_.steps) run.perform(step);
    } else {
      for (const auto& [node, dtype] : recipe_.unfused) run.perform_unfused(node, dtype);
    }
  });
}

std::optional<std::vector<Dims>> Kernel::shapes(const std::vector<Tensor>& inputs) const {
  ShapeRun run = {recipe_.constants};
  for (const auto& [id, index] : inputs_) run.values[id] = inputs[index];
  const bool are_known = graph::with_context(context_of(recipe_), [&] {
    return std::ranges::all_of(recipe_.steps, [&](const Step& step) {
      return std::visit([&](const auto& work) { return run(work, step.result); }, step.work);
    });
  });
  if (!are_known) return std::nullopt;
  std::vector<Dims> shapes(outputs_.size());
  for (const auto& [id, index] : outputs_) shapes[index] = run.values.at(id).shape;
  return shapes;
}

}  // namespace tenfold::plugin
