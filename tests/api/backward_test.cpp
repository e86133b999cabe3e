// The backward passes on every instruction set, against differences of the forward calls.

#include "cpu/backward/backward.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "cpu/instruction_sets.hpp"
#include "tenfold/tenfold.hpp"

namespace tenfold::test {
namespace {

using Reals = std::vector<double>;

constexpr std::int64_t kRows = 5;
constexpr std::int64_t kColumns = 19;

Reals waves(std::int64_t count, double step) {
  Reals values;
  for (std::int64_t i = 1; i <= count; ++i)
    values.push_back(std::sin(step * static_cast<double>(i * i)));
  return values;
}

MutableView shaped(Reals& values, const Dims& shape) {
  return {values.data(), DType::float64, shape};
}

/// The slope of the result times `seed`, along each of the values that `forward` reads.
template <class Forward>
void expect_slopes(const Reals& found, Reals& values, const Reals& seed, const Forward& forward) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto loss_at = [&](double value) {
      const double own = std::exchange(values[i], value);
      const Reals result = forward();
      values[i] = own;
      return std::inner_product(result.begin(), result.end(), seed.begin(), 0.0);
    };
    EXPECT_NEAR(found[i], (loss_at(values[i] + 1e-6) - loss_at(values[i] - 1e-6)) / 2e-6, 1e-7);
  }
}

TEST(Backward, GivesTheSlopesOfEachOpAlongEachAxis) {
  for (const Op op : {Op::softmax, Op::log_softmax, Op::layer_norm, Op::rms_norm, Op::l2_normalize,
                      Op::logsumexp, Op::var, Op::std, Op::l1, Op::l2, Op::sum_square}) {
    for (const std::int64_t axis : {0, 1}) {
      SCOPED_TRACE(testing::Message() << name_of(op) << " along " << axis);
      Reals x = waves(kRows * kColumns, 1);
      Reals weight = waves(kColumns, 2);
      const View input = shaped(x, {kRows, kColumns});
      const bool has_weight = op == Op::layer_norm || op == Op::rms_norm;
      Options options = {.correction = op == Op::std ? 1.0 : 0.0};
      if (has_weight) options.weight = view(weight);
      const Dims shape = describe_results(op, input, {axis}, options).shape;
      const auto forward = [&] {
        Reals result(static_cast<std::size_t>(element_count(shape)));
        evaluate(op, input, {axis}, shaped(result, shape), options);
        return result;
      };
      Reals seed = waves(element_count(shape), 3);
      Reals result = forward();
      const View saved = op == Op::softmax || op == Op::log_softmax ? shaped(result, shape) : input;
      Reals first_bits;
      for (const cpu::KernelTable* table : cpu::runnable_tables()) {
        Reals of_x(x.size());
        Reals of_weight(weight.size());
        Gradients gradients = {shaped(of_x, input.shape)};
        if (has_weight) gradients.weight = view(of_weight);
        EXPECT_TRUE(cpu::backward_over_axes(*table, op, saved, {axis}, shaped(seed, shape),
                                            gradients, options));
        expect_slopes(of_x, x, seed, forward);
        if (has_weight) expect_slopes(of_weight, weight, seed, forward);
        if (std::string_view(table->name) == "baseline") continue;
        if (first_bits.empty()) first_bits = of_x;
        EXPECT_EQ(of_x, first_bits);
      }
    }
  }
}

TEST(Backward, SharesTheGradientOfAGroup) {
  const std::vector<std::int32_t> labels = {1, -1, 1, 0};
  const Reals seed = {3, 8};
  Reals of_x(4, 9);
  EXPECT_TRUE(backward(Op::mean, view(of_x), {0}, view(seed), {view(of_x)},
                       {.domain = Groups{view(labels), 2}}));
  EXPECT_EQ(of_x, (Reals{4, 0, 4, 3}));
}

TEST(Backward, ReportsWhatIsNotFiniteAndRefusesWhatItCannotDo) {
  Reals x = {1e200, -1e200};
  const Reals seed = {1, 2};
  Reals of_x(2);
  EXPECT_FALSE(backward(Op::layer_norm, view(x), {0}, view(seed), {view(of_x)}));
  EXPECT_TRUE(std::isnan(of_x[0]));
  EXPECT_THROW(backward(Op::max, view(x), {0}, view(seed), {view(of_x)}), Error);
  EXPECT_THROW(backward(Op::var, view(x), {0}, view(seed), {view(of_x)}), Error);
  EXPECT_THROW(backward(Op::layer_norm, view(x), {0}, view(seed), {view(x)}), Error);
  EXPECT_THROW(backward(Op::layer_norm, view(x), {0}, view(seed), {view(of_x), view(of_x)}), Error);
}

}  // namespace
}  // namespace tenfold::test
