// Whatever the chunks and the order of merges, the bounds of the whole array hold.

#include <gtest/gtest.h>

#include "core/call.hpp"
#include "support/bounds.hpp"
#include "support/random_case.hpp"

namespace tenfold::test {
namespace {

struct Chunk {
  Dims offset;
  Dims shape;
};

/// Cuts anywhere, or if `only` is an axis, along that in order.
void cut(Random& random, const Chunk& chunk, std::optional<std::size_t> only, int depth,
         std::vector<Chunk>& chunks) {
  if (depth == 0 || chunk.shape.empty() || random.one_in(6)) return chunks.push_back(chunk);
  const std::size_t axis =
      only.value_or(static_cast<std::size_t>(random.below(std::ssize(chunk.shape))));
  Chunk first = chunk;
  Chunk second = chunk;
  first.shape[axis] = random.one_in(4) ? std::min<std::int64_t>(1, chunk.shape[axis])
                                       : random.below(chunk.shape[axis] + 1);
  second.shape[axis] -= first.shape[axis];
  second.offset[axis] += first.shape[axis];
  cut(random, first, only, depth - 1, chunks);
  cut(random, second, only, depth - 1, chunks);
}

View part_of(View view, const Dims& whole, const Chunk& chunk) {
  view.strides = broadcast_strides(view, whole, "view");
  view.shape = chunk.shape;
  for (std::size_t axis = 0; axis < whole.size() && element_count(chunk.shape) > 0; ++axis) {
    view.data = static_cast<const std::byte*>(view.data) + chunk.offset[axis] * view.strides[axis];
  }
  return view;
}

Accumulator accumulated(RandomCase& c, DType result) {
  const Dims whole = c.input.view().shape;
  const std::uint32_t mask = c.axes.mask(whole.size());
  const bool placed = mask == 0 || c.random.one_in(2);
  Dims origin = whole;
  std::ranges::fill(origin, 0);
  std::vector<Chunk> chunks;
  cut(c.random, {origin, whole},
      placed ? std::nullopt : std::optional<std::size_t>(std::countr_zero(mask)), 5, chunks);

  const Accumulator empty(
      c.op, c.axes,
      {placed ? std::optional(whole) : std::nullopt, result, c.options.last, c.options.initial,
       c.options.correction, c.options.wrap, c.options.unbiased, c.options.pearson});
  std::vector<Accumulator> parts;
  for (const Chunk& chunk : chunks) {
    if (parts.empty() || c.random.one_in(2)) parts.push_back(empty);
    ChunkOptions options;
    if (placed) options.offset = chunk.offset;
    if (c.options.mask) options.mask = part_of(*c.options.mask, whole, chunk);
    parts.back().update(part_of(c.input.view(), whole, chunk), options);
  }
  while (parts.size() > 1) {
    auto from = parts.begin() + 1 + c.random.below(std::ssize(parts) - 1);
    auto into = placed ? parts.begin() + c.random.below(from - parts.begin()) : from - 1;
    if (placed && c.random.one_in(2)) std::swap(from, into);
    into->merge(c.random.one_in(2) ? Accumulator::from_bytes(from->to_bytes()) : *from);
    parts.erase(from);
  }
  return parts[0];
}

TEST(Accumulator, MeetsTheBoundsOfTheWhole) {
  for (std::uint64_t seed = 0; seed < 6000 && !HasFailure(); ++seed) {
    RandomCase c(seed,
                 seed % 200 == 0  ? 60'000
                 : seed % 20 == 0 ? 10'000
                                  : 200,
                 every_op_of_one_operand());
    const View input = c.input.view();
    const OpRow& row = row_of(c.op);
    const DType result =
        row.result == ResultRule::real && !is_float(c.result) ? DType::float64 : c.result;
    const Accumulator accumulator = accumulated(c, result);
    const Tensor first = Random(seed).laid_out(accumulator.result_dtype(),
                                               accumulator.result_shape(seed % 2 == 0), true);
    if (row.results == 2) {
      const Tensor second(second_dtype(row, result), accumulator.result_shape());
      accumulator.result(first.mutable_view, second.mutable_view);
      EXPECT_TRUE(pair_is_right(c.op, input, c.axes, c.options, first, second)) << c.describe();
    } else {
      accumulator.result(first.mutable_view);
      EXPECT_TRUE(Expected(c.op, input, c.axes, result, c.options).met_by(first)) << c.describe();
    }
  }
}

/// Such chunks are merged in slabs, and these leave a ragged one in each row of the whole.
TEST(Accumulator, TakesShallowChunksWithManySets) {
  const Tensor data(DType::float64, {5, 3, 5001});
  Random(9).fill_tamely(data);
  const Dims whole = data.view().shape;
  for (const Op op : {Op::mean, Op::argmin, Op::std, Op::max}) {
    Accumulator accumulator(op, {0}, {.shape = whole});
    for (const Chunk& chunk : {Chunk{{2, 0, 0}, {3, 3, 4500}}, Chunk{{0, 0, 0}, {2, 3, 5001}},
                               Chunk{{2, 0, 4500}, {3, 3, 501}}})
      accumulator.update(part_of(data.view(), whole, chunk), {.offset = chunk.offset});
    const Tensor output(accumulator.result_dtype(), accumulator.result_shape());
    accumulator.result(output.mutable_view);
    EXPECT_TRUE(Expected(op, data.view(), {0}, output.view().dtype).met_by(output)) << name_of(op);
  }
}

TEST(Accumulator, KeepsOnlyThePlanesThatItsOpNeeds) {
  const auto bytes_for_each_set = [](Op op, DType dtype) {
    Accumulator accumulator(op, {0});
    accumulator.update(Tensor::of(dtype, {1, 10'000}, {1}).view());
    return accumulator.state_bytes() / 10'000;
  };
  EXPECT_EQ(bytes_for_each_set(Op::sum, DType::int32), 16U);
  EXPECT_EQ(bytes_for_each_set(Op::sum, DType::float32), 16U);
  EXPECT_EQ(bytes_for_each_set(Op::mean, DType::float64), 24U);
  EXPECT_EQ(bytes_for_each_set(Op::var, DType::float32), 40U);
}

TEST(Accumulator, AnInterruptedUpdateChangesNothing) {
  const Tensor row = Tensor::of(DType::float32, {1, 1000}, {1});
  Accumulator accumulator(Op::sum, {0});
  accumulator.update(row.view());
  const std::string before = accumulator.to_bytes();
  const InterruptScope scope([](void* /*context*/) { return true; }, nullptr);
  try {
    // Reading all of these would take days.
    accumulator.update({row.view().data, DType::float32, {std::int64_t{1} << 42, 1000}, {0, 4}});
    ADD_FAILURE() << "it was not interrupted";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::interrupted);
  }
  EXPECT_EQ(accumulator.to_bytes(), before);
}

TEST(Accumulator, ManyChunksCostNoAccuracy) {
  const Tensor data(DType::float64, {60'000});
  for (const Op op : {Op::sum, Op::var, Op::l2, Op::logsumexp, Op::prod}) {
    for (std::int64_t i = 0; i < data.size(); ++i)
      data.set(i, (op == Op::var ? 1e9L : 1) + static_cast<Real>(i) * 1e-8L);
    Accumulator accumulator(op, {0});
    for (std::int64_t i = 0; i < data.size(); ++i)
      accumulator.update(part_of(data.view(), {data.size()}, {{i}, {1}}));
    const Tensor output(DType::float64, {});
    accumulator.result(output.mutable_view);
    EXPECT_TRUE(Expected(op, data.view(), {0}, DType::float64).met_by(output)) << name_of(op);
  }
}

}  // namespace
}  // namespace tenfold::test
