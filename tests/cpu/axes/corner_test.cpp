// The corners of the guarantees, on every instruction set that the machine has.

#include <gtest/gtest.h>

#include <cfenv>
#include <cmath>
#include <limits>

#include "cpu/instruction_sets.hpp"
#include "support/bounds.hpp"
#include "support/random_case.hpp"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace tenfold::test {
namespace {

constexpr Real kInf = std::numeric_limits<Real>::infinity();
constexpr Real kNaN = std::numeric_limits<Real>::quiet_NaN();

class Corner : public testing::TestWithParam<const cpu::KernelTable*> {
 protected:
  static Tensor fold(Op op, const Tensor& input, const Axes& axes, const Options& options = {}) {
    return reduced_on(*GetParam(), op, input.view(), axes, options);
  }
  static Real fold(Op op, DType dtype, const std::vector<Real>& values,
                   const Options& options = {}) {
    return fold(op, Tensor::of(dtype, {std::ssize(values)}, values), {0}, options).get(0);
  }
  static Real fold_to(DType result, Op op, DType dtype, const std::vector<Real>& values,
                      const Options& options = {}) {
    const Tensor output(result, {});
    reduce_on(*GetParam(), op, Tensor::of(dtype, {std::ssize(values)}, values).view(), {0},
              output.mutable_view, options);
    return output.get(0);
  }
  /// What a result that must be refused becomes when it may wrap.
  static Real only_wrapped(DType result, Op op, DType dtype, const std::vector<Real>& values) {
    try {
      ADD_FAILURE() << name_of(op) << " to " << name_of(result) << " gave "
                    << fold_to(result, op, dtype, values);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::overflow);
    }
    return fold_to(result, op, dtype, values, {.wrap = true});
  }
};

INSTANTIATE_TEST_SUITE_P(EachSet, Corner, testing::ValuesIn(cpu::runnable_tables()),
                         [](const auto& info) { return info.param->name; });

/// Output i of a square has its NaN at position i.
TEST_P(Corner, NaNAtEveryPosition) {
  for (const DType dtype : float_dtypes()) {
    for (const std::int64_t n :
         {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 49, 64, 67, 131, 290}) {
      const Tensor square = Tensor::of(dtype, {n, n}, {1, 0.5, kInf, 2, -1});
      for (std::int64_t i = 0; i < n; ++i) square.set(i * n + i, i % 2 == 0 ? kNaN : -kNaN);
      for (const Op op : every_op()) {
        for (const std::int64_t axis : {0, 1}) {
          const ResultRule rule = row_of(op).result;
          if (row_of(op).elements == Elements::not_nan || rule == ResultRule::count) continue;
          const std::vector<Real> got = fold(op, square, {axis}).values();
          for (std::size_t i = 0; i < got.size(); ++i) {
            if (op == Op::first || op == Op::last) {
              ASSERT_EQ(std::isnan(got[i]), i == (op == Op::first ? 0 : got.size() - 1));
              continue;
            }
            ASSERT_TRUE(rule == ResultRule::index     ? got[i] == static_cast<Real>(i)
                        : rule == ResultRule::boolean ? got[i] == 1
                                                      : std::isnan(got[i]))
                << name_of(op) << " of " << name_of(dtype) << ", " << i << " of " << n;
          }
        }
      }
    }
  }
}

TEST_P(Corner, NaNAnywhereInALongRowOrANarrowColumn) {
  constexpr std::int64_t kLength = 150'001;
  Tensor input = Tensor::of(DType::float32, {3 * kLength}, {1, 2, 3, 4});
  Random random(2);
  for (std::int64_t trial = 0; trial < 200; ++trial) {
    const std::int64_t at = trial < 40 ? 3 * kLength - 1 - trial : random.below(3 * kLength);
    input.set(at, kNaN);
    Tensor narrow = input;
    narrow.mutable_view.shape = {kLength, 3};
    narrow.mutable_view.strides = {12, 4};
    for (const Op op : {Op::sum, Op::prod, Op::min, Op::logsumexp}) {
      ASSERT_TRUE(std::isnan(fold(op, input, {0}).get(0))) << at;
      ASSERT_TRUE(std::isnan(fold(op, narrow, {0}).get(at % 3))) << at;
    }
    ASSERT_EQ(fold(Op::argmax, input, {0}).get(0), at);
    ASSERT_EQ(fold(Op::argmin, narrow, {0}).get(at % 3), at / 3);
    input.set(at, 1);
  }
}

TEST_P(Corner, Ties) {
  for (const DType dtype : float_dtypes()) {
    EXPECT_EQ(fold(Op::argmax, dtype, {-1, -0.0L, 0, -0.0L}), 1);
    EXPECT_EQ(fold(Op::argmin, dtype, {1, 0, -0.0L, 0, 2}, {.last = true}), 3);
    EXPECT_EQ(fold(Op::argmax, dtype, {1, kNaN, 2, kNaN}, {.last = true}), 1);
    EXPECT_EQ(fold(Op::argmax, dtype, std::vector<Real>(77, -kInf)), 0);
    EXPECT_EQ(fold(Op::argmax, dtype, std::vector<Real>(77, -kInf), {.last = true}), 76);
  }
}

TEST_P(Corner, AnyNonZeroByteIsTrue) {
  const Tensor bytes = Tensor::of(DType::uint8, {300}, {0, 2, 255, 1});
  Tensor truths = bytes;
  truths.mutable_view.dtype = DType::boolean;
  EXPECT_EQ(fold(Op::sum, truths, {0}).get(0), 225);
  EXPECT_EQ(fold(Op::argmax, truths, {0}).get(0), 1);
  EXPECT_EQ(fold(Op::max, truths, {0}).bytes(), std::vector{std::byte{1}});
}

TEST_P(Corner, Range) {
  const Tensor factors = Tensor::of(DType::float32, {4096}, {100, 0.01L});
  EXPECT_NEAR(static_cast<double>(fold(Op::prod, factors, {0}).get(0)), 1, 1e-4);
  EXPECT_EQ(fold(Op::sum, DType::float64, {1e308, 1e308, -1e308}), 1e308);
  EXPECT_NEAR(static_cast<double>(fold(Op::l2, DType::bfloat16, {1e30L, 1e30L})), 1.414e30, 1e28);
  constexpr double kMax = std::numeric_limits<double>::max();
  EXPECT_EQ(fold(Op::sum, DType::float64, {kMax, kMax / 3, -kMax / 3}), kMax);
  EXPECT_LE(std::abs(fold(Op::mean, DType::float64, std::vector<Real>(77, kMax)) / kMax - 1),
            0x1p-49L);
  EXPECT_EQ(fold(Op::sum, DType::float64, {kMax, kMax / 1e9}), kInf);
  EXPECT_EQ(fold(Op::l2, DType::float64, {0x3p-1074L, 0x4p-1074L}), 0x5p-1074L);
  EXPECT_EQ(fold(Op::l2, DType::bfloat16, {0x3p-120L, 0x4p-120L}), 0x5p-120L);
  EXPECT_EQ(fold(Op::prod, DType::float64, {0x1p-1074L, 0x1p1000L, 0x1p74L}), 1);
  EXPECT_EQ(fold(Op::mean, DType::bfloat16, {0x1p127L, 0x1p127L}), 0x1p127L);
}

/// Seven of the small factors in one lane would underflow float64, if it were not rescaled in time.
TEST_P(Corner, ProductsOfExtremeFactors) {
  for (std::int64_t small = 1; small <= 130; ++small) {
    std::vector<Real> factors;
    int exponent = -149 * static_cast<int>(small);
    for (; exponent < 0; exponent += 127) factors.push_back(0x1p127L);
    factors.insert(factors.end(), static_cast<std::size_t>(small), 0x1p-149L);
    const std::int64_t n = std::ssize(factors);
    const std::vector<Real> expected(33, std::ldexp(1.0L, exponent));

    const Tensor rows = Tensor::of(DType::float32, {33, n}, factors);
    const Tensor columns(DType::float32, {33, n}, {4, 4 * 33});
    for (std::int64_t i = 0; i < rows.size(); ++i) columns.set(i, rows.get(i));
    ASSERT_EQ(fold(Op::prod, rows, {1}).values(), expected) << small;
    ASSERT_EQ(fold(Op::prod, columns, {1}).values(), expected) << small;
  }
}

TEST_P(Corner, ASecondPassChangesOnlyItsOwnOutputs) {
  const Tensor rows =
      Tensor::of(DType::float64, {3, 2}, {0x3p900L, 0x4p900L, 3, 4, 0x3p-900L, 0x4p-900L});
  EXPECT_EQ(fold(Op::l2, rows, {1}).values(), (std::vector<Real>{0x5p900L, 5, 0x5p-900L}));
}

TEST_P(Corner, LogSumExpOfOneLiveElementIsThatElement) {
  for (const DType dtype : float_dtypes()) {
    for (const Real x : {0x1p-13L, -63.5L, 63.5L, 64.0L, 1000.0L, -60000.0L, kInf, -kInf}) {
      const Real stored = Tensor::of(dtype, {}, {x}).get(0);
      EXPECT_EQ(fold(Op::logsumexp, dtype, {-kInf, x, -kInf}), stored) << name_of(dtype);
    }
  }
}

TEST_P(Corner, LogSumExpNearZeroKeepsItsDigits) {
  for (const DType dtype : float_dtypes()) {
    for (const Real gap : {3, 12, 20, 50, 90, 102, 400, 720, 744, 800}) {
      for (const std::int64_t n : {2, 5, 100, 1000}) {
        const Tensor input = Tensor::of(dtype, {n, n}, {-gap, -kInf, -gap - 1});
        for (std::int64_t i = 0; i < n && (i < 3 || n < 1000); ++i) input.set(i * n + i, 0);
        for (const std::int64_t axis : {0, 1}) {
          const Expected expected(Op::logsumexp, input.view(), {axis}, dtype);
          ASSERT_TRUE(expected.met_by(fold(Op::logsumexp, input, {axis}))) << gap << " " << n;
        }
        if (gap != 20 && n == 100) break;
      }
    }
  }
  EXPECT_NEAR(static_cast<double>(fold(Op::logsumexp, DType::float32, {0, -20}) / std::exp(-20.0L)),
              1, 1e-6);
  EXPECT_EQ(fold(Op::logsumexp, DType::float32, {0, -kInf, -kInf}), 0);
}

TEST_P(Corner, AHiddenElementNeverWinsEvenATie) {
  const Tensor mask = Tensor::of(DType::boolean, {5}, {0, 0, 1, 1, 0});
  for (const DType dtype : every_dtype()) {
    const Real lowest = is_float(dtype) ? -kInf : static_cast<Real>(integer_range(dtype).lowest);
    const std::vector<Real> values = {is_float(dtype) ? kNaN : 1, lowest, lowest, lowest, lowest};
    EXPECT_EQ(fold(Op::argmax, dtype, values, {.mask = mask.view()}), 2);
    EXPECT_EQ(fold(Op::argmax, dtype, values, {.last = true, .mask = mask.view()}), 3);
    EXPECT_THROW(
        fold(Op::argmin, dtype, values, {.mask = Tensor::of(DType::boolean, {}, {0}).view()}),
        Error);
  }
}

TEST_P(Corner, TheLargestMagnitudeOfTheLowestInteger) {
  EXPECT_EQ(fold(Op::linf, DType::int8, {127, -128}), 128);
  EXPECT_EQ(fold(Op::linf, DType::int64, {5, -0x1p63L}), 0x1p63L);
  EXPECT_EQ(fold(Op::linf, DType::int16, {}), 0);
}

TEST_P(Corner, IntegerResults) {
  constexpr Real kTop = 0x1p63L - 1;
  EXPECT_EQ(fold(Op::sum, DType::int64, {kTop, kTop, -kTop}), kTop);
  EXPECT_EQ(fold(Op::prod, DType::int64, {kTop, kTop, 0}), 0);
  EXPECT_EQ(fold(Op::prod, DType::int64, {0x1p62L, -2}), -0x1p63L);
  EXPECT_EQ(fold_to(DType::int32, Op::mean, DType::int32, {-1, -2}), -1);
  EXPECT_EQ(fold_to(DType::int64, Op::mean, DType::int64, {kTop, kTop, kTop - 1}), kTop - 1);
  EXPECT_EQ(fold_to(DType::int64, Op::l2, DType::int64, {kTop - 1, 1}), kTop - 1);
  EXPECT_EQ(fold_to(DType::int32, Op::logsumexp, DType::int32, {5, 4, 4, 4, 4, 4, 4}), 6);
  EXPECT_EQ(fold_to(DType::int32, Op::mean, DType::int32, {}), 0);
}

TEST_P(Corner, IntegerResultsThatDoNotFit) {
  constexpr Real kTop = 0x1p63L - 1;
  EXPECT_EQ(only_wrapped(DType::int64, Op::sum, DType::int64, {kTop, 1}), -0x1p63L);
  EXPECT_EQ(only_wrapped(DType::int64, Op::prod, DType::int64, {0x1p62L, 4}), 0);
  EXPECT_EQ(only_wrapped(DType::int64, Op::l1, DType::int64, {-0x1p63L}), -0x1p63L);
  EXPECT_EQ(only_wrapped(DType::int64, Op::sum_square, DType::int64, {0x1p32L}), 0);
  EXPECT_EQ(only_wrapped(DType::int32, Op::sum, DType::int32, {0x1p31L - 1, 1}), -0x1p31L);
  EXPECT_EQ(only_wrapped(DType::uint8, Op::sum, DType::int8, {1, -2}), 255);
  EXPECT_EQ(only_wrapped(DType::int64, Op::l2, DType::int64, {kTop, kTop}), kTop);
  EXPECT_EQ(only_wrapped(DType::uint8, Op::mean, DType::int8, {-4, -6}), 0);
  EXPECT_EQ(only_wrapped(DType::int8, Op::l2, DType::int8, {100, 100}), 127);
  EXPECT_EQ(only_wrapped(DType::int32, Op::log_sum, DType::int32, {-1}), 0);
  EXPECT_EQ(only_wrapped(DType::int32, Op::log_sum, DType::int32, {0}), -0x1p31L);
}

TEST_P(Corner, EmptySets) {
  EXPECT_EQ(fold(Op::sum, DType::float32, {}), 0);
  EXPECT_EQ(fold(Op::prod, DType::float16, {}), 1);
  EXPECT_EQ(fold(Op::l2, DType::float64, {}), 0);
  EXPECT_EQ(fold(Op::max, DType::float64, {}), -kInf);
  EXPECT_EQ(fold(Op::max, DType::int32, {}), -0x1p31L);
  EXPECT_EQ(fold(Op::min, DType::uint8, {}), 255);
  EXPECT_EQ(fold(Op::max, DType::boolean, {}), 0);
  EXPECT_EQ(fold(Op::all, DType::int16, {}), 1);
  EXPECT_EQ(fold(Op::log_sum, DType::float32, {}), -kInf);
  EXPECT_EQ(fold(Op::logsumexp, DType::float32, {}), -kInf);
  EXPECT_TRUE(std::isnan(fold(Op::mean, DType::float32, {})));
  EXPECT_THROW(fold(Op::argmax, DType::float32, {}), Error);
}

TEST_P(Corner, TheHostsFloatModeIsIgnoredAndKept) {
  const Tensor subnormal = Tensor::of(DType::float32, {600'000}, {0x1p-149L});
  const Tensor thirds = Tensor::of(DType::float64, {3}, {1, 0, 0});
  const Tensor sum(DType::float32, {});
  const Tensor mean(DType::float64, {});
  BackwardExecutor executor(4);
  std::fenv_t saved;
  std::fegetenv(&saved);
  std::fesetround(FE_UPWARD);
#if defined(__x86_64__)
  constexpr unsigned kFlushSubnormals = 0x8040;
  _mm_setcsr(_mm_getcsr() | kFlushSubnormals);
  const unsigned mode = _mm_getcsr() & ~0x3FU;
#endif
  reduce_on(*GetParam(), Op::sum, subnormal.view(), {0}, sum.mutable_view, {.executor = &executor});
  reduce_on(*GetParam(), Op::mean, thirds.view(), {0}, mean.mutable_view);
#if defined(__x86_64__)
  EXPECT_EQ(_mm_getcsr() & ~0x3FU, mode);
#endif
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetenv(&saved);
  EXPECT_EQ(sum.get(0), 600'000 * 0x1p-149L);
  EXPECT_EQ(mean.get(0), 1.0 / 3);
}

TEST_P(Corner, OverTwoToThe31Elements) {
  constexpr std::int64_t kCount = (std::int64_t{1} << 31) + (1 << 20);
  static const Tensor bytes = [] {
    Tensor made(DType::uint8, {kCount});
    made.set(kCount - 5, 0);
    return made;
  }();
  EXPECT_EQ(fold(Op::sum, bytes, {0}).get(0), 255 * (kCount - 1));
  EXPECT_EQ(fold(Op::argmin, bytes, {0}).get(0), kCount - 5);
  Tensor pairs = bytes;
  pairs.mutable_view.shape = {kCount / 2, 2};
  pairs.mutable_view.strides = {2, 1};
  EXPECT_EQ(fold(Op::min, pairs, {0}).values(), (std::vector<Real>{255, 0}));
}

/// Equal terms make every rounding error lean the same way.
TEST(Accuracy, LongRunsOfEqualOrSortedTerms) {
  constexpr std::int64_t kLength = 1'200'000;
  for (const DType dtype : float_dtypes()) {
    Tensor input(dtype, {kLength / 2, 2});
    for (const bool sorted : {false, true}) {
      for (std::int64_t i = 0; i < kLength; ++i) {
        input.set(i, sorted ? -16 + 5 * static_cast<Real>(i) / kLength : 0.0123456789L);
      }
      for (const Op op : {Op::mean, Op::l2, Op::logsumexp}) {
        EXPECT_TRUE(within_bounds(op, input.view(), {0}));
        EXPECT_TRUE(within_bounds(op, input.view(), Axes::all()));
      }
    }
  }
}

/// With a float64 result, the 1 ulp no longer hides the rest of the bound.
TEST(Accuracy, LogSumExpOfEqualTermsAcrossTheRangeOfItsExponential) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Tensor input(dtype, {3000, 64});
    for (std::int64_t i = 0; i < input.size(); ++i) {
      const std::int64_t row = i / 64;
      input.set(i, static_cast<Real>(row - 1500) * 0.0931L + (i % 64 == 0 ? 0.37L : 0));
    }
    const Expected expected(Op::logsumexp, input.view(), {1}, DType::float64);
    for (const cpu::KernelTable* table : cpu::runnable_tables()) {
      const Tensor output(DType::float64, {3000});
      reduce_on(*table, Op::logsumexp, input.view(), {1}, output.mutable_view);
      EXPECT_TRUE(expected.met_by(output)) << table->name;
    }
  }
}

}  // namespace
}  // namespace tenfold::test
