#include "kernel.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/float_mode.hpp"
#include "core/op_table.hpp"
#include "graph/compute.hpp"
#include "graph/elements.hpp"
#include "import.hpp"

namespace tenfold::ort {
namespace {

using graph::AxisSet;
using graph::Tensor;

class RuntimeThreads final : public Executor {
 public:
  explicit RuntimeThreads(const OrtKernelContext* context) : context_(context) {}

  /// The runtime does not say how many it has. This only guides how finely work is cut.
  [[nodiscard]] int concurrency() const override { return get_num_threads(); }
  void run(std::size_t count, Task task, void* context) override {
    check(runtime->KernelContext_ParallelFor(context_, task, count, 0, context));
  }

 private:
  const OrtKernelContext* context_;
};

/// All that a plan follows from, since a step's op and dtypes are fixed.
std::vector<std::int64_t> key_of(ValueId step, AxisSet axes,
                                 std::initializer_list<const Tensor*> tensors) {
  std::vector<std::int64_t> key = {step, axes.mask};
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

}  // namespace

class Kernel::Run {
 public:
  Run(Kernel& kernel, OrtKernelContext* context)
      : kernel_(kernel), context_(context), threads_(context), engine_{.executor = &threads_} {}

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
    const Tensor result = graph::run_node(node, inputs, engine_)[0];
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
    const OrtValue* value = nullptr;
    check(runtime->KernelContext_GetInput(context_, kernel_.inputs_.at(id), &value));
    return &(values_[id] = tensor_of(value));
  }

  /// The runtime's own memory if the value is an output.
  MutableView make(ValueId id, DType dtype, const Dims& shape) {
    const auto output = kernel_.outputs_.find(id);
    if (output == kernel_.outputs_.end())
      return (values_[id] = Tensor::allocate(dtype, shape)).view_to_fill();
    OrtValue* value = nullptr;
    check(runtime->KernelContext_GetOutput(context_, output->second, shape.data(), shape.size(),
                                           &value));
    return {ask(runtime->GetTensorMutableData, value), dtype, shape};
  }

  void give(ValueId id, const Tensor& tensor) {
    if (!kernel_.outputs_.contains(id)) {
      values_[id] = tensor;
      return;
    }
    graph::ElementReader(tensor).copy(
        0, tensor.count(), static_cast<std::byte*>(make(id, tensor.dtype, tensor.shape).data));
  }

  /// `other` is null, or the second operand; `indices` is null, or the second result.
  void reduce(ValueId step, Op op, const Tensor& input, const Tensor* other, AxisSet axes,
              bool last, const MutableView& output, void* indices = nullptr) {
    const std::size_t results = row_of(op).results;
    const Plan plan = kernel_.plans_.get(key_of(step, axes, {&input, other}), [&] {
      std::vector<View> operands = {input.view()};
      if (other != nullptr) operands.push_back(other->view());
      const std::array outputs = {output, MutableView{nullptr, DType::int64, output.shape}};
      return Plan(op, operands, axes.list(), std::span(outputs).first(results), {.last = last});
    });
    const std::array addresses = {output.data, indices};
    plan.run({input.data, other != nullptr ? other->data : nullptr},
             std::span(addresses).first(results), &threads_);
  }

  void perform(const ReduceStep& work, const Step& step) {
    const Tensor& input = *find(work.input);
    graph::Fact listed;
    if (const Tensor* tensor = find(work.axes))
      listed = {{tensor->dtype, graph::shape_of(tensor->shape)}, [tensor] { return *tensor; }};
    const auto axes =
        graph::reduced_axes(work.reduction, input.rank(), listed.data ? &listed : nullptr);
    if (!axes)
      fail(ErrorCode::invalid_argument, "its axes must be a list of at most {} integers",
           graph::kMaxListLength);
    const MutableView output = make(
        step.result, step.dtype, result_shape(input.shape, axes->list(), work.reduction.keepdims));
    reduce(step.result, work.reduction.op, input, nullptr, *axes, work.reduction.last, output);
  }

  void perform(const FusedStep& work, const Step& step) {
    Tensor input = *find(work.input);
    const Tensor* other = find(work.other);
    const Dims whole = other != nullptr ? broadcast_shape(input.shape, other->shape) : input.shape;
    check_rank(work.axes, whole);
    const Axes axes = work.axes.list();
    const Dims shape = result_shape(whole, axes, work.keepdims);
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
    reduce(step.result, work.op, input, other, work.axes, work.last, output, indices);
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
    const Plan plan =
        kernel_.plans_.get(key_of(step.result, work.axes, {&input, scale, bias}), [&] {
          Options options = {.eps = work.epsilon};
          if (scale != nullptr) options.weight = scale->view();
          if (bias != nullptr) options.bias = bias->view();
          return Plan(work.op, input.view(), work.axes.list(), output, options);
        });
    plan.run({.first = input.data,
              .weight = scale != nullptr ? scale->data : nullptr,
              .bias = bias != nullptr ? bias->data : nullptr},
             output.data, &threads_);
  }

  void perform(const InterpretedStep& work, const Step& step) {
    std::vector<const Tensor*> inputs;
    inputs.reserve(work.node.inputs.size());
    for (const ValueId id : work.node.inputs) inputs.push_back(find(id));
    give(step.result, graph::run_node(work.node, inputs, engine_)[0]);
  }

  Kernel& kernel_;
  OrtKernelContext* context_;
  RuntimeThreads threads_;
  graph::Engine engine_;
  std::map<ValueId, Tensor> values_;
};

Kernel::Kernel(Recipe recipe, const std::vector<std::string>& inputs,
               const std::vector<std::string>& outputs)
    : recipe_(std::move(recipe)) {
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs_[recipe_.names.at(inputs[i])] = i;
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs_[recipe_.names.at(outputs[i])] = i;
}

void Kernel::compute(OrtKernelContext* context) {
  const DefaultFloatMode mode;
  graph::with_context([&] { return "Tenfold: " + recipe_.description; },
                      [&] {
                        Run run(*this, context);
                        if (run.assumptions_hold()) {
                          for (const Step& step : recipe_.steps) run.perform(step);
                        } else {
                          for (const auto& [node, dtype] : recipe_.unfused)
                            run.perform_unfused(node, dtype);
                        }
                      });
}

}  // namespace tenfold::ort
