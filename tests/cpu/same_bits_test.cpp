#include <gtest/gtest.h>

#include <algorithm>

#include "cpu/instruction_sets.hpp"
#include "support/random_case.hpp"

namespace tenfold::test {
namespace {

/// Into float64 where the op allows it, so that rounding the result hides no difference.
std::vector<std::byte> bits(const cpu::KernelTable& table, Op op, const View& input,
                            const Axes& axes, Executor* executor = nullptr,
                            const std::optional<View>& mask = {}) {
  const bool real = lets_caller_choose_dtype(row_of(op));
  const Tensor output(real ? DType::float64 : result_dtype(op, input.dtype),
                      result_shape(input.shape, axes));
  reduce_on(table, op, input, axes, output.mutable_view, {.executor = executor, .mask = mask});
  return output.bytes();
}

void expect_same_bits_on_any_threads(Op op, const View& input, const Axes& axes,
                                     const std::optional<View>& mask = {}) {
  for (const cpu::KernelTable* table : cpu::runnable_tables()) {
    set_num_threads(1);
    const auto alone = bits(*table, op, input, axes, nullptr, mask);
    for (const int threads : {2, 3, 8}) {
      set_num_threads(threads);
      EXPECT_TRUE(bits(*table, op, input, axes, nullptr, mask) == alone)
          << threads << " threads, " << table->name;
    }
    BackwardExecutor backward(5);
    EXPECT_TRUE(bits(*table, op, input, axes, &backward, mask) == alone) << table->name;
  }
  set_num_threads(0);
}

TEST(SameBits, ForAnyThreadsOnRandomCases) {
  for (std::uint64_t seed = 0; seed < 100 && !HasFailure(); ++seed) {
    RandomCase c(seed, 1'200'000);
    SCOPED_TRACE(c.describe());
    expect_same_bits_on_any_threads(c.op, c.input.view(), c.axes, c.options.mask);
  }
}

TEST(SameBits, ForAnyThreadsWhenTheReducedAxesAreSplit) {
  for (const DType dtype : float_dtypes()) {
    const Tensor data(dtype, {2'400'000});
    Random(3).fill_tamely(data);
    for (const std::int64_t width : {1, 3, 100, 4000}) {
      const View view = {data.view().data, dtype, {2'399'999 / width, width}};
      for (const Op op :
           {Op::sum, Op::l2, Op::prod, Op::logsumexp, Op::argmax, Op::var, Op::nanmean}) {
        SCOPED_TRACE(testing::Message() << name_of(op) << " " << name_of(dtype) << " " << width);
        expect_same_bits_on_any_threads(op, view, {0});
      }
    }
  }
}

TEST(SameBits, ForAnyAlignmentAndByteOrder) {
  for (const DType dtype : float_dtypes()) {
    const Dims shape = {7, 300, 37};
    const auto made = [&](std::size_t misalignment) {
      Tensor tensor(dtype, shape, {}, Guard::before, misalignment);
      tensor.mutable_view.byte_swapped = misalignment == 16;
      Random(4).fill_tamely(tensor);
      return tensor;
    };
    const Tensor aligned = made(0);
    for (const std::size_t misalignment : {1U, 4U, 16U, 35U}) {
      const Tensor moved = made(misalignment);
      for (const Axes& axes : {Axes{0}, Axes{1}, Axes{2}, Axes{0, 2}, Axes::all()}) {
        for (const Op op : every_op()) {
          ASSERT_TRUE(bits(cpu::active_table(), op, moved.view(), axes) ==
                      bits(cpu::active_table(), op, aligned.view(), axes))
              << name_of(op) << " of " << name_of(dtype) << " at " << misalignment;
        }
      }
    }
  }
}

TEST(SameBits, ForARowAloneOrInAnyBatch) {
  std::vector<std::int64_t> lengths = {49, 64, 95, 130, 768, 4097, 16'384, 16'391, 65'539, 140'000};
  for (std::int64_t n = 1; n <= 40; ++n) lengths.push_back(n);
  for (const DType dtype :
       {DType::float16, DType::bfloat16, DType::float32, DType::float64, DType::int64}) {
    const Tensor data(dtype, {1'300'000});
    Random(5).fill_tamely(data);
    const auto size = static_cast<std::int64_t>(size_of(dtype));
    const auto* row = static_cast<const std::byte*>(data.view().data);
    for (const std::int64_t n : lengths) {
      const std::int64_t rows = n < 1000 ? 70 : 9;
      // Dense, overlapping, broadcast, and a slice of a slice. Each starts with the same row.
      const std::vector<View> batches = {
          {row, dtype, {rows, n}},
          {row, dtype, {rows, n}, {size, size}},
          {row, dtype, {rows, n}, {0, size}},
          {row, dtype, {3, 2, n}, {(3 * n + 1) * size, n * size, size}}};
      for (const cpu::KernelTable* table : cpu::runnable_tables()) {
        for (const Op op :
             {Op::sum, Op::sum_square, Op::prod, Op::logsumexp, Op::max, Op::var, Op::nanstd}) {
          const auto first = bits(*table, op, {row, dtype, {n}}, {0});
          for (const View& batch : batches) {
            ASSERT_TRUE(
                std::equal(first.begin(), first.end(), bits(*table, op, batch, {-1}).begin()))
                << name_of(op) << " of " << n << " " << name_of(dtype) << " on " << table->name;
          }
          const auto last = bits(*table, op, {row + (rows - 1) * n * size, dtype, {n}}, {0});
          ASSERT_TRUE(
              std::equal(last.rbegin(), last.rend(), bits(*table, op, batches[0], {1}).rbegin()));
        }
      }
    }
  }
}

}  // namespace
}  // namespace tenfold::test
