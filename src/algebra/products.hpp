#pragma once

#include "algebra/math.hpp"

TENFOLD_BEFORE_LANES();
namespace tenfold::TENFOLD_LANES {

/// A float64 fraction (as bits) and an integer exponent, so that no partial product leaves the
/// range. The fraction is in [1, 2), or is zero, infinite or NaN, and then the exponent is moot.
struct ScaledProduct {
  using Lane = std::int64_t;
  using Vector = Planes<Lane, 2>;
  static TENFOLD_INLINE Vector identity() { return {as<Lane>(splat(1.0)), splat(Lane{0})}; }
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    return split(fraction(a) * fraction(b), a.plane[1] + b.plane[1]);
  }
  static TENFOLD_INLINE Vec<double> fraction(const Vector& state) {
    return as<double>(state.plane[0]);
  }

  /// x * 2^exponent, exactly. At the ends of float64's range the fraction is in [2^-52, 4).
  static TENFOLD_INLINE Vector split(Vec<double> x, Vec<Lane> exponent) {
    const auto rounded_down = as<double>(as<Lane>(x) & as<Lane>(splat(kInfinity<double>)));
    const auto power = as<Lane>(lesser(greater(rounded_down, splat(0x1p-1022)), splat(0x1p1022)));
    const auto inverse = as<double>(splat(Lane{2046} << 52) - power);
    const auto field = as<Lane>(shift_right<52>(as<std::uint64_t>(power)));
    return {as<Lane>(x * inverse), exponent - splat(Lane{1023}) + field};
  }
};

/// It scales in two steps, of which only the second can round.
TENFOLD_INLINE Vec<double> finish_product(const ScaledProduct::Vector& state,
                                          const Settings& /*settings*/) {
  const auto exponent =
      lesser(greater(state.plane[1], splat<std::int64_t>(-2000)), splat<std::int64_t>(2000));
  const auto half = shift_right<1>(exponent);
  return canonical(ScaledProduct::fraction(state) * power_of_two(small_to_float<double>(half)) *
                   power_of_two(small_to_float<double>(exponent - half)));
}

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
