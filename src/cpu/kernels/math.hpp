#pragma once

// Highway's Exp drops NaN and its Log is 4 ulp off, so the bounds need these instead.

#include <numbers>

#include "cpu/kernels/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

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

/// An integer below 2^22 as a float of its width, without the conversion that AVX2 lacks.
template <class T>
HWY_INLINE Vec<T> small_to_float(Vec<Signed<T>> integer) {
  const Vec<T> rounder = splat(kRounder<T>);
  return hn::Sub(as<T>(hn::Add(integer, as<Signed<T>>(rounder))), rounder);
}

template <class V, class T, std::size_t kCount>
HWY_INLINE V polynomial(V x, const T (&highest_first)[kCount]) {
  V sum = splat(highest_first[0]);
  TENFOLD_UNROLL
  for (std::size_t i = 1; i < kCount; ++i) sum = hn::MulAdd(sum, x, splat(highest_first[i]));
  return sum;
}

/// `scale` e^r for |r| <= ln 2 / 2: a minimax fit, within 1.6 * 2^-24 before rounding. It is summed
/// as a tree, since the length of the chain, not the number of operations, limits its speed.
HWY_INLINE Vec<float> scaled_exp(Vec<float> r, Vec<float> scale) {
  const auto square = hn::Mul(r, r);
  const auto low = hn::MulAdd(r, splat(0x1.fffdc4p-2F), splat(0x1.fffff6p-1F));
  const auto high = hn::MulAdd(square, splat(0x1.0fa80ep-7F),
                               hn::MulAdd(r, splat(0x1.573a84p-5F), splat(0x1.555a6cp-3F)));
  return hn::Mul(hn::MulAdd(hn::MulAdd(square, high, low), r, splat(1.0F)), scale);
}

/// The same by Taylor's series, within 2^-57 before rounding.
HWY_INLINE Vec<double> scaled_exp(Vec<double> r, Vec<double> scale) {
  static constexpr double kTerms[] = {
      1. / 6227020800, 1. / 479001600, 1. / 39916800, 1. / 3628800, 1. / 362880,
      1. / 40320,      1. / 5040,      1. / 720,      1. / 120,     1. / 24,
      1. / 6,          1. / 2,         1.0,           1.0};
  return hn::Mul(polynomial(r, kTerms), scale);
}

/// e^x * 2^kBias, where that is a normal number, and NaN for NaN. It is exact at 0.
template <int kBias = 0, class V>
HWY_INLINE V biased_exp(V x) {
  using T = hn::TFromV<V>;
  const V rounder = splat<T>(kRounder<T> + kExponentBias<T> + kBias);
  const V biased = hn::MulAdd(x, splat(std::numbers::log2e_v<T>), rounder);
  const V k = hn::Sub(biased, rounder);
  const V r = hn::NegMulAdd(k, splat(kLn2Low<T>), hn::NegMulAdd(k, splat(kLn2High<T>), x));
  const V power = as<T>(hn::ShiftLeft<kFractionBits<T>>(as<Unsigned<T>>(biased)));
  return scaled_exp(r, power);
}

/// e^x for x <= 0, and 0 where that is below the normal numbers.
template <class V>
HWY_INLINE V exp_of_negative(V x) {
  using T = hn::TFromV<V>;
  const V floor = splat(static_cast<T>(sizeof(T) == 4 ? -88 : -709.2));
  return biased_exp(greater_number(floor, x));
}

/// 2^exponent for exponents from -1022 to 1023.
HWY_INLINE Vec<double> power_of_two(Vec<std::int64_t> exponent) {
  return as<double>(hn::ShiftLeft<52>(hn::Add(exponent, splat<std::int64_t>(1023))));
}

/// A value as the unevaluated sum of two doubles.
struct TwoDoubles {
  Vec<double> high;
  Vec<double> low;
};

/// a + b, and the exact error of its rounding.
HWY_INLINE TwoDoubles two_sum(Vec<double> a, Vec<double> b) {
  const auto sum = hn::Add(a, b);
  const auto b_share = hn::Sub(sum, a);
  return {sum, hn::Add(hn::Sub(a, hn::Sub(sum, b_share)), hn::Sub(b, b_share))};
}

/// ln(x * 2^exponent) for a positive normal x, within 2^-52. The high part is exact.
HWY_INLINE TwoDoubles split_log(Vec<double> x, Vec<double> exponent) {
  // x = m * 2^k with m in [sqrt(1/2), sqrt(2)).
  const auto one = splat(1.0);
  const auto lift = hn::Sub(as<std::uint64_t>(one), as<std::uint64_t>(splat(0.7071067811865476)));
  const auto field = hn::ShiftRight<52>(hn::Add(as<std::uint64_t>(x), lift));
  const auto m = as<double>(
      hn::Add(hn::Sub(as<std::uint64_t>(x), hn::ShiftLeft<52>(field)), as<std::uint64_t>(one)));
  const auto k = hn::Add(
      hn::Sub(hn::Or(as<double>(field), splat(0x1p52)), splat(0x1p52 + kExponentBias<double>)),
      exponent);

  // ln(1 + f) = 2 atanh(s) with s = f / (2 + f); and 2 s = f - s f.
  static constexpr double kTerms[] = {2. / 21, 2. / 19, 2. / 17, 2. / 15, 2. / 13,
                                      2. / 11, 2. / 9,  2. / 7,  2. / 5,  2. / 3};
  const auto f = hn::Sub(m, one);
  const auto s = hn::Div(f, hn::Add(m, one));
  const auto z = hn::Mul(s, s);
  const auto log_m = hn::NegMulAdd(s, hn::NegMulAdd(z, polynomial(z, kTerms), f), f);
  return {hn::Mul(k, splat(kLn2High<double>)), hn::MulAdd(k, splat(kLn2Low<double>), log_m)};
}

/// ln(a / b) within 2^-30, with one division, for normal numbers a >= b > 0. It is 0 for a = b.
HWY_INLINE Vec<double> rough_log_ratio(Vec<double> a, Vec<double> b) {
  // The bits of a double are its base-2 logarithm to within 0.087, so k leaves a / (b 2^k) within
  // 2^0.587 of 1, and s below 0.201.
  using Bits = std::uint64_t;
  const auto k =
      hn::ShiftRight<52>(hn::Add(hn::Sub(as<Bits>(a), as<Bits>(b)), splat(Bits{1} << 51U)));
  const auto scaled = as<double>(hn::Add(as<Bits>(b), hn::ShiftLeft<52>(k)));
  const auto s = hn::Div(hn::Sub(a, scaled), hn::Add(a, scaled));
  static constexpr double kTerms[] = {2. / 11, 2. / 9, 2. / 7, 2. / 5, 2. / 3, 2};
  const auto doublings = hn::Sub(hn::Or(as<double>(k), splat(0x1p52)), splat(0x1p52));
  return hn::MulAdd(s, polynomial(hn::Mul(s, s), kTerms),
                    hn::Mul(doublings, splat(std::numbers::ln2)));
}

/// ln(x * 2^exponent) for any x.
HWY_INLINE Vec<double> scaled_log(Vec<double> x, Vec<double> exponent) {
  const auto tiny = hn::Lt(x, splat(std::numeric_limits<double>::min()));
  const TwoDoubles parts = split_log(hn::IfThenElse(tiny, hn::Mul(x, splat(0x1p64)), x),
                                     hn::Sub(exponent, hn::IfThenElseZero(tiny, splat(64.0))));
  const auto zero = splat(0.0);
  auto result = hn::IfThenElse(hn::Lt(x, splat(kInfinity<double>)), parts.high + parts.low, x);
  result = hn::IfThenElse(hn::Eq(x, zero), splat(-kInfinity<double>), result);
  return hn::IfThenElse(hn::Lt(x, zero), hn::NaN(Tag<double>()), result);
}

/// Maps a float's bits to a signed integer with the same order, and back. -0 comes before +0.
template <class V>
HWY_INLINE V toggle_order(V bits) {
  using Key = hn::TFromV<V>;
  return hn::Xor(bits, as<Key>(hn::ShiftRight<1>(as<Unsigned<Key>>(hn::BroadcastSignBit(bits)))));
}

/// An integer with the order of `x`, and the greatest of all where `is_nan`.
template <class V, class M>
HWY_INLINE auto order_key(V x, M is_nan) {
  using Key = Signed<hn::TFromV<V>>;
  return hn::IfThenElse(hn::RebindMask(Tag<Key>(), is_nan), splat(std::numeric_limits<Key>::max()),
                        toggle_order(as<Key>(x)));
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
