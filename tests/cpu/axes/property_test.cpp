// Seeded random reductions against the reference, on every instruction set that the machine has.
// Each input and output touches a guard page, so a stray access ends the test.

#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "cpu/axes/program.hpp"
#include "cpu/instruction_sets.hpp"
#include "support/bounds.hpp"
#include "support/random_case.hpp"

namespace tenfold::test {
namespace {

/// Returns the kernels that the cases reached. --gtest_random_seed=N draws other cases.
std::set<plan::Kernel> check_cases(std::int64_t count, std::int64_t budget) {
  std::set<plan::Kernel> reached;
  const std::int64_t first = (testing::GTEST_FLAG(random_seed) * 1'000'000LL + budget) * 100'000;
  for (std::int64_t seed = first; seed < first + count; ++seed) {
    const RandomCase c(static_cast<std::uint64_t>(seed), budget);
    const Expected expected(c.op, c.input.view(), c.axes, c.result, c.options);
    for (const cpu::KernelTable* table : cpu::runnable_tables()) {
      const Tensor output = c.output();
      reduce_on(*table, c.op, c.input.view(), c.axes, output.mutable_view, c.options);
      EXPECT_TRUE(expected.met_by(output)) << " on " << table->name << ", " << c.describe();
      EXPECT_TRUE(output.gaps_are_untouched()) << c.describe();
      const Call call(c.op, c.input.view(), c.axes, output.mutable_view, c.options);
      if (!call.needs_fold(row_of(c.op)))
        reached.insert(cpu::Program(call, *table).schedule.kernel);
    }
    if (testing::Test::HasFailure()) break;
  }
  return reached;
}

constexpr std::size_t kKernelCount = static_cast<std::size_t>(plan::Kernel::gathered) + 1;

TEST(Property, TinyTensors) { EXPECT_FALSE(check_cases(10000, 60).empty()); }
TEST(Property, SmallTensors) { EXPECT_EQ(check_cases(8000, 2500).size(), kKernelCount); }
TEST(Property, TensorsOfSeveralTiles) { EXPECT_EQ(check_cases(1000, 40'000).size(), kKernelCount); }
TEST(Property, TensorsOfSeveralChunks) { EXPECT_GE(check_cases(150, 600'000).size(), 6U); }

/// Random shapes seldom have more than one box of small axes under a short reduced one.
TEST(Property, SmallStridedAxesInEveryRole) {
  Random random(6);
  for (const Dims& shape : {Dims{3, 1500, 5}, Dims{1500, 3, 5}, Dims{70, 300, 2}}) {
    const std::int64_t row = 12 * shape[2] + 4;
    const Tensor input(DType::float32, shape, {row * shape[1] + 4, row, 12});
    random.fill_tamely(input);
    for (const Axes& axes : {Axes{0}, Axes{1}, Axes{2}, Axes{0, 1}, Axes{0, 2}, Axes{1, 2}}) {
      for (const Op op : every_op()) ASSERT_TRUE(within_bounds(op, input.view(), axes));
    }
  }
}

TEST(Property, AMaskThatLiesAcrossTheInput) {
  Random random(8);
  for (const Dims& shape : {Dims{130, 1300}, Dims{1000, 70}}) {
    const Tensor input(DType::float32, shape);
    random.fill_tamely(input);
    const Tensor mask(DType::boolean, shape, {1, shape[0]});
    for (std::int64_t i = 0; i < mask.size(); ++i) mask.set(i, random.one_in(3) ? 0 : 1);
    for (const Op op : {Op::sum, Op::mean, Op::argmax}) {
      for (const std::int64_t axis : {0, 1})
        ASSERT_TRUE(within_bounds(op, input.view(), {axis}, {.mask = mask.view()}));
    }
  }
}

/// Only an input too large for the cache is prefetched, up to and past its end.
TEST(Property, TensorsThatArePrefetched) {
  const Tensor data(DType::float64, {2'200'000});
  Random(7).fill_tamely(data);
  for (const Dims& shape : {Dims{440'000, 5, 1}, Dims{11'000, 10, 20}}) {
    EXPECT_TRUE(within_bounds(Op::l2, {data.view().data, DType::float64, shape}, {1}));
  }
}

TEST(GuardPage, EveryShortLengthStaysInside) {
  Random random(1);
  for (const DType dtype : every_dtype()) {
    for (std::int64_t k = 1; k <= 70; ++k) {
      for (const Guard guard : {Guard::after, Guard::before}) {
        const Tensor input(dtype, {k % 2 == 0 ? 33 : 32, k}, {}, guard);
        random.fill(input);
        for (const Op op : {Op::sum, Op::max, Op::argmin, random.pick(every_op())}) {
          ASSERT_TRUE(within_bounds(op, input.view(), {0}, {.wrap = true}));
          ASSERT_TRUE(within_bounds(op, input.view(), {1}, {.wrap = true}));
        }
      }
    }
  }
}

TEST(Reference, TheCheckRefusesAWrongAnswer) {
  const Tensor input = Tensor::of(DType::float32, {3}, {1, 2, 3});
  const Expected expected(Op::sum, input.view(), {0}, DType::float32);
  EXPECT_TRUE(expected.met_by(Tensor::of(DType::float32, {}, {6})));
  EXPECT_FALSE(expected.met_by(Tensor::of(DType::float32, {}, {6 + 0x1p-20L})));
  EXPECT_FALSE(expected.met_by(Tensor::of(DType::float32, {}, {NAN})));
}

}  // namespace
}  // namespace tenfold::test
