#pragma once

// The value between two elements that a quantile asks for, rounded once.

#include "algebra/math.hpp"

TENFOLD_BEFORE_LANES();
// NOLINTNEXTLINE(modernize-concat-nested-namespaces): the macro may name two.
namespace tenfold::TENFOLD_LANES {

/// a b and the error of its rounding, which is exact unless something leaves the normal range.
template <bool kHasFma>
TENFOLD_INLINE TwoDoubles two_product(Vec<double> a, Vec<double> b) {
  const auto product = a * b;
  if constexpr (kHasFma) return {product, mul_add(a, b, negated(product))};
  // Halves of 26 bits have exact products.
  const auto x = a * splat(0x1p27 + 1) - (a * splat(0x1p27 + 1) - a);
  const auto y = b * splat(0x1p27 + 1) - (b * splat(0x1p27 + 1) - b);
  return {product, ((x * y - product) + x * (b - y) + (a - x) * y) + (a - x) * (b - y)};
}

struct Interpolated {
  Vec<double> value;
  /// Elsewhere `exactly_interpolated` must find the value.
  Mask<double> is_certain;
};

/// What `exactly_interpolated` gives, for a <= b. Their low parts are 0, but for integers that a
/// double cannot hold. A fraction of 0 gives a, one infinite neighbour wins, and two of different
/// signs give NaN, as does a fraction that is NaN.
template <bool kHasFma>
TENFOLD_INLINE Interpolated interpolated(const TwoDoubles& a, const TwoDoubles& b,
                                         Vec<double> fraction, bool to_odd) {
  const auto zero = splat(0.0);
  const TwoDoubles gap = two_sum(b.high, negated(a.high));
  const TwoDoubles step = two_product<kHasFma>(gap.high, fraction);
  const TwoDoubles sum = two_sum(a.high, step.high);
  const auto gap_low = gap.low + (b.low - a.low);
  const TwoDoubles small = two_product<kHasFma>(gap_low, fraction);
  const TwoDoubles lows = two_sum(step.low, small.high);
  const TwoDoubles with_a = two_sum(lows.high, a.low);
  const TwoDoubles rest = two_sum(sum.low, with_a.high);
  const TwoDoubles found = two_sum(sum.high, rest.high);

  // Only the steps with the small terms round. Halfway between two floats is often a tie, which no
  // bound could settle, but then none of them does.
  const auto lost =
      (magnitude(small.low) + magnitude(lows.low)) + (magnitude(with_a.low) + magnitude(rest.low));
  const auto is_exact =
      both(lost == zero, either(gap_low == zero, magnitude(small.high) > splat(0x1p-900)));
  const auto others = magnitude(step.low) + magnitude(small.high) + magnitude(a.low);
  const auto error = (others + magnitude(sum.low)) * splat(0x1p-50) + splat(0x1p-1022);
  auto value = found.high;
  auto is_clear = (value + (found.low + error)) == (value + (found.low - error));
  if (to_odd) {
    using Bits = std::uint64_t;
    const auto bits = as<Bits>(value);
    // The side on which the rest lies matters only at a tie of the narrower type, whose low bits
    // are 0.
    const auto may_tie = mask_for<double>((bits & splat(Bits{0xFFFFFFF})) == splat(Bits{0}));
    const auto distance_from_tie = choose(may_tie, magnitude(found.low), splat(kInfinity<double>));
    is_clear = both((error < magnitude(value) * splat(0x1p-54)), (distance_from_tie > error));
    const auto towards_zero = shift_right<63>(as<Bits>(found.low) ^ bits);
    value = choose(found.low == zero, value, as<double>((bits - towards_zero) | splat(Bits{1})));
  }
  const auto is_normal =
      either(magnitude(step.high) > splat(0x1p-900), either(gap.high == zero, fraction == zero));
  const auto is_found =
      both(both(either(is_exact, is_clear), is_normal), is_finite(found.high + found.low));

  const auto is_a = both(fraction == zero, a.low == zero);
  const auto is_b =
      both(both(a.high == b.high, b.low == zero), both(a.low == zero, fraction > zero));
  const auto half_sum = a.high * splat(0.5) + b.high * splat(0.5) + fraction;
  const auto is_special = either(is_nan(half_sum), magnitude(half_sum) == splat(kInfinity<double>));
  return {
      canonical(choose(is_a, a.high, choose(is_b, b.high, choose(is_special, half_sum, value)))),
      either(either(is_a, is_b), either(is_special, is_found))};
}

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
