#include <gtest/gtest.h>

#include <optional>

#include "cpu/instruction_sets.hpp"
#include "support/tensor.hpp"

namespace tenfold::test {
namespace {

constexpr DType kFloat = DType::float32;

std::optional<ErrorCode> refusal(Op op, const View& input, const Axes& axes,
                                 const MutableView& output, const Options& options = {}) {
  try {
    const Plan plan(op, input, axes, output, options);
    return std::nullopt;
  } catch (const Error& error) {
    return error.code();
  }
}

std::optional<ErrorCode> shape_refusal(const Dims& input, const Axes& axes, const Dims& output) {
  return refusal(Op::sum, {nullptr, kFloat, input}, axes, {nullptr, kFloat, output});
}

TEST(Reduce, ChecksAxesAndShapes) {
  EXPECT_EQ(shape_refusal({2}, {1}, {2}), ErrorCode::axis_out_of_range);
  EXPECT_EQ(shape_refusal({1}, {-2}, {}), ErrorCode::axis_out_of_range);
  EXPECT_EQ(shape_refusal({2}, {std::int64_t{1} << 32}, {}), ErrorCode::axis_out_of_range);
  EXPECT_EQ(shape_refusal({}, {0}, {}), ErrorCode::axis_out_of_range);
  EXPECT_EQ(shape_refusal({2, 3}, {1, -1}, {2}), ErrorCode::duplicate_axis);
  EXPECT_EQ(shape_refusal({2, 2, 2}, {2}, {2}), ErrorCode::shape_mismatch);
  EXPECT_EQ(shape_refusal({2, 3}, {0}, {3, 1}), ErrorCode::shape_mismatch);
  EXPECT_EQ(shape_refusal({2, -3}, {1}, {2}), ErrorCode::invalid_argument);
  EXPECT_EQ(shape_refusal({1LL << 40, 1LL << 40}, Axes::all(), {}), ErrorCode::limit_exceeded);
  EXPECT_EQ(shape_refusal({2, 3}, {0}, {1, 3}), std::nullopt);
  EXPECT_EQ(shape_refusal({2}, Axes::none(), {2}), std::nullopt);
  EXPECT_THROW(Dims(std::vector<int>(max_rank + 1, 1)), Error);
}

TEST(Reduce, ChecksViewsAndOptions) {
  const View input = {nullptr, kFloat, {2, 3}};
  const MutableView output = {nullptr, kFloat, {2}};
  EXPECT_EQ(refusal(Op::sum, input, {1}, {nullptr, DType::int32, {2}}),
            ErrorCode::unsupported_dtype);
  EXPECT_EQ(refusal(Op::max, input, {1}, {nullptr, DType::float64, {2}}),
            ErrorCode::unsupported_dtype);
  EXPECT_EQ(refusal(Op::sum, input, {1}, {nullptr, kFloat, {2}, {0}}), ErrorCode::invalid_argument);
  EXPECT_EQ(refusal(Op::sum, {nullptr, kFloat, {2, 3}, {4}}, {1}, output),
            ErrorCode::invalid_argument);
  EXPECT_EQ(refusal(Op::sum, {nullptr, kFloat, {2, 3}, {}, {DeviceType::cuda}}, {1}, output),
            ErrorCode::unsupported_device);
  EXPECT_EQ(refusal(Op::sum, input, Axes::none(), {nullptr, kFloat, {2, 3}, {8, 4}}),
            ErrorCode::invalid_argument);
  EXPECT_EQ(refusal(Op::sum, input, {1}, output, {.last = true}), ErrorCode::invalid_argument);
  EXPECT_EQ(refusal(Op::mean, input, {1}, output, {.initial = 1.0}), ErrorCode::invalid_argument);
  EXPECT_EQ(refusal(Op::max, {nullptr, DType::uint8, {2}}, {0}, {nullptr, DType::uint8},
                    {.initial = 256}),
            ErrorCode::invalid_argument);
  EXPECT_THROW(reduce(Op::sum, input, {1}, output), Error);
}

TEST(Reduce, TakesTheHighestRank) {
  Dims shape = std::vector<int>(max_rank, 1);
  shape[0] = shape[max_rank - 1] = 2;
  const Tensor input = Tensor::of(kFloat, shape, {1, 2, 3, 4});
  EXPECT_EQ(reduced(Op::sum, input.view(), {-1}).values(), (std::vector<Real>{3, 7}));
  EXPECT_EQ(reduced(Op::sum, input.view(), Axes::all()).get(0), 10);
}

TEST(Reduce, WithNoAxesStillMapsAndFinishes) {
  const Tensor input = Tensor::of(kFloat, {1}, {-3});
  EXPECT_EQ(reduced(Op::sum_square, input.view(), Axes::none()).get(0), 9);
  EXPECT_EQ(reduced(Op::l2, input.view(), Axes::none()).get(0), 3);
  EXPECT_EQ(reduced(Op::argmax, input.view(), Axes::none()).get(0), 0);
}

TEST(Reduce, IsRightWhenTheOutputOverlapsTheInput) {
  constexpr std::int64_t kSide = 700;
  const Tensor matrix = Tensor::of(kFloat, {kSide, kSide}, {1, 2, 3});
  const std::vector<Real> expected = reduced(Op::sum, matrix.view(), {1}).values();
  auto* last_row = static_cast<float*>(matrix.mutable_view.data) + (kSide - 1) * kSide;
  const Real neighbour = matrix.get(1);
  // Up the first column, so that each early result lands on a row that is yet to be read.
  reduce(Op::sum, matrix.view(), {1}, {last_row, kFloat, {kSide}, {-4 * kSide}});
  for (std::int64_t i = 0; i < kSide; ++i) {
    ASSERT_EQ(matrix.get((kSide - 1 - i) * kSide), expected[static_cast<std::size_t>(i)]);
  }
  EXPECT_EQ(matrix.get(1), neighbour);
}

TEST(Reduce, RunsOnTheCallersExecutor) {
  BackwardExecutor executor(4);
  const Tensor input = Tensor::of(kFloat, {1'000'000}, {1});
  EXPECT_EQ(reduced(Op::sum, input.view(), {0}, {.executor = &executor}).get(0), 1'000'000);
  EXPECT_GT(executor.tasks_run, 1U);
}

TEST(Reduce, FitsLinesAndCountsBins) {
  const std::vector<std::int32_t> x = {0, 1, 1, 3};
  const std::vector<double> y = {1, 3, 3, 7};
  double slope = 0;
  double intercept = 0;
  linear_fit(view(x), view(y), Axes::all(), {&slope, DType::float64}, {&intercept, DType::float64});
  EXPECT_DOUBLE_EQ(slope, 2);
  EXPECT_DOUBLE_EQ(intercept, 1);

  std::vector<std::int64_t> counts(2);
  histogram(view(y), {0.0, 3.0, 7.0}, Axes::all(), view(counts));
  EXPECT_EQ(counts, (std::vector<std::int64_t>{1, 3}));
  std::vector<double> sums(4);
  bincount(view(x), 4, Axes::all(), view(sums), {.weight = view(y)});
  EXPECT_EQ(sums, (std::vector<double>{1, 6, 0, 7}));
  EXPECT_THROW(bincount(view(x), 2, Axes::all(), view(counts)), Error);
}

TEST(Names, RoundTrip) {
  for (const Op op : every_op()) EXPECT_EQ(parse_op(name_of(op)), op);
  for (const DType dtype : every_dtype()) EXPECT_EQ(parse_dtype(name_of(dtype)), dtype);
  EXPECT_THROW(parse_op("mode"), Error);
  EXPECT_THROW(parse_dtype("complex64"), Error);
}

TEST(InstructionSets, ACapPicksThatSet) {
  ASSERT_FALSE(cpu::runnable_tables().empty());
  for (const auto* table : cpu::runnable_tables()) EXPECT_EQ(&cpu::best_table(table->name), table);
  EXPECT_EQ(&cpu::best_table(nullptr), cpu::runnable_tables().back());
  EXPECT_THROW(cpu::best_table("avx9000"), Error);
}

}  // namespace
}  // namespace tenfold::test
