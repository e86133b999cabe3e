#pragma once

// Arithmetic on unevaluated sums of two floats.

#include <cmath>

#include "cuda/portable.hpp"

namespace tenfold::cuda {

template <class T = double>
struct Pair {
  T high;
  T low;
};

/// Exactly.
template <class T>
TENFOLD_HOT Pair<T> two_sum(T a, T b) {
  const T sum = a + b;
  const T from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

/// `high` stays the plain sum, so it is right for infinities too.
TENFOLD_HOT Pair<> operator+(Pair<> a, Pair<> b) {
  const Pair<> sum = two_sum(a.high, b.high);
  return {sum.high, sum.low + (a.low + b.low)};
}

TENFOLD_HOT Pair<> operator*(Pair<> a, Pair<> b) {
  const double product = a.high * b.high;
  return {product, std::fma(a.high, b.high, -product) + std::fma(a.high, b.low, a.low * b.high)};
}

/// With `low` at most half an ulp of `high`.
TENFOLD_HOT Pair<> tidy(Pair<> a) { return two_sum(a.high, a.low); }

TENFOLD_HOT Pair<> times_power_of_two(Pair<> a, double power) {
  return {a.high * power, a.low * power};
}

TENFOLD_HOT double value_of(Pair<> a) { return std::isfinite(a.high) ? a.high + a.low : a.high; }

/// offset + ln(x 2^exponent), with one rounding of note, however much cancels.
TENFOLD_COLD double offset_logarithm(double offset, Pair<> x, int exponent) {
  if (!(value_of(x) > 0) || !std::isfinite(x.high)) return std::log(value_of(x));
  x = tidy(x);
  int own = 0;
  double fraction = std::frexp(x.high, &own);
  if (fraction < 0.75) {
    fraction *= 2;
    --own;
  }
  // The first part of ln 2 has 32 bits, so its product is exact.
  const double power = own + exponent;
  const Pair<> sum = two_sum(offset, power * 0x1.62E42FEEp-1);  // NOLINT(*-use-std-numbers)
  return sum.high +
         (sum.low + (std::log(fraction) + (power * 0x1.A39EF35793C76p-33 + x.low / x.high)));
}

/// A float64 is scaled by 2^(-700 level) before it is added or squared. The level, from -1 to 1,
/// only rises, and what then underflows is far below the error bound.
struct Level {
  static constexpr int kBits = 700;

  TENFOLD_HOT static int of(double x) {
    return std::fabs(x) > 0x1p350 ? 1 : std::fabs(x) > 0x1p-350 ? 0 : -1;
  }
  TENFOLD_HOT static double factor(int level) {
    return level == 0 ? 1 : level > 0 ? 0x1p-700 : 0x1p700;
  }
  TENFOLD_HOT static Pair<> lowered(Pair<> a, int steps) {
    for (; steps > 0; --steps) a = times_power_of_two(a, 0x1p-700);
    return a;
  }
};

}  // namespace tenfold::cuda
