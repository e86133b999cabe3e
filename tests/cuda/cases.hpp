#pragma once

// The cases that both the walk on the host and a real device must pass.

#include <gtest/gtest.h>

#include <functional>

#include "core/op_table.hpp"
#include "support/bounds.hpp"
#include "support/random_case.hpp"

namespace tenfold::test {

/// Takes views of the host's memory, and reduces as a device would.
using OnDevice =
    std::function<void(Op, const View&, const Axes&, const MutableView&, const Options&)>;

template <class AnyView>
AnyView on_cuda(AnyView view) {
  view.device = {DeviceType::cuda, 0};
  return view;
}

inline std::vector<Op> device_ops() {
  std::vector<Op> ops;
  for (const OpRow& row : op_table()) {
    if (row.op <= Op::std) ops.push_back(row.op);
  }
  return ops;
}

inline void check_random_cases(const OnDevice& run, std::int64_t count, std::int64_t budget) {
  const std::int64_t first = (testing::GTEST_FLAG(random_seed) * 1'000'000LL + budget) * 100'000;
  for (std::int64_t seed = first; seed < first + count && !testing::Test::HasFailure(); ++seed) {
    RandomCase c(static_cast<std::uint64_t>(seed), budget, device_ops());
    c.options.mask.reset();
    if (!row_of(c.op).is_extreme) c.options.initial.reset();
    const Tensor output = c.output();
    run(c.op, c.input.view(), c.axes, output.mutable_view, c.options);
    EXPECT_TRUE(Expected(c.op, c.input.view(), c.axes, c.result, c.options).met_by(output))
        << c.describe();
    EXPECT_TRUE(output.gaps_are_untouched()) << c.describe();
  }
}

/// Random shapes are seldom tall, dense and narrow.
inline void check_narrow_columns(const OnDevice& run) {
  Random random(9);
  for (const DType dtype : every_dtype()) {
    for (const Op op : device_ops()) {
      const Tensor input(dtype,
                         {1 + random.below(2), 4096 + random.below(40), 2 + random.below(6)});
      random.fill(input);
      const Tensor output(result_dtype(op, dtype), result_shape(input.view().shape, {1}));
      run(op, input.view(), {1}, output.mutable_view, {.wrap = true});
      ASSERT_TRUE(Expected(op, input.view(), {1}, output.view().dtype).met_by(output))
          << name_of(op) << " of " << name_of(dtype);
    }
  }
}

inline void check_hard_values(const OnDevice& run) {
  struct Hard {
    Op op;
    DType dtype;
    std::int64_t length;
    std::vector<Real> values;
  };
  for (const Hard& hard : std::vector<Hard>{
           {Op::prod, DType::float32, 4096, {100, 0.01L}},
           {Op::prod, DType::float64, 6, {1e300L, 1e300L, 1e-310L, 1e-300L, 1e10L, 3}},
           {Op::mean, DType::float64, 5000, {1.7e308L, 1.6e308L}},
           {Op::l2, DType::float64, 3, {3e-320L, 4e-320L, 0}},
           {Op::log_sum, DType::float64, 9, {1e308L}},
           {Op::var, DType::float32, 3, {10000001, 10000002, 10000004}},
           {Op::var, DType::float64, 300'000, {1e9L + 0.1L, 1e9L - 0.7L, 1e9L + 1.3L}},
           {Op::std, DType::float64, 2, {1.7e308L, -1.7e308L}},
           {Op::var, DType::int64, 3, {0x1p62L + 1, 0x1p62L + 2, 0x1p62L + 4}},
           {Op::logsumexp, DType::float32, 2, {-HUGE_VALL}},
           {Op::logsumexp, DType::float64, 600, {INFINITY, 1, -1e308L}},
           {Op::argmax, DType::float16, 900, {1, NAN, 2}}}) {
    const Tensor input = Tensor::of(hard.dtype, {hard.length}, hard.values);
    const Tensor output(result_dtype(hard.op, hard.dtype), {});
    run(hard.op, input.view(), {0}, output.mutable_view, {});
    EXPECT_TRUE(Expected(hard.op, input.view(), {0}, output.view().dtype).met_by(output))
        << name_of(hard.op) << " of " << hard.length;
  }
}

}  // namespace tenfold::test
