#pragma once

#include "algebra/math.hpp"

TENFOLD_BEFORE_LANES();
namespace tenfold::TENFOLD_LANES {  // NOLINT(modernize-concat-nested-namespaces)

/// Elements times 2 to the minus this leave room for 2^63 of the largest float64: in a sum, and in
/// a sum of squares. The inverse of the second makes the square of the smallest a normal number.
inline constexpr int kExponentOfSums = 66;
inline constexpr int kExponentOfSquares = 600;

/// A state of float64 elements that no merge takes out of range, for the back ends that cannot read
/// their input twice. Its last plane is an even exponent e, and the rest is the `Inner` state of
/// the elements times 2^-e. A merge takes the larger exponent, and raises it if it must.
///
/// `kPower` is 2 if `Inner` is a plain total but its terms are squares.
template <class Inner, int kRaised, int kPower = 1>
struct Scaled : Inner {
  static constexpr std::size_t kExponent = Inner::Vector::kPlanes;
  using Vector = Planes<double, kExponent + 1>;

  static TENFOLD_INLINE Vector at(const typename Inner::Vector& state, Vec<double> exponent) {
    return joined(state, Planes<double, 1>{exponent});
  }
  static TENFOLD_INLINE Vector identity() { return at(Inner::identity(), splat(-1000.0)); }
  static TENFOLD_INLINE Vec<double> exponent(const Vector& state) { return state.plane[kExponent]; }

  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    if (in_all_lanes<double>(exponent(a) == exponent(b))) [[likely]] {
      const auto merged = Inner::merge(part_of<Inner>(a), part_of<Inner>(b));
      if (in_all_lanes<double>(Inner::is_in_range(merged))) return at(merged, exponent(a));
    }
    return merge_rescaling(a, b);
  }

 private:
  static TENFOLD_NOINLINE Vector merge_rescaling(const Vector a, const Vector b) {
    auto common = greater(exponent(a), exponent(b));
    const auto raised = zero_unless(common >= splat(0.0), greater(common, splat<double>(kRaised)));
    common = choose(Inner::is_in_range(Inner::merge(lowered(a, common), lowered(b, common))),
                    common, raised);
    return at(Inner::merge(lowered(a, common), lowered(b, common)), common);
  }

  /// It goes in steps of half the difference, since the whole may be past the least power of 2.
  static TENFOLD_INLINE typename Inner::Vector lowered(const Vector& state, Vec<double> to) {
    const auto factor = power_of_two(greater((exponent(state) - to) * splat(0.5), splat(-1022.0)));
    auto inner = part_of<Inner>(state);
    TENFOLD_UNROLL
    for (int step = 0; step < 2 * kPower; ++step) Inner::multiply(inner, factor);
    return inner;
  }
};

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
