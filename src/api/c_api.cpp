#include <memory>
#include <vector>

#include "api/c_arguments.hpp"
#include "core/op_table.hpp"

using namespace tenfold;
using namespace tenfold::c;

namespace {

/// A `tenfold_call` as the arguments of `evaluate`.
struct Arguments {
  Arguments(const tenfold_call& call, HostExecutor& executor)
      : operands{to_view<const void*>(call.first, "input")},
        axes(to_axes(call.axes, static_cast<std::int32_t>(
                                    std::clamp<std::int64_t>(call.axis_count, -2, 1 << 16)))),
        options(to_options(call.options, operands[0].dtype, executor)) {
    if (std::max(call.op_count, call.output_count) > max_outputs)
      fail(ErrorCode::limit_exceeded, "a call may have at most {} results", max_outputs);
    if (call.second != nullptr) operands.push_back(to_view<const void*>(call.second, "second"));
    for (std::size_t i = 0; i < call.op_count; ++i)
      ops.push_back(static_cast<Op>((&required(call.ops, "ops"))[i]));
    for (std::size_t i = 0; i < call.output_count; ++i)
      outputs.push_back(to_view<void*>((&required(call.outputs, "outputs"))[i], "output"));
  }

  std::vector<Op> ops;
  std::vector<View> operands;
  Axes axes;
  std::vector<MutableView> outputs;
  Options options;
};

void report(Outcome outcome, std::uint32_t* too_few) {
  if (too_few != nullptr) *too_few = outcome.too_few;
}

}  // namespace

struct tenfold_plan {
  explicit tenfold_plan(const tenfold_call& call)
      : outputs(call.output_count),
        plan([&] {
          const Arguments given(call, executor);
          return Plan(given.ops, given.operands, given.axes, given.outputs, given.options);
        }()),
        text(plan.explain()) {}

  HostExecutor executor;
  std::size_t outputs;
  Plan plan;
  std::string text;
};

tenfold_status tenfold_evaluate(const tenfold_call* call, uint32_t* too_few) {
  return guarded([&] {
    HostExecutor executor;
    const Arguments given(sized(call, "call"), executor);
    report(evaluate(given.ops, given.operands, given.axes, given.outputs, given.options), too_few);
  });
}

tenfold_status tenfold_describe_results(const tenfold_call* call, int32_t keepdims,
                                        tenfold_results* results) {
  return guarded([&] {
    sized(results, "results");
    tenfold_call without_outputs = sized(call, "call");
    without_outputs.output_count = 0;
    HostExecutor executor;
    const Arguments given(without_outputs, executor);
    const ResultInfo info = describe_results(given.ops, given.operands, given.axes, given.options,
                                             {.keepdims = keepdims != 0});
    results->count = info.dtypes.size();
    std::ranges::transform(info.dtypes, results->dtypes,
                           [](DType dtype) { return static_cast<tenfold_dtype>(dtype); });
    results->rank = std::ssize(info.shape);
    std::ranges::copy(info.shape, results->shape);
  });
}

tenfold_status tenfold_summarize(const tenfold_op* ops, size_t op_count, const tenfold_view* input,
                                 const int64_t* axes, int32_t axis_count,
                                 const tenfold_view* const* outputs, size_t output_count,
                                 const tenfold_options* options) {
  const tenfold_call call = {sizeof call, ops,        op_count, input,        nullptr,
                             axes,        axis_count, outputs,  output_count, options};
  return tenfold_evaluate(&call, nullptr);
}

tenfold_status tenfold_reduce(tenfold_op op, const tenfold_view* input, const int64_t* axes,
                              int32_t axis_count, const tenfold_view* output,
                              const tenfold_options* options) {
  return guarded([&] {
    const View from = to_view<const void*>(input, "input");
    HostExecutor executor;
    reduce(static_cast<Op>(op), from, to_axes(axes, axis_count), to_view<void*>(output, "output"),
           to_options(options, from.dtype, executor));
  });
}

tenfold_status tenfold_reduce_to_pair(tenfold_op op, const tenfold_view* input, const int64_t* axes,
                                      int32_t axis_count, const tenfold_view* first,
                                      const tenfold_view* second, const tenfold_options* options) {
  return guarded([&] {
    const View from = to_view<const void*>(input, "input");
    HostExecutor executor;
    evaluate(static_cast<Op>(op), from, to_axes(axes, axis_count),
             {to_view<void*>(first, "first"), to_view<void*>(second, "second")},
             to_options(options, from.dtype, executor));
  });
}

tenfold_status tenfold_reduce_two(tenfold_op op, const tenfold_view* a, const tenfold_view* b,
                                  const int64_t* axes, int32_t axis_count,
                                  const tenfold_view* output, const tenfold_options* options) {
  return guarded([&] {
    const View from = to_view<const void*>(a, "a");
    HostExecutor executor;
    evaluate(static_cast<Op>(op), {from, to_view<const void*>(b, "b")}, to_axes(axes, axis_count),
             to_view<void*>(output, "output"), to_options(options, from.dtype, executor));
  });
}

tenfold_status tenfold_normalize(tenfold_op op, const tenfold_view* input, const int64_t* axes,
                                 int32_t axis_count, const tenfold_view* output,
                                 const tenfold_options* options) {
  return guarded([&] {
    if (const OpRow& row = row_of(static_cast<Op>(op)); row.epilogue == Epilogue::none)
      fail(ErrorCode::invalid_argument, "{} is no normalisation", row.name);
    const View from = to_view<const void*>(input, "input");
    HostExecutor executor;
    evaluate(static_cast<Op>(op), from, to_axes(axes, axis_count), to_view<void*>(output, "output"),
             to_options(options, from.dtype, executor));
  });
}

tenfold_status tenfold_result_dtype(tenfold_op op, tenfold_dtype input, tenfold_dtype* result) {
  return guarded([&] {
    required(result, "result") =
        static_cast<tenfold_dtype>(result_dtype(static_cast<Op>(op), static_cast<DType>(input)));
  });
}

tenfold_status tenfold_result_dtype_two(tenfold_op op, tenfold_dtype a, tenfold_dtype b,
                                        tenfold_dtype* result) {
  return guarded([&] {
    required(result, "result") = static_cast<tenfold_dtype>(
        result_dtype(static_cast<Op>(op), static_cast<DType>(a), static_cast<DType>(b)));
  });
}

tenfold_status tenfold_result_shape(const tenfold_view* input, const int64_t* axes,
                                    int32_t axis_count, int32_t keepdims, int64_t* shape,
                                    int32_t* rank) {
  return guarded([&] {
    const Dims result = result_shape(to_view<const void*>(input, "input").shape,
                                     to_axes(axes, axis_count), keepdims != 0);
    write_dims(result, shape, rank);
  });
}

tenfold_status tenfold_plan_create(tenfold_op op, const tenfold_view* input, const int64_t* axes,
                                   int32_t axis_count, const tenfold_view* output,
                                   const tenfold_options* options, tenfold_plan** plan) {
  const tenfold_call call = {sizeof call, &op,        1,       input, nullptr,
                             axes,        axis_count, &output, 1,     options};
  return tenfold_plan_create_call(&call, plan);
}

tenfold_status tenfold_plan_create_call(const tenfold_call* call, tenfold_plan** plan) {
  return guarded([&] {
    required(plan, "plan") = nullptr;
    *plan = std::make_unique<tenfold_plan>(sized(call, "call")).release();
  });
}

tenfold_status tenfold_plan_run(const tenfold_plan* plan, const tenfold_inputs* inputs,
                                void* const* outputs, uint32_t* too_few) {
  return guarded([&] {
    const tenfold_inputs& at = sized(inputs, "inputs");
    const std::span addresses(&required(outputs, "outputs"), required(plan, "plan").outputs);
    report(plan->plan.run(
               {at.first, at.second, at.mask, at.weight, at.bias, at.labels, nullptr, at.keys},
               addresses),
           too_few);
  });
}

tenfold_status tenfold_plan_execute(const tenfold_plan* plan, const void* input, void* output) {
  return guarded([&] { required(plan, "plan").plan.execute(input, output); });
}

tenfold_status tenfold_plan_execute_masked(const tenfold_plan* plan, const void* input,
                                           const void* mask, void* output) {
  return guarded([&] { required(plan, "plan").plan.execute(input, output, mask); });
}

const char* tenfold_plan_explain(const tenfold_plan* plan) {
  return plan != nullptr ? plan->text.c_str() : "";
}

void tenfold_plan_destroy(tenfold_plan* plan) { delete plan; }

tenfold_status tenfold_set_num_threads(int32_t count) {
  return guarded([&] { set_num_threads(count); });
}

tenfold_status tenfold_get_num_threads(int32_t* count) {
  return guarded([&] { required(count, "count") = get_num_threads(); });
}

tenfold_status tenfold_dtype_size(tenfold_dtype dtype, size_t* size) {
  return guarded([&] { required(size, "size") = size_of(static_cast<DType>(dtype)); });
}

tenfold_status tenfold_instruction_set(const char** name) {
  return guarded([&] { required(name, "name") = instruction_set().data(); });
}

const char* tenfold_last_error(void) { return last_error.data(); }

const char* tenfold_version(void) { return version().data(); }
