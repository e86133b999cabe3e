#include "core/real.hpp"

#include <gtest/gtest.h>

#include <cfenv>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

namespace tenfold {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();

template <class Float>
bool is_same(Float a, Float b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

TEST(Real, HoldsEveryElementAndRoundsOnce) {
  constexpr auto kGreatest = std::numeric_limits<std::uint64_t>::max();
  constexpr auto kLeast = std::numeric_limits<std::int64_t>::min();
  EXPECT_EQ(static_cast<std::uint64_t>(Real(kGreatest)), kGreatest);
  EXPECT_EQ(static_cast<std::int64_t>(Real(kLeast + 1) - 1), kLeast);
  EXPECT_EQ(static_cast<int>(Real(-2.75)), -2);
  EXPECT_EQ(static_cast<double>(Real(0x1p-1074) * 0x1p-1074 / 0x1p-1074), 0x1p-1074);
  // By way of a double, this would be a tie, and go down.
  EXPECT_EQ(static_cast<float>(Real(1) + 0x1p-24 + 0x1p-60), 1 + 0x1p-23F);
  EXPECT_EQ(static_cast<double>(ldexp(Real(1) + 0x1p-60, -1075)), 0x1p-1074);
  std::feclearexcept(FE_OVERFLOW);
  EXPECT_EQ(static_cast<double>(Real(-0x1p1000) * 0x1p24), -kInf);
  EXPECT_NE(std::fetestexcept(FE_OVERFLOW), 0);
}

#if defined(__x86_64__)
/// x87's floats have the same precision. Runs of equal bits make the ties and the long carries.
TEST(Real, HasTheBitsOfTheCpusOwnExtendedFloats) {
  std::mt19937_64 random(1);
  std::vector<long double> values = {0.0L, -0.0L, HUGE_VALL, -HUGE_VALL, std::nanl(""),
                                     1,    -1,    0.5L,      -2.5L};
  while (values.size() < 700) {
    const std::uint64_t run = ~std::uint64_t{0} >> random() % 64 << random() % 64;
    const std::uint64_t digits = (random() % 3 == 0 ? random() : run) ^ random() % 4;
    const int spread = random() % 8 == 0 ? 1200 : 70;
    const int power = static_cast<int>(random() % (2 * spread)) - spread - 64;
    values.push_back(std::ldexp(random() % 2 == 0 ? 1.0L * digits : -1.0L * digits, power));
  }
  const auto equals = [](Real got, long double expected) {
    return is_same(static_cast<long double>(got), expected);
  };
  for (const long double a : values) {
    const Real x = a;
    ASSERT_TRUE(is_same(static_cast<double>(x), static_cast<double>(a))) << a;
    ASSERT_TRUE(is_same(static_cast<float>(x), static_cast<float>(a))) << a;
    ASSERT_TRUE(equals(sqrt(x), std::sqrt(a)) && equals(trunc(x), std::trunc(a))) << a;
    ASSERT_TRUE(std::isnan(a) || round(x) == std::round(a)) << a;
    for (const long double b : values) {
      const Real y = b;
      ASSERT_TRUE(equals(x + y, a + b) && equals(x - y, a - b) && equals(x * y, a * b) &&
                  equals(x / y, a / b) && (x <=> y) == (a <=> b) && (x == y) == (a == b))
          << std::hexfloat << a << " and " << b;
    }
  }
}
#endif

}  // namespace
}  // namespace tenfold
