// The one `Plan`, and typed views, through the public headers alone.

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <vector>

#include "tenfold/tenfold.hpp"

namespace tenfold::test {
namespace {

using Two = std::array<double, 2>;
constexpr std::array<double, 6> kValues = {1, 5, 3, 4, 2, 6};

TEST(Plan, HoldsAPairWithAMaskAndAnInitialValue) {
  const std::array<bool, 3> keep = {true, false, true};
  Two least;
  Two greatest;
  const Plan plan(Op::min_max, view(kValues, {2, 3}), {1}, {view(least), view(greatest)},
                  {.initial = 3.5, .mask = view(keep)});
  plan.run({.first = kValues.data(), .mask = keep.data()}, {least.data(), greatest.data()});
  EXPECT_EQ(least, (Two{1, 3.5}));
  EXPECT_EQ(greatest, (Two{3.5, 6}));
  EXPECT_THROW(plan.run({kValues.data()}, {least.data(), greatest.data()}), Error);
  EXPECT_THROW(plan.execute(kValues.data(), least.data(), keep.data()), Error);
}

TEST(Plan, TakesAnInputThatCouldBeWritten) {
  std::vector<double> values = {1, 5, 3};
  double sum = 0;
  double greatest = 0;
  evaluate({Op::sum, Op::max}, view(values), {0}, {view(&sum, {}), view(&greatest, {})});
  EXPECT_EQ((Two{sum, greatest}), (Two{9, 5}));
}

TEST(Plan, HoldsTwoOperandsOfWhichEitherIsBroadcast) {
  const std::array<float, 3> row = {1, 0, 2};
  Two result;
  Plan(Op::vecdot, {view(row), view(kValues, {2, 3})}, {1}, view(result))
      .run({row.data(), kValues.data()}, result.data());
  EXPECT_EQ(result, (Two{7, 16}));
  Plan(Op::vecdot, {view(kValues, {2, 3}), view(row, {3}, {0})}, {1}, view(result))
      .run({kValues.data(), row.data()}, result.data());
  EXPECT_EQ(result, (Two{9, 12}));
  Plan(Op::squared_distance, {view(row, {2, 1}), view(kValues, {2, 3})}, {1}, view(result))
      .run({row.data(), kValues.data()}, result.data());
  EXPECT_EQ(result, (Two{20, 56}));
}

TEST(Plan, HoldsANormalization) {
  Two x = {3, 4};
  const Two weight = {10, 5};
  const Plan plan(Op::l2_normalize, view(x), {0}, view(x), {.weight = view(weight)});
  plan.run({.first = x.data(), .weight = weight.data()}, x.data());
  EXPECT_DOUBLE_EQ(x[0], 6);
  EXPECT_DOUBLE_EQ(x[1], 4);
}

TEST(Evaluate, TellsWhichOutputsHadTooFewElements) {
  const Two x = {NAN, 7};
  std::array<double, 3> found;
  const auto scalar = [&](std::size_t i) { return view(&found[i], {}); };
  const Outcome outcome = evaluate({Op::nanmean, Op::nanvar, Op::nansum}, view(x), {0},
                                   {scalar(0), scalar(1), scalar(2)}, {.correction = 1});
  EXPECT_EQ(outcome.too_few, 0b010U);
  EXPECT_TRUE(found[0] == 7 && std::isnan(found[1]) && found[2] == 7);
  EXPECT_THROW(evaluate({Op::sum, Op::softmax}, view(x), {0}, {scalar(0), scalar(1)}), Error);
  EXPECT_THROW(evaluate({Op::sum, Op::mean}, view(x), {0}, {scalar(0), scalar(0)}), Error);
}

/// What `std::mdspan` offers, for a column-major matrix.
struct ColumnMajor {
  static constexpr std::size_t rank() { return 2; }
  [[nodiscard]] const double* data_handle() const { return kValues.data(); }
  [[nodiscard]] int extent(std::size_t axis) const { return axis == 0 ? 2 : 3; }
  [[nodiscard]] int stride(std::size_t axis) const { return axis == 0 ? 1 : 2; }
};

TEST(TypedView, TakesItsDtypeFromTheElementsAndItsStridesInThem) {
  Two sums;
  reduce(Op::sum, view(ColumnMajor()), {1}, view(sums));
  EXPECT_EQ(sums, (Two{6, 15}));
  reduce(Op::sum, view(&kValues[5], {2, 2}, {-3, -1}), {1}, view(sums));
  EXPECT_EQ(sums, (Two{8, 8}));

  std::vector<std::uint16_t> counts(4);
  const long long plain[3] = {};
  static_assert(std::is_same_v<decltype(view(counts)), MutableView>);
  static_assert(std::is_same_v<decltype(view(plain, {3})), View>);
  EXPECT_EQ(view(counts).dtype, DType::uint16);
  EXPECT_EQ(view(plain).dtype, DType::int64);
}

TEST(TypedView, MustStayWithinItsRange) {
  EXPECT_THROW(view(kValues, {2, 4}), Error);
  EXPECT_THROW(view(kValues, {2}, {6}), Error);
  EXPECT_THROW(view(kValues, {2}, {-1}), Error);
  EXPECT_THROW(view(kValues, {2, 3}, {1}), Error);
  EXPECT_NO_THROW(view(kValues, {2}, {5}));
}

}  // namespace
}  // namespace tenfold::test
