// The ops with several results or two operands, on seeded random cases.

#include <gtest/gtest.h>

#include <cmath>

#include "api/prepared_call.hpp"
#include "core/text.hpp"
#include "support/bounds.hpp"
#include "support/random_case.hpp"

namespace tenfold::test {
namespace {

std::int64_t budget_for(std::uint64_t seed) {
  return seed % 60 == 0 ? 400'000 : seed % 6 == 0 ? 20'000 : seed % 2 == 0 ? 1500 : 60;
}

TEST(TwoResults, MeetTheBoundsOfBoth) {
  for (std::uint64_t seed = 0; seed < 3000 && !HasFailure(); ++seed) {
    const RandomCase c(seed, budget_for(seed),
                       {Op::mean_var, Op::mean_var, Op::min_max, Op::min_argmin, Op::max_argmax});
    const Dims shape = result_shape(c.input.view().shape, c.axes);
    const DType other = second_dtype(row_of(c.op), c.result);
    // Backwards and spaced, so that the results are scattered.
    const auto laid_out = [&](DType dtype) {
      Dims strides = dense_strides(shape, dtype);
      for (std::int64_t& stride : strides) stride *= seed % 3 == 0 ? -2 : 1;
      return Tensor(dtype, shape, strides);
    };
    for (const cpu::KernelTable* table : cpu::runnable_tables()) {
      const Tensor first = laid_out(c.result);
      const Tensor second = laid_out(other);
      api::evaluate_on(*table, c.op, c.input.view(), c.axes,
                       {first.mutable_view, second.mutable_view}, c.options);
      EXPECT_TRUE(pair_is_right(c.op, c.input.view(), c.axes, c.options, first, second))
          << table->name << ", " << c.describe();
      EXPECT_TRUE(first.gaps_are_untouched() && second.gaps_are_untouched());
    }
  }
}

TEST(TwoResults, MayOverlapTheInput) {
  const Tensor data = Tensor::of(DType::float32, {3, 2}, {1, 8, 5, 2, 3, 4});
  auto* const floats = static_cast<float*>(data.mutable_view.data);
  min_max(data.view(), {0}, {floats + 4, DType::float32, {2}}, {floats, DType::float32, {2}});
  EXPECT_EQ(data.values(), (std::vector<Real>{5, 8, 5, 2, 1, 2}));
}

TEST(Summarize, EachResultMeetsItsBoundsWithTheSameBitsOnAnyThreads) {
  for (std::uint64_t seed = 0; seed < 1500 && !HasFailure(); ++seed) {
    // With an arg op first, no set is empty, so others may follow.
    RandomCase c(seed, budget_for(seed),
                 {Op::nanargmax, Op::argmin, Op::std, Op::min, Op::nanmean});
    const View input = c.input.view();
    std::vector<Op> ops = {c.op};
    while (ops.size() < 2 || (ops.size() < 12 && !c.random.one_in(4))) {
      const Op op = c.random.one_in(2) ? c.random.pick(every_op())
                                       : c.random.pick<Op>({Op::mean, Op::var, Op::min, Op::max});
      if (row_of(op).result != ResultRule::index || row_of(c.op).result == ResultRule::index)
        ops.push_back(op);
    }
    std::ranges::rotate(ops, ops.begin() + c.random.below(std::ssize(ops)));
    const Dims shape = result_shape(input.shape, c.axes);
    std::vector<Expected> expected;
    for (const Op op : ops) {
      const OpRow& row = row_of(op);
      const Options own = {
          .last = row.options.has(Option::last) && c.options.last,
          .initial = row.is_extreme ? c.options.initial : std::nullopt,
          .correction = row.options.has(Option::correction) ? c.options.correction : 0,
          .mask = c.options.mask,
          .unbiased = row.options.has(Option::unbiased) && c.options.unbiased,
          .pearson = row.options.has(Option::pearson) && c.options.pearson};
      expected.emplace_back(op, input, c.axes, result_dtype(op, input.dtype), own);
    }
    for (const cpu::KernelTable* table : cpu::runnable_tables()) {
      const auto on = [&](int threads) {
        std::vector<Tensor> outputs;
        std::vector<MutableView> views;
        for (const Op op : ops) {
          const DType dtype = result_dtype(op, input.dtype);
          Dims strides = dense_strides(shape, dtype);
          for (std::int64_t& stride : strides) stride *= seed % 5 == 0 ? -2 : 1;
          views.push_back(outputs.emplace_back(dtype, shape, strides).mutable_view);
        }
        BackwardExecutor executor(threads);
        c.options.executor = &executor;
        api::evaluate_on(*table, ops, input, c.axes, views, c.options);
        c.options.executor = nullptr;
        return outputs;
      };
      const std::vector<Tensor> alone = on(1);
      const std::vector<Tensor> shared = on(5);
      for (std::size_t i = 0; i < ops.size(); ++i) {
        EXPECT_TRUE(expected[i].met_by(alone[i])) << name_of(ops[i]) << ", " << c.describe();
        EXPECT_TRUE(alone[i].gaps_are_untouched() && alone[i].bytes() == shared[i].bytes()) << seed;
      }
    }
  }
}

struct Totals {
  void add(Real term, Real weight) {
    const Real next = sum + term;
    lost += std::abs(sum) >= std::abs(term) ? sum - next + term : term - next + sum;
    sum = next;
    magnitude += std::abs(term);
    const Real corrected = weight - weights_excess;
    weights_excess =
        std::isfinite(weights + corrected) ? (weights + corrected - weights) - corrected : 0;
    weights += corrected;
    weight_magnitude += std::abs(weight);
  }

  Real sum = 0;
  Real lost = 0;
  Real magnitude = 0;
  Real weights = 0;
  Real weights_excess = 0;
  Real weight_magnitude = 0;
  std::uint64_t wrapped = 0;
};

std::vector<Totals> totals_of(Op op, const Tensor& a, const Tensor& b,
                              const std::optional<Tensor>& mask, const Axes& axes, bool wraps) {
  const Dims shape = broadcast_shape(a.view().shape, b.view().shape);
  const std::vector<Real> x = a.values_in(shape);
  const std::vector<Real> y = b.values_in(shape);
  const std::vector<Real> kept = mask ? mask->values_in(shape) : std::vector<Real>(x.size(), 1);
  const std::vector<std::size_t> sets = sets_of(shape, axes);
  std::vector<Totals> totals(static_cast<std::size_t>(element_count(result_shape(shape, axes))));
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (kept[i] == 0 || (op == Op::nanaverage && std::isnan(x[i]))) continue;
    if (wraps) {
      const auto bits = [](Real value) {
        return static_cast<std::uint64_t>(static_cast<Int128>(value));
      };
      totals[sets[i]].wrapped += op == Op::vecdot
                                     ? bits(x[i]) * bits(y[i])
                                     : (bits(x[i]) - bits(y[i])) * (bits(x[i]) - bits(y[i]));
    } else {
      // For a float result, 64-bit integers are rounded first.
      const Real p = static_cast<double>(x[i]);
      const Real q = static_cast<double>(y[i]);
      totals[sets[i]].add(op == Op::squared_distance ? (p - q) * (p - q) : p * q, q);
    }
  }
  return totals;
}

bool is_right(Op op, Real got, const Totals& totals, Real c, DType dtype) {
  if (!is_float(dtype))
    return static_cast<std::uint64_t>(static_cast<Int128>(got)) == totals.wrapped;
  const Real sum = std::isfinite(totals.sum) ? totals.sum + totals.lost : totals.sum;
  const Real allowed = c * totals.magnitude;
  if (row_of(op).finisher != Finisher::divide_by_weight) return is_close(got, sum, allowed, dtype);
  if (std::abs(totals.weights) <= 4 * c * totals.weight_magnitude && totals.weight_magnitude > 0 &&
      std::isfinite(totals.weight_magnitude))
    return true;
  const Real mean = sum / totals.weights;
  return is_close(got, mean,
                  (allowed + 2 * c * totals.weight_magnitude * std::abs(mean)) /
                      std::abs(totals.weights),
                  dtype) ||
         (std::isinf(totals.weights) && (std::isnan(got) || got == mean));
}

TEST(TwoOperands, MeetTheirBoundsWithTheSameBitsOnAnyThreads) {
  for (std::uint64_t seed = 0; seed < 3000 && !HasFailure(); ++seed) {
    RandomCase c(seed, budget_for(seed),
                 {Op::vecdot, Op::squared_distance, Op::average, Op::nanaverage});
    const View whole = c.input.view();
    const auto operand = [&] {
      const DType dtype = c.random.one_in(3) ? c.random.pick(every_dtype()) : whole.dtype;
      Tensor made = c.random.one_in(4)
                        ? Tensor(dtype, whole.shape)
                        : c.random.laid_out(dtype, c.random.narrowed(whole.shape), false);
      c.random.one_in(2) ? c.random.fill(made) : c.random.fill_tamely(made);
      return made;
    };
    const Tensor a = c.random.one_in(3) ? operand() : c.input;
    const Tensor b = operand();
    const Dims shape = broadcast_shape(a.view().shape, b.view().shape);
    const Axes axes = shape.size() == whole.shape.size() ? c.axes : Axes::all();
    const DType result = result_dtype(c.op, a.view().dtype, b.view().dtype);
    const Real bound =
        fits_float32(common_dtype(a.view().dtype, b.view().dtype)) ? 0x1p-36L : 0x1p-49L;
    const std::optional<Tensor> mask = shape == whole.shape ? c.mask : std::nullopt;
    const std::vector<Totals> totals = totals_of(c.op, a, b, mask, axes, !is_float(result));
    for (const cpu::KernelTable* table : cpu::runnable_tables()) {
      const auto on = [&](int threads) {
        BackwardExecutor executor(threads);
        Tensor output = Random(seed).laid_out(result, result_shape(shape, axes), true);
        api::evaluate_on(
            *table, c.op, {a.view(), b.view()}, axes, output.mutable_view,
            {.executor = &executor, .mask = mask ? c.options.mask : std::nullopt, .wrap = true});
        return output;
      };
      const Tensor output = on(1);
      ASSERT_TRUE(output.gaps_are_untouched() && output.bytes() == on(5).bytes()) << seed;
      for (std::size_t i = 0; i < totals.size(); ++i) {
        const Real got = output.get(static_cast<std::int64_t>(i));
        ASSERT_TRUE(is_right(c.op, got, totals[i], bound, result))
            << "seed " << seed << ": " << name_of(c.op) << " of " << name_of(a.view().dtype)
            << to_string(a.view().shape) << " and " << name_of(b.view().dtype)
            << to_string(b.view().shape) << " gives " << got << " for " << totals[i].sum << " and "
            << totals[i].weights;
      }
    }
  }
}

TEST(TwoOperands, KeepTheirRangeAtBothEnds) {
  struct Case {
    Op op;
    std::vector<Real> a;
    std::vector<Real> b;
    Real expected;
  };
  constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
  // Each is repeated 64 times.
  for (const Case& c : std::vector<Case>{
           {Op::vecdot, {1e200, -1e200, 3}, {1e200, 1e200, 1}, 192},
           {Op::vecdot, {0x1.0000001p520L, -0x1p520L}, {0x1p510L, 0x1p510L}, 0x1p1008L},
           {Op::vecdot, {-1e200, kInfinity}, {1e200, 1e-320}, kInfinity},
           {Op::vecdot, {0x1p-540L, 1e300}, {0x1p-539L, 0}, 0x1p-1073L},
           {Op::squared_distance, {0x3p-539L}, {0x2p-539L}, 0x1p-1072L},
           {Op::average, {1e308, 1e308}, {1e308, 1e307}, 1e308},
           {Op::average, {1e-300, 1e-300}, {1e-300, 1e-320}, 1e-300},
           {Op::average, {1e-300}, {1e308}, 1e-300},
           {Op::nanaverage, {1e300, NAN}, {1e300, kInfinity}, 1e300}}) {
    const Dims shape = {64, std::ssize(c.a)};
    const Tensor a = Tensor::of(DType::float64, shape, c.a);
    const Tensor b = Tensor::of(DType::float64, shape, c.b);
    for (const cpu::KernelTable* table : cpu::runnable_tables()) {
      const Tensor output(DType::float64, {});
      api::evaluate_on(*table, c.op, {a.view(), b.view()}, Axes::all(), output.mutable_view);
      EXPECT_EQ(output.get(0), c.expected) << name_of(c.op) << " on " << table->name;
    }
  }
}

TEST(Variance, ALargeOffsetDoesNotHurt) {
  Random random(2);
  for (const auto& [dtype, offset] : {std::pair(DType::float64, 1e9L),
                                      {DType::float32, 1e7L},
                                      {DType::int64, -0x1p62L},
                                      {DType::uint64, 0x1.fp63L}}) {
    const Tensor data(dtype, {1'000'000});
    for (std::int64_t i = 0; i < data.size(); ++i)
      data.set(i, offset + random.unit() * 3.5L + static_cast<Real>(i) * 1e-6L);
    for (const bool outlier : {false, true}) {
      if (outlier) data.set(0, 0);
      EXPECT_TRUE(within_bounds(Op::var, data.view(), {0}));
      EXPECT_TRUE(within_bounds(Op::std, {data.view().data, dtype, {250'000, 4}}, {0}));
    }
  }
}

}  // namespace
}  // namespace tenfold::test
