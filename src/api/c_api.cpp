#include <memory>

#include "api/c_arguments.hpp"
#include "api/calls.hpp"

using namespace tenfold;
using namespace tenfold::c;

struct tenfold_plan {
  tenfold_plan(Op op, const View& input, const Axes& axes, const MutableView& output,
               const tenfold_options* options)
      : plan(op, input, axes, output, to_options(options, input.dtype, executor)),
        text(plan.explain()) {}

  HostExecutor executor;
  Plan plan;
  std::string text;
};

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
    const MutableView other = to_view<void*>(second, "second");
    HostExecutor executor;
    api::reduce_one(static_cast<Op>(op), from, to_axes(axes, axis_count),
                    to_view<void*>(first, "first"), &other,
                    to_options(options, from.dtype, executor));
  });
}

tenfold_status tenfold_reduce_two(tenfold_op op, const tenfold_view* a, const tenfold_view* b,
                                  const int64_t* axes, int32_t axis_count,
                                  const tenfold_view* output, const tenfold_options* options) {
  return guarded([&] {
    const View from = to_view<const void*>(a, "a");
    HostExecutor executor;
    api::reduce_two(static_cast<Op>(op), from, to_view<const void*>(b, "b"),
                    to_axes(axes, axis_count), to_view<void*>(output, "output"),
                    to_options(options, from.dtype, executor));
  });
}

tenfold_status tenfold_normalize(tenfold_op op, const tenfold_view* input, const int64_t* axes,
                                 int32_t axis_count, const tenfold_view* output,
                                 const tenfold_options* options) {
  return guarded([&] {
    HostExecutor executor;
    api::normalize(static_cast<Op>(op), to_view<const void*>(input, "input"),
                   to_axes(axes, axis_count), to_view<void*>(output, "output"),
                   to_normalize_options(options, executor));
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
  return guarded([&] {
    required(plan, "plan") = nullptr;
    *plan = std::make_unique<tenfold_plan>(
                static_cast<Op>(op), to_view<const void*>(input, "input"),
                to_axes(axes, axis_count), to_view<void*>(output, "output"), options)
                .release();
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
