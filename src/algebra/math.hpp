#pragma once

// The exponential, the logarithm and the error-free steps that the bounds rest on. Highway's Exp
// drops NaN and its Log is 4 ulp off, so these are our own.

#include <numbers>

#include "algebra/lanes.hpp"

TENFOLD_BEFORE_LANES();
// NOLINTNEXTLINE(modernize-concat-nested-namespaces): the macro may name two.
namespace tenfold::TENFOLD_LANES {

/// ln 2 in two parts. The first is short enough for its product with any exponent to be exact.
// NOLINTBEGIN(modernize-use-std-numbers)
template <class T>
inline constexpr T kLn2High = static_cast<T>(sizeof(T) == 4 ? 0x1.62e4p-1 : 0x1.62e42feep-1);
template <class T>
inline constexpr T kLn2Low =
    static_cast<T>(sizeof(T) == 4 ? 0x1.7f7d1cf79abcap-20 : 0x1.a39ef35793c76p-33);
// NOLINTEND(modernize-use-std-numbers)

template <class T>
inline constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
template <class T>
inline constexpr int kExponentBias = std::numeric_limits<T>::max_exponent - 1;

/// Adding this rounds a small number to an integer, which then sits in the low bits.
template <class T>
inline constexpr T kRounder = static_cast<T>(std::uint64_t{3} << (kFractionBits<T> - 1));

/// An integer below 2^22 as a float32, or one below 2^51 as a float64, without the conversion that
/// AVX2 lacks.
template <class T>
TENFOLD_INLINE Vec<T> small_to_float(Vec<Signed<T>> integer) {
  const auto rounder = splat<T>(kRounder<T>);
  return as<T>(integer + as<Signed<T>>(rounder)) - rounder;
}

/// Limits `x` to [low, high], and keeps a NaN.
template <class V>
TENFOLD_INLINE V clamp_keeping_nan(V x, V low, V high) {
  return lesser_number(high, greater_number(low, x));
}

/// The coefficients come highest first.
template <class V, class T, class... Rest>
TENFOLD_INLINE V polynomial(V x, T highest, Rest... rest) {
  V sum = splat(highest);
  ((sum = mul_add(sum, x, splat(rest))), ...);
  return sum;
}

/// e^r for |r| <= ln 2 / 2: a minimax fit, within 1.6 * 2^-24 before rounding. It is summed as a
/// tree, since the length of the chain, not the number of operations, limits its speed.
TENFOLD_INLINE Vec<float> exp_near_zero(Vec<float> r) {
  // The addition changes no result. It keeps the square of a tiny r from being subnormal, which is
  // slow.
  const auto square = mul_add(r, r, splat(0x1p-100F));
  const auto low = polynomial(r, 0x1.fffdc4p-2F, 0x1.fffff6p-1F);
  const auto high =
      mul_add(square, splat(0x1.0fa80ep-7F), polynomial(r, 0x1.573a84p-5F, 0x1.555a6cp-3F));
  return mul_add(mul_add(square, high, low), r, splat(1.0F));
}

/// The same by Taylor's series, within 2^-57 before rounding.
TENFOLD_INLINE Vec<double> exp_near_zero(Vec<double> r) {
  return polynomial(r, 1. / 6227020800, 1. / 479001600, 1. / 39916800, 1. / 3628800, 1. / 362880,
                    1. / 40320, 1. / 5040, 1. / 720, 1. / 120, 1. / 24, 1. / 6, 1. / 2, 1.0, 1.0);
}

/// Here `biased_exp` gives exactly 0, since the exponent's field becomes 0. Below, it is wrong.
template <class T, int kBias = 0>
inline constexpr T kExpFloor = static_cast<T>(-(kExponentBias<T> + kBias) * std::numbers::ln2);

/// e^x * 2^kBias, where that is a normal number, and NaN for NaN. It is exact at 0.
template <int kBias = 0, class V>
TENFOLD_INLINE V biased_exp(V x) {
  using T = LaneOf<V>;
  const V rounder = splat<T>(kRounder<T> + kExponentBias<T> + kBias);
  const V biased = mul_add(x, splat(std::numbers::log2e_v<T>), rounder);
  const V k = biased - rounder;
  const V r = neg_mul_add(k, splat(kLn2Low<T>), neg_mul_add(k, splat(kLn2High<T>), x));
  return exp_near_zero(r) * as<T>(shift_left<kFractionBits<T>>(as<Unsigned<T>>(biased)));
}

/// e^x for x <= 0, and 0 where that is below the normal numbers.
template <class V>
TENFOLD_INLINE V exp_of_negative(V x) {
  return biased_exp(greater_number(splat(kExpFloor<LaneOf<V>>), x));
}

/// 2^exponent for whole exponents from -1022 to 1023.
TENFOLD_INLINE Vec<double> power_of_two(Vec<double> exponent) {
  const auto biased = exponent + splat(kRounder<double> + kExponentBias<double>);
  return as<double>(shift_left<52>(as<std::uint64_t>(biased)));
}

/// A value as the unevaluated sum of two doubles.
struct TwoDoubles {
  Vec<double> high;
  Vec<double> low;
};

/// a + b, and the exact error of its rounding.
TENFOLD_INLINE TwoDoubles two_sum(Vec<double> a, Vec<double> b) {
  const auto sum = a + b;
  const auto b_share = sum - a;
  return {sum, (a - (sum - b_share)) + (b - b_share)};
}

/// total - quotient count, exactly, for a whole count under 2^50 and a quotient that is within a
/// few ulps.
TENFOLD_INLINE Vec<double> remainder_of(Vec<double> total, Vec<double> quotient,
                                        Vec<double> count) {
  if constexpr (kHasFusedMultiplyAdd) return neg_mul_add(quotient, count, total);
  const auto leading_bits = splat(~std::uint64_t{0} << 27U);
  const auto high = as<double>(as<std::uint64_t>(quotient) & leading_bits);
  const auto many = as<double>(as<std::uint64_t>(count) & leading_bits);
  return total - high * many - high * (count - many) - (quotient - high) * many -
         (quotient - high) * (count - many);
}

/// A double of 14 bits that rounds to either 16-bit float as x does. See `round_to_odd`.
TENFOLD_INLINE Vec<double> shortened_to_odd(Vec<double> x) {
  const auto bits = as<std::uint64_t>(x);
  const auto dropped = splat(std::uint64_t{kBitsBelowOdd});
  return as<double>((bits | ((bits & dropped) + dropped)) & splat(~kBitsBelowOdd));
}

/// A sum with its rounding errors added back. Beside an infinite sum, the errors are NaN.
TENFOLD_INLINE Vec<double> corrected(Vec<double> sum, Vec<double> errors) {
  return sum + zero_unless(is_finite(sum), errors);
}

/// ln(x * 2^exponent) for a positive normal x, within 2^-52. The high part is exact.
TENFOLD_INLINE TwoDoubles split_log(Vec<double> x, Vec<double> exponent) {
  // x = m * 2^k with m in [sqrt(1/2), sqrt(2)).
  using Bits = std::uint64_t;
  const auto one = splat(1.0);
  const auto lift = as<Bits>(one) - as<Bits>(splat(0.7071067811865476));
  const auto field = shift_right<52>(as<Bits>(x) + lift);
  const auto m = as<double>(as<Bits>(x) - shift_left<52>(field) + as<Bits>(one));
  const auto k = as<double>(field | as<Bits>(splat(0x1p52))) -
                 splat(0x1p52 + kExponentBias<double>) + exponent;

  // ln(1 + f) = 2 atanh(s) with s = f / (2 + f); and 2 s = f - s f.
  const auto f = m - one;
  const auto s = f / (m + one);
  const auto z = s * s;
  const auto series = polynomial(z, 2. / 21, 2. / 19, 2. / 17, 2. / 15, 2. / 13, 2. / 11, 2. / 9,
                                 2. / 7, 2. / 5, 2. / 3);
  const auto log_m = neg_mul_add(s, neg_mul_add(z, series, f), f);
  return {k * splat(kLn2High<double>), mul_add(k, splat(kLn2Low<double>), log_m)};
}

/// ln(1 + x) for a finite x >= 0. What the addition loses comes back through the logarithm's slope,
/// so a small result keeps its digits.
TENFOLD_INLINE TwoDoubles split_log_one_plus(Vec<double> x) {
  const auto sum = splat(1.0) + x;
  const TwoDoubles log = split_log(sum, splat(0.0));
  return {log.high, log.low + (x - (sum - splat(1.0))) / sum};
}

/// ln(1 + a / b) with one division, for a >= 0 and a normal b > 0. It is within 2^-30, and within
/// 2^-30 of its own size.
TENFOLD_INLINE Vec<double> rough_log_one_plus(Vec<double> a, Vec<double> b) {
  // The bits of a double are its base-2 logarithm to within 0.087, so k leaves (a + b) / (b 2^k)
  // within 2^0.587 of 1, and s below 0.201.
  using Bits = std::uint64_t;
  const auto sum = a + b;
  const auto k = shift_right<52>(as<Bits>(sum) - as<Bits>(b) + splat(Bits{1} << 51U));
  const auto scaled = as<double>(as<Bits>(b) + shift_left<52>(k));
  const auto s = ((b - scaled) + a) / (sum + scaled);
  const auto doublings = as<double>(k | as<Bits>(splat(0x1p52))) - splat(0x1p52);
  return mul_add(s, polynomial(s * s, 2. / 11, 2. / 9, 2. / 7, 2. / 5, 2. / 3, 2.0),
                 doublings * splat(std::numbers::ln2));
}

/// ln(x * 2^exponent) for any x.
TENFOLD_INLINE Vec<double> scaled_log(Vec<double> x, Vec<double> exponent) {
  const auto tiny = x < splat(0x1p-1022);
  const TwoDoubles parts =
      split_log(choose(tiny, x * splat(0x1p64), x), exponent - zero_unless(tiny, splat(64.0)));
  auto result = choose(x < splat(kInfinity<double>), parts.high + parts.low, x);
  result = choose(x == splat(0.0), splat(-kInfinity<double>), result);
  return choose(x < splat(0.0), splat(kNaN<double>), result);
}

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
