// The order statistics through C++, C and plans.

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <functional>

#include "tenfold/tenfold.h"
#include "tenfold/tenfold.hpp"

namespace tenfold {
namespace {

using Floats = std::vector<float>;
using Indices = std::vector<std::int64_t>;

struct Order : testing::Test {
  Floats data = {4, 1, 3, 2, 9, NAN, 7, 8};
  View input = {data.data(), DType::float32, {2, 4}};
  Floats results = Floats(4);
  Indices indices = Indices(4);

  MutableView output(const Dims& shape) { return {results.data(), DType::float32, shape}; }
  MutableView places(const Dims& shape) { return {indices.data(), DType::int64, shape}; }
};

ErrorCode code_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.code();
  }
  return ErrorCode::internal;
}

TEST_F(Order, EachHasItsFunction) {
  median(input, {1}, output({2}));
  EXPECT_EQ(results[0], 2.5);
  EXPECT_TRUE(std::isnan(results[1]));
  nanmedian(input, {1}, output({2, 1}));
  EXPECT_EQ(results[1], 8);
  nanquantile(input, {0, 0.25}, {1}, output({2, 2}));
  EXPECT_EQ(results, (Floats{1, 7, 1.75, 7.5}));
  nanpercentile(input, {100, 50}, {1}, output({2, 2, 1}), {.method = QuantileMethod::lower});
  EXPECT_EQ(results, (Floats{4, 9, 2, 8}));
  quantile(input, 1, {0}, output({1, 4}));
  EXPECT_EQ(results[3], 8);
  percentile(input, 50, {0}, output({4}));
  EXPECT_EQ(results[3], 5);
  top_k(input, 2, -1, output({2, 2}), places({2, 2}));
  EXPECT_EQ(results, (Floats{4, 3, 9, 8}));
  EXPECT_EQ(indices, (Indices{0, 2, 0, 3}));
}

TEST_F(Order, APlanOwnsItsQuantilesAndMayOverwriteItsInput) {
  const Plan plan(Op::nanquantile, input, {1}, output({2, 2}), {.q = {0, 1}});
  EXPECT_EQ(plan.run({data.data()}, static_cast<void*>(data.data())).too_few, 0U);
  EXPECT_EQ(Floats(data.begin(), data.begin() + 5), (Floats{1, 7, 4, 9, 9}));
  data.assign(8, NAN);
  EXPECT_EQ(plan.run({data.data()}, static_cast<void*>(results.data())).too_few, 1U);
}

TEST_F(Order, BadArgumentsAreRefused) {
  using enum ErrorCode;
  EXPECT_EQ(code_of([&] { quantile(input, 1.5, {1}, output({2})); }), invalid_argument);
  EXPECT_EQ(code_of([&] { quantile(input, {0, 1}, {1}, output({2})); }), shape_mismatch);
  EXPECT_EQ(code_of([&] { median(input, {1}, places({2})); }), unsupported_dtype);
  EXPECT_EQ(code_of([&] { median(input, {1}, output({2}), {.q = {0.1}}); }), invalid_argument);
  EXPECT_EQ(code_of([&] { median(input, {1}, output({2}), {.weight = input}); }), invalid_argument);
  EXPECT_EQ(code_of([&] { reduce(Op::sum, input, {1}, output({2}), {.k = 1}); }), invalid_argument);
  EXPECT_EQ(code_of([&] { top_k(input, 5, 1, output({2, 5}), places({2, 5})); }), invalid_argument);
  EXPECT_EQ(code_of([&] { top_k(input, 2, 1, output({2, 1}), places({2, 1})); }), shape_mismatch);
  EXPECT_EQ(code_of([&] { const Accumulator whole(Op::median, Axes::all()); }), invalid_argument);
}

TEST_F(Order, CTakesThemAsOptions) {
  const auto c_view = [](const void* at, tenfold_dtype dtype, const Indices& shape) {
    tenfold_view view = TENFOLD_VIEW_INIT;
    view.data = at;
    view.dtype = dtype;
    view.rank = 2;
    view.shape = shape.data();
    return view;
  };
  const Indices shape = {2, 4};
  const Indices square = {2, 2};
  const tenfold_view from = c_view(data.data(), TENFOLD_DTYPE_FLOAT32, shape);
  const tenfold_view values = c_view(results.data(), TENFOLD_DTYPE_FLOAT32, square);
  const tenfold_view positions = c_view(indices.data(), TENFOLD_DTYPE_INT64, square);
  const std::int64_t axis = 1;
  const std::array q = {0.25, 1.0};
  tenfold_options options = TENFOLD_OPTIONS_INIT;
  options.q = q.data();
  options.q_count = q.size();
  options.method = TENFOLD_METHOD_MIDPOINT;
  ASSERT_EQ(tenfold_reduce(TENFOLD_OP_NANQUANTILE, &from, &axis, 1, &values, &options), TENFOLD_OK);
  EXPECT_EQ(results, (Floats{1.5, 7.5, 4, 9}));
  options.method = 13;
  EXPECT_EQ(tenfold_reduce(TENFOLD_OP_QUANTILE, &from, &axis, 1, &values, &options),
            TENFOLD_ERROR_INVALID_ARGUMENT);

  options = TENFOLD_OPTIONS_INIT;
  options.k = 2;
  options.smallest = options.unsorted = 1;
  ASSERT_EQ(
      tenfold_reduce_to_pair(TENFOLD_OP_TOP_K, &from, &axis, 1, &values, &positions, &options),
      TENFOLD_OK);
  EXPECT_EQ(results, (Floats{1, 2, 7, 8}));
  EXPECT_EQ(indices, (Indices{1, 3, 2, 3}));
}

TEST_F(Order, ASearchTakesChunksAndNoticesAChange) {
  const auto chunk = [&](std::size_t first) {
    return View{&data[first], DType::float32, {2, 2}, {16, 4}};
  };
  const auto read_once = [&](QuantileSearch& search) {
    std::vector<std::uint64_t> tally(search.tally_size());
    for (const std::size_t first : {2U, 0U}) search.count(chunk(first), tally);
    search.narrow(tally);
  };
  QuantileSearch search(Op::nanquantile, chunk(0), {1}, {.q = {0.5, 0}}, 256);
  EXPECT_EQ(code_of([&] { search.result(output({2, 2})); }), ErrorCode::invalid_argument);
  read_once(search);
  data[1] = 100;
  EXPECT_EQ(code_of([&] { read_once(search); }), ErrorCode::invalid_argument);
  data[1] = 1;
  for (int reading = 1; reading < search.readings(); ++reading) read_once(search);
  search.result(output({2, 2}));
  EXPECT_EQ(results, (Floats{2.5, 8, 1, 7}));
}

}  // namespace
}  // namespace tenfold
