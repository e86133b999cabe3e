// The bounds in docs/reference/error-bounds.md, on seeded random cases.

#include <gtest/gtest.h>

#include <cmath>

#include "api/prepared_call.hpp"
#include "core/text.hpp"
#include "reference/reference.hpp"
#include "support/bounds.hpp"
#include "support/random_case.hpp"

namespace tenfold::test {
namespace {

struct Exact {
  std::vector<Real> values;
  std::vector<Real> allowances;
};

/// 1 for each element that the mask keeps.
std::vector<Real> kept_by(const Options& options, const Tensor& input) {
  return options.mask ? Tensor(*options.mask).values_in(input.view().shape)
                      : std::vector<Real>(static_cast<std::size_t>(input.size()), 1);
}

Exact softmax_of(Op op, const Tensor& input, const Axes& axes, const Options& options,
                 bool singles) {
  const std::vector<Real> kept = kept_by(options, input);
  const std::vector<Real> x = input.values();
  const std::vector<std::size_t> sets = sets_of(input.view().shape, axes);
  const std::vector<Real> top =
      reference::unrounded(Op::max, input.view(), axes, {.mask = options.mask});
  std::vector<Real> sums(top.size());
  for (std::size_t i = 0; i < x.size(); ++i)
    sums[sets[i]] += kept[i] != 0 ? std::exp(x[i] - top[sets[i]]) : 0;
  const Real unit = singles ? 0x1p-24L : 0x1p-53L;
  const Real base = std::log(static_cast<Real>(x.size()) / static_cast<Real>(top.size())) + 24;
  Exact exact;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const Real gap = x[i] - top[sets[i]];
    const Real y =
        op == Op::softmax ? std::exp(gap) / sums[sets[i]] : gap - std::log(sums[sets[i]]);
    exact.values.push_back(y);
    const Real least = singles ? 0x1p-126L : 0x1p-1022L;
    exact.allowances.push_back(op == Op::softmax ? (y > 0 ? (base - gap) * unit * y : 0) + least
                                                 : (base - 2 * y) * unit);
  }
  return exact;
}

Exact norm_of(Op op, const Tensor& input, const Axes& axes, const Options& options, DType dtype) {
  const std::vector<Real> kept = kept_by(options, input);
  const Options masked = {.mask = options.mask};
  const Dims shape = input.view().shape;
  std::vector<Real> x = input.values();
  const std::vector<std::size_t> sets = sets_of(shape, axes);
  const std::vector<Real> means = reference::unrounded(Op::mean, input.view(), axes, masked);
  const std::vector<Real> squares = reference::unrounded(
      op == Op::layer_norm ? Op::var : Op::sum_square, input.view(), axes, masked);
  std::vector<Real> counts(means.size());
  for (std::size_t i = 0; i < x.size(); ++i) counts[sets[i]] += kept[i];
  if (op == Op::layer_norm) {
    // The second round removes what rounding the mean left.
    std::vector<Real> drift(means.size());
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (kept[i] != 0) drift[sets[i]] += (x[i] -= means[sets[i]]) / counts[sets[i]];
    }
    for (std::size_t i = 0; i < x.size(); ++i) x[i] -= drift[sets[i]];
  }
  const auto parameter = [&](const std::optional<View>& view, Real otherwise) {
    return view ? Tensor(*view).values_in(shape) : std::vector(x.size(), otherwise);
  };
  const std::vector<Real> weights = parameter(options.weight, 1);
  const std::vector<Real> biases = parameter(options.bias, 0);
  const Real eps = options.eps.value_or(op == Op::l2_normalize ? 1e-12 : 1e-5);
  const Real k = !fits_float32(dtype) ? 0x1p-44L : dtype == DType::float32 ? 0x1p-22L : 0x1p-14L;
  Exact exact;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const Real total = squares[sets[i]];
    const Real divisor = op == Op::l2_normalize
                             ? std::max(std::sqrt(total), eps)
                             : std::sqrt(total / (op == Op::rms_norm ? counts[sets[i]] : 1) + eps);
    const Real z = x[i] / divisor;
    const Real offset =
        op != Op::layer_norm
            ? 0
            : k + (fits_float32(dtype) ? 0x1p-52L * std::abs(means[sets[i]]) / divisor : 0);
    exact.values.push_back(z * weights[i] + biases[i]);
    exact.allowances.push_back((k * std::abs(z) + offset) * std::abs(weights[i]) +
                               k * std::abs(biases[i]));
  }
  return exact;
}

TEST(Normalize, MeetsItsBoundsWithTheSameBitsOnAnyThreads) {
  for (std::uint64_t seed = 0; seed < 3000 && !HasFailure(); ++seed) {
    const std::int64_t budget = seed % 100 == 0 ? 600'000
                                : seed % 8 == 0 ? 40'000
                                : seed % 2 == 0 ? 2000
                                                : 80;
    RandomCase c(seed, budget,
                 {Op::softmax, Op::log_softmax, Op::layer_norm, Op::rms_norm, Op::l2_normalize});
    const View input = c.input.view();
    const bool is_softmax = row_of(c.op).accumulator == AccumulatorKind::exp_sum;
    const auto parameter = [&] {
      Tensor made = c.random.laid_out(
          c.random.one_in(3) ? c.random.pick(float_dtypes()) : result_dtype(c.op, input.dtype),
          c.random.narrowed(input.shape), false);
      c.random.fill_tamely(made);
      // A huge weight brings back what would underflow without it.
      const int shift = made.view().dtype == DType::float64 ? 900 : 100;
      const bool huge = made.view().dtype != DType::float16 && c.random.one_in(4);
      const std::vector<Real> values = made.values();
      for (std::size_t i = 0; huge && i < values.size(); ++i)
        made.set(static_cast<std::int64_t>(i), std::ldexp(values[i], shift));
      return made;
    };
    const Tensor weight = parameter();
    const Tensor bias = parameter();
    Options options = {.mask = c.options.mask};
    if (!is_softmax && c.random.one_in(2)) options.weight = weight.view();
    if (!is_softmax && c.random.one_in(2)) options.bias = bias.view();
    if (!is_softmax && c.random.one_in(3)) options.eps = c.random.pick<double>({0, 1e-300, 0.5});
    // Integers are rounded to float64 first.
    const Tensor rounded = is_float(input.dtype) || c.input.size() == 0
                               ? c.input
                               : Tensor::of(DType::float64, input.shape, c.input.values());
    Exact exact = is_softmax ? softmax_of(c.op, rounded, c.axes, options, fits_float32(input.dtype))
                             : norm_of(c.op, rounded, c.axes, options, input.dtype);
    const std::vector<Real> kept = kept_by(options, rounded);
    for (std::size_t i = 0; i < kept.size(); ++i) {
      if (kept[i] != 0) continue;
      exact.values[i] = c.op == Op::log_softmax ? -HUGE_VALL : 0;
      exact.allowances[i] = 0;
    }
    const DType result =
        size_of(c.result) > 4 && fits_float32(input.dtype) ? DType::float32 : c.result;

    for (const cpu::KernelTable* table : cpu::runnable_tables()) {
      const auto on = [&](int threads) {
        BackwardExecutor executor(threads);
        options.executor = &executor;
        Tensor output = Random(seed).laid_out(result, input.shape, true);
        api::evaluate_on(*table, c.op, input, c.axes, output.mutable_view, options);
        return output;
      };
      const Tensor output = on(1);
      ASSERT_TRUE(output.gaps_are_untouched() && output.bytes() == on(5).bytes()) << seed;
      const std::vector<Real> got = output.values();
      for (std::size_t i = 0; i < got.size(); ++i) {
        ASSERT_TRUE(is_close(got[i], exact.values[i], exact.allowances[i], result))
            << "seed " << seed << " on " << table->name << ": " << name_of(c.op) << " of "
            << name_of(input.dtype) << to_string(input.shape) << " gives " << got[i] << " at " << i
            << ", which is " << got[i] - exact.values[i] << " from " << exact.values[i];
      }
    }
  }
}

TEST(Normalize, AWeightMeetsItsElementBeforeThatLeavesTheRange) {
  struct Case {
    DType dtype;
    std::vector<Real> x;
    DType weight_dtype;
    Real weight;
  };
  for (const Case& c : {Case{DType::float32, {1e10, 1e-32}, DType::float32, 1e10},
                        Case{DType::float32, {1e10, 1e-10}, DType::float64, 1e50},
                        Case{DType::float64, {1e100, 1e-300}, DType::float64, 1e300},
                        Case{DType::float64, {1e308, 1e-320}, DType::float64, 1e308}}) {
    const Tensor x = Tensor::of(c.dtype, {40}, c.x);
    const Tensor weight = Tensor::of(c.weight_dtype, {40}, {1, c.weight});
    const Options options = {.weight = weight.view()};
    for (const Op op : {Op::rms_norm, Op::l2_normalize}) {
      const Exact exact = norm_of(op, x, {0}, options, c.dtype);
      for (const cpu::KernelTable* table : cpu::runnable_tables()) {
        const Tensor y(c.dtype, {40});
        api::evaluate_on(*table, op, x.view(), {0}, y.mutable_view, options);
        EXPECT_TRUE(y.get(1) > 0 &&
                    is_close(y.get(1), exact.values[1], exact.allowances[1], c.dtype))
            << y.get(1) << " for " << exact.values[1] << " on " << table->name;
      }
    }
  }
}

TEST(Normalize, GivesTheSameInPlaceOverlappingOrInABatch) {
  for (const auto function : {&softmax, &log_softmax, &layer_norm, &rms_norm, &l2_normalize}) {
    for (const std::int64_t n : {1, 2, 3, 8, 17, 23, 24, 100, 5000, 70'000}) {
      const Tensor data(DType::float32, {9 * n + 1});
      auto* const floats = static_cast<float*>(data.mutable_view.data);
      const auto results = [&](std::int64_t rows, std::int64_t from, std::int64_t to) {
        Random(8).fill_tamely(data);
        function({floats + from, DType::float32, {rows, n}}, {1},
                 {floats + to, DType::float32, {rows, n}}, {});
        return std::vector(floats + to, floats + to + n);
      };
      const std::vector<float> alone = results(1, 0, 2 * n);
      EXPECT_TRUE(results(9, 0, 0) == alone) << n;
      EXPECT_TRUE(results(9, 0, 1) == alone) << n;
    }
  }
}

}  // namespace
}  // namespace tenfold::test
