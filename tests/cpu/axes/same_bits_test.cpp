#include <gtest/gtest.h>

#include <algorithm>

#include "core/series.hpp"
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

/// A byte-swapped tensor goes through buffers, whose strides must not steer the arithmetic.
TEST(SameBits, ForEachOperandInEitherByteOrder) {
  for (const Dims& shape :
       {Dims{64, 750}, Dims{512, 512}, Dims{30, 20}, Dims{700, 5000}, Dims{9000, 3}}) {
    const auto made = [&](std::uint64_t seed, bool swapped) {
      Tensor tensor(DType::float64, shape);
      tensor.mutable_view.byte_swapped = swapped;
      Random(seed).fill_tamely(tensor);
      return tensor;
    };
    const std::array a = {made(1, false), made(1, true)};
    const std::array b = {made(2, false), made(2, true)};
    for (const Op op : {Op::sum, Op::var, Op::vecdot, Op::average, Op::softmax, Op::layer_norm}) {
      for (const std::int64_t axis : {0, 1}) {
        const OpRow& row = row_of(op);
        const auto results = [&](unsigned swapped) {
          Tensor output(DType::float64,
                        row.epilogue == Epilogue::none ? result_shape(shape, {axis}) : shape);
          output.mutable_view.byte_swapped = (swapped & 4U) != 0;
          const std::array operands = {a[swapped & 1U].view(), b[swapped >> 1U & 1U].view()};
          evaluate(op, std::span(operands).first(operands_of(row)), {axis}, output.mutable_view);
          std::vector<std::byte> bytes = output.bytes();
          for (std::byte* at = bytes.data(); swapped == 4 && at < bytes.data() + bytes.size();
               at += 8)
            std::reverse(at, at + 8);
          return bytes;
        };
        const std::vector<std::byte> native = results(0);
        for (const unsigned swapped : {1U, 2U, 4U})
          ASSERT_TRUE(results(swapped) == native)
              << row.name << " over " << axis << ", " << swapped;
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

TEST(SameBits, InEveryDomainOnRealThreads) {
  constexpr std::int64_t kElements = 280'000;
  const Tensor input(DType::float32, {kElements});
  Random(1).fill_tamely(input);
  std::vector<std::int64_t> labels(kElements);
  for (std::int64_t i = 0; std::int64_t& label : labels) label = i++ * 7919 % 5;
  for (const std::int64_t columns : {1, 8, 70}) {
    const Dims shape = {kElements / columns, columns};
    const std::vector<std::int64_t> offsets = {0, 9, 900, shape[0]};
    for (Options options : {Options{.domain = Groups{{labels.data(), DType::int64, {shape[0]}}, 5}},
                            Options{.domain = Segments{view(offsets)}},
                            Options{.domain = Windows{9}}, Options{.domain = Prefixes{}}}) {
      const Series series(shape, {0}, options);
      for (const Op op : {Op::var, series.kind == SetKind::prefixes ? Op::sum : Op::median}) {
        const auto bits_on = [&](Executor& executor) {
          const Tensor output(
              DType::float64,
              describe_results(op, View{nullptr, DType::float32, shape}, {0}, options).shape);
          options.executor = &executor;
          reduce(op, {input.view().data, DType::float32, shape}, {0}, output.mutable_view, options);
          return output.bytes();
        };
        EXPECT_TRUE(bits_on(default_executor()) == bits_on(serial_executor()))
            << name_of(op) << " over " << name_of(series.kind) << " of " << columns;
      }
    }
  }
}

}  // namespace
}  // namespace tenfold::test
