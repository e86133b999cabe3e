#include "algebra/long_total.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "support/random_case.hpp"

namespace tenfold::test {
namespace {

TEST(LongTotal, KeepsTheLeastProductUnderTheGreatest) {
  constexpr double kLeast = std::numeric_limits<double>::denorm_min();
  constexpr double kGreatest = std::numeric_limits<double>::max();
  LongTotal total;
  total.add_product(kGreatest, kGreatest);
  total.add_product(-kLeast, kLeast);
  total.add_product(kGreatest, -kGreatest);
  EXPECT_EQ(total.value(), -0x1p-2148L);
}

/// A product less its rounded value is what a fused multiply-add gives.
TEST(LongTotal, HoldsEveryBitOfAProduct) {
  Random random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const auto draw = [&] {
      return std::ldexp(static_cast<double>(random.unit() - 0.5L),
                        static_cast<int>(random.below(800) - 400));
    };
    const double a = draw();
    const double b = draw();
    LongTotal total;
    total.add_product(a, b);
    total.add_product(a * b, -1);
    ASSERT_EQ(total.value(), std::fma(a, b, -(a * b)));
  }
}

}  // namespace
}  // namespace tenfold::test
