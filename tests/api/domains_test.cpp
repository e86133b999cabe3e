// The domains through the public interfaces of C++ and C.

#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <numeric>
#include <thread>

#include "support/tensor.hpp"
#include "tenfold/tenfold.h"

namespace tenfold::test {
namespace {

using Doubles = std::vector<double>;
using Integers = std::vector<std::int64_t>;

TEST(DomainFunctions, GiveWhatTheirNamesSay) {
  const Doubles x = {1, 2, std::nan(""), 4};
  const Integers labels = {1, 0, -1, 1};
  const Integers offsets = {0, 2, 4};
  Doubles two(2);
  grouped(Op::sum, view(x), {view(labels), 2}, {0}, view(two));
  EXPECT_EQ(two, (Doubles{2, 5}));
  segmented(Op::nanmax, view(x), view(offsets), 0, view(two));
  EXPECT_EQ(two, (Doubles{2, 4}));
  Doubles four(4);
  moving(Op::nanmean, view(x), {.size = 2}, 0, view(four), {.fill_value = -1.0});
  EXPECT_EQ(four, (Doubles{-1, 1.5, -1, -1}));
  cumulative(Op::nanmin, view(x), {.reverse = true}, 0, view(four));
  EXPECT_EQ(four, (Doubles{1, 2, 4, 4}));
  nancumsum(view(x), 0, view(four));
  EXPECT_EQ(four, (Doubles{1, 3, 3, 7}));
  nancumprod(view(x), 0, view(four));
  EXPECT_EQ(four, (Doubles{1, 2, 2, 8}));
  cumsum(view(four), 0, view(four));
  EXPECT_EQ(four, (Doubles{1, 3, 5, 13}));
  cumprod(view(four), 0, view(four));
  EXPECT_EQ(four, (Doubles{1, 3, 15, 195}));
}

TEST(DomainFunctions, TakeKeysBoxesBlocksAndDecays) {
  const Doubles x = {1, 2, 4, 8};
  const Integers times = {0, 1, 5, 6};
  Doubles y(4);
  moving_by(Op::sum, view(x), {view(times), 2.0}, 0, view(y));
  EXPECT_EQ(y, (Doubles{1, 3, 4, 12}));
  ewm(Op::sum, view(x), {.alpha = 0.5}, 0, view(y));
  EXPECT_EQ(y, (Doubles{1, 2.5, 5.25, 10.625}));
  const View square = {x.data(), DType::float64, {2, 2}};
  boxes(Op::sum, square, {{2, 2}, 1}, {0, 1}, {y.data(), DType::float64, {2, 2}});
  EXPECT_EQ(y, (Doubles{1, 3, 5, 15}));
  Doubles two(2);
  blocks(Op::max, square, {{2}}, {0}, {two.data(), DType::float64, {1, 2}});
  EXPECT_EQ(two, (Doubles{4, 8}));
  const Integers labels = {1, 0, -1, 1};
  cumsum(view(x), 0, view(y), {.fill_value = -1.0, .within = Within{view(labels), 2}});
  EXPECT_EQ(y, (Doubles{1, 2, -1, 9}));
  Integers whole(4);
  EXPECT_THROW(cumsum(view(times), 0, view(whole), {.within = Within{view(labels), 2}}), Error);
  EXPECT_THROW(ewm(Op::sum, view(times), {.alpha = 0.5}, 0, view(whole), {.fill_value = 0.0}),
               Error);
  EXPECT_THROW(ewm(Op::sum, view(x), {.alpha = 1.5}, 0, view(y)), Error);
}

TEST(DomainPlans, TakeNewKeysAndGroupsOnEachRun) {
  const Doubles x = {1, 2, 4};
  Integers keys = {0, 1, 2};
  Integers labels = {0, 0, 0};
  Doubles y(3);
  const Plan plan(Op::sum, view(x), {0}, view(y),
                  {.domain = WindowsByKey{view(keys), 3.0}, .within = Within{view(labels), 2}});
  keys = {7, 0, 9};
  labels = {0, 1, 0};
  plan.run({.first = x.data(), .labels = labels.data(), .keys = keys.data()}, {y.data()});
  EXPECT_EQ(y, (Doubles{1, 2, 5}));
  EXPECT_THROW(plan.run({.first = x.data(), .labels = labels.data()}, {y.data()}), Error);
}

TEST(DomainPlans, TakeNewLabelsOnEachRun) {
  const Doubles x = {1, 2, 4};
  Integers labels = {0, 0, 1};
  Doubles low(2);
  Doubles high(2);
  const Plan plan(Op::min_max, view(x), {0}, {view(low), view(high)},
                  {.domain = Groups{view(labels), 2}});
  EXPECT_NE(plan.explain().find("2 groups"), std::string::npos);
  labels = {1, 0, 0};
  plan.run({.first = x.data(), .labels = labels.data()}, {low.data(), high.data()});
  EXPECT_EQ(low, (Doubles{2, 1}));
  EXPECT_EQ(high, (Doubles{4, 1}));
  EXPECT_THROW(plan.run({.first = x.data()}, {low.data(), high.data()}), Error);
}

TEST(DomainPlans, ACarryGoesOnFromTheLastChunk) {
  Carry carry;
  Doubles sums(2);
  Doubles chunk = {1e308, 1e308};
  cumsum(view(chunk), 0, view(sums), {.carry = &carry});
  chunk = {-1e308, -1e308};
  cumsum(view(chunk), 0, view(sums), {.carry = &carry});
  EXPECT_EQ(sums, (Doubles{1e308, 0}));
  EXPECT_THROW(cumulative(Op::max, view(sums), {}, 0, view(sums), {.carry = &carry}), Error);
}

TEST(DomainOptions, AreRefusedWhereTheyMeanNothing) {
  const Doubles x = {1, 2};
  Doubles y(2);
  EXPECT_THROW(evaluate(Op::sum, view(x), Axes::none(), view(y), {.fill_value = 0.0}), Error);
  EXPECT_THROW(cumulative(Op::softmax, view(x), {}, 0, view(y)), Error);
  EXPECT_THROW(cumulative(Op::median, view(x), {}, 0, view(y)), Error);
  EXPECT_THROW(QuantileSearch(Op::median, view(x), {0}, {.domain = Windows{1}}), Error);
}

TEST(DomainLabels, MayChangeDuringACall) {
  constexpr std::int64_t kLength = 4'000;
  Integers labels(kLength);
  std::atomic<bool> is_done = false;
  std::thread meddler([&] {
    for (std::int64_t i = 0; !is_done; ++i) {
      // Few labels change, and so each does very often.
      const std::array<std::int64_t, 4> cycle = {1, std::int64_t{1} << 40U, 2,
                                                 -(std::int64_t{1} << 40U)};
      std::atomic_ref(labels[static_cast<std::size_t>(i / 4 % 3)])
          .store(cycle[static_cast<std::size_t>(i % 4)], std::memory_order_relaxed);
    }
  });
  for (int round = 0; round < 3000; ++round) {
    const std::int64_t width = round % 2 == 0 ? 1 : 8;
    const Op op = std::array{Op::sum, Op::var, Op::median}[round % 3];
    const Tensor x = Tensor(DType::float32, {kLength, width}, {0, 4});
    for (std::int64_t i = 0; i < width; ++i) x.set(i, 0);
    const Tensor output(DType::float32, {3, width});
    try {
      grouped(op, x.view(), {view(labels), 3}, {0}, output.mutable_view, {.fill_value = 0.0});
      EXPECT_EQ(output.values(), std::vector<Real>(static_cast<std::size_t>(3 * width)));
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::invalid_argument);
    }
  }
  is_done = true;
  meddler.join();
}

tenfold_view view_in_c(const void* data, tenfold_dtype dtype, const std::int64_t* length) {
  tenfold_view made = TENFOLD_VIEW_INIT;
  made.data = data;
  made.dtype = dtype;
  made.rank = length != nullptr ? 1 : 0;
  made.shape = length;
  return made;
}

TEST(DomainsInC, AreOptionsOfAnyCall) {
  const Doubles x = {1, 2, 4};
  const Integers labels = {2, 0, 2};
  const std::int64_t three = 3;
  const std::int64_t one = 1;
  const std::int64_t axis = 0;
  Doubles y(3);
  const tenfold_view input = view_in_c(x.data(), TENFOLD_DTYPE_FLOAT64, &three);
  const tenfold_view output = view_in_c(y.data(), TENFOLD_DTYPE_FLOAT64, &three);
  const tenfold_view numbers = view_in_c(labels.data(), TENFOLD_DTYPE_INT64, &three);
  const tenfold_view fill = view_in_c(&three, TENFOLD_DTYPE_INT64, nullptr);
  tenfold_domain domain = TENFOLD_DOMAIN_INIT;
  tenfold_options options = TENFOLD_OPTIONS_INIT;
  options.domain = &domain;
  const auto sum = [&] {
    return tenfold_reduce(TENFOLD_OP_SUM, &input, &axis, 1, &output, &options);
  };
  EXPECT_EQ(sum(), TENFOLD_ERROR_INVALID_ARGUMENT);

  domain.kind = TENFOLD_DOMAIN_PREFIXES;
  domain.reverse = 1;
  ASSERT_EQ(sum(), TENFOLD_OK);
  EXPECT_EQ(y, (Doubles{7, 6, 4}));
  tenfold_accumulator* accumulator = nullptr;
  EXPECT_EQ(tenfold_accumulator_create(TENFOLD_OP_SUM, &input, &axis, 1, TENFOLD_DTYPE_FLOAT64,
                                       &options, &accumulator),
            TENFOLD_ERROR_INVALID_ARGUMENT);

  domain.kind = TENFOLD_DOMAIN_WINDOWS;
  domain.window = 3;
  domain.center = 1;
  domain.min_count = &one;
  ASSERT_EQ(sum(), TENFOLD_OK);
  EXPECT_EQ(y, (Doubles{3, 7, 6}));

  const tenfold_view width = view_in_c(&one, TENFOLD_DTYPE_INT64, nullptr);
  domain.kind = TENFOLD_DOMAIN_WINDOWS_BY_KEY;
  domain.center = 0;
  domain.keys = &input;
  domain.width = &width;
  domain.closed = TENFOLD_CLOSED_BOTH;
  ASSERT_EQ(sum(), TENFOLD_OK);
  EXPECT_EQ(y, (Doubles{1, 3, 4}));
  domain.kind = TENFOLD_DOMAIN_DECAY;
  ASSERT_EQ(sum(), TENFOLD_OK);
  EXPECT_EQ(y, (Doubles{1, 2.5, 4.625}));
  domain.kind = TENFOLD_DOMAIN_BOXES;
  domain.sizes = &three;
  domain.size_count = 1;
  ASSERT_EQ(sum(), TENFOLD_OK);
  EXPECT_EQ(y, (Doubles{1, 3, 7}));
  domain.kind = TENFOLD_DOMAIN_BLOCKS;
  domain.sizes = &one;
  ASSERT_EQ(sum(), TENFOLD_OK);
  EXPECT_EQ(y, (Doubles{1, 2, 4}));
  const Integers pairs = {0, 1, 0};
  const tenfold_view within = view_in_c(pairs.data(), TENFOLD_DTYPE_INT64, &three);
  domain.kind = TENFOLD_DOMAIN_PREFIXES;
  domain.within = &within;
  domain.groups = 2;
  ASSERT_EQ(sum(), TENFOLD_OK);
  EXPECT_EQ(y, (Doubles{5, 2, 4}));
  domain.within = nullptr;

  domain.kind = TENFOLD_DOMAIN_SEGMENTS;
  domain.labels = &numbers;
  EXPECT_EQ(sum(), TENFOLD_ERROR_SHAPE_MISMATCH);

  domain.kind = TENFOLD_DOMAIN_GROUPS;
  domain.groups = 3;
  domain.fill_value = &fill;
  tenfold_plan* plan = nullptr;
  ASSERT_EQ(tenfold_plan_create(TENFOLD_OP_SUM, &input, &axis, 1, &output, &options, &plan),
            TENFOLD_OK);
  tenfold_inputs inputs = TENFOLD_INPUTS_INIT;
  inputs.first = x.data();
  inputs.labels = labels.data();
  void* const results = y.data();
  EXPECT_EQ(tenfold_plan_run(plan, &inputs, &results, nullptr), TENFOLD_OK);
  tenfold_plan_destroy(plan);
  EXPECT_EQ(y, (Doubles{2, 3, 5}));
}

}  // namespace
}  // namespace tenfold::test
