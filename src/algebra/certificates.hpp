#pragma once

// Proofs that a sum of float32 or of narrower floats, added in float64, rounds as the exact sum
// would. Below, u is 2^-53.
//
// If no addition of a piece rounded, its error is 0. Otherwise the piece is read again for its
// `Magnitudes`, which bound the error. A result stands if both ends of that bound give the same
// result, and is otherwise found again as an `ExactTotal`.

#include "algebra/totals.hpp"

TENFOLD_BEFORE_LANES();
// NOLINTNEXTLINE(modernize-concat-nested-namespaces): the macro may name two.
namespace tenfold::TENFOLD_LANES {

/// The sum of the elements' magnitudes, to within 1%, and the least of them that is not 0.
struct Magnitudes {
  using Lane = double;
  using Vector = Planes<double, 2>;

  static TENFOLD_INLINE Vector identity() { return {splat(0.0), splat(kInfinity<double>)}; }
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    return {a.plane[0] + b.plane[0], lesser(a.plane[1], b.plane[1])};
  }
};

/// No partial sum exceeds the sum of the magnitudes, S, so an addition loses at most u S. Each is a
/// multiple of the least element's last bit, so none rounds if S is under 2^29 times that element.
TENFOLD_INLINE Vec<double> finish_error_bound(const Magnitudes::Vector& state,
                                              const Settings& /*settings*/) {
  const auto most = state.plane[0] * splat(1.01);
  return zero_unless(most > state.plane[1] * splat(0x1p29), most * splat(0x1p-53));
}

/// A total, and in one more plane the sum of its pieces' error bounds and of what merging them
/// lost.
template <class Inner>
struct BoundedTotal : Inner {
  static constexpr std::size_t kBound = Inner::Vector::kPlanes;
  using Vector = Planes<double, kBound + 1>;

  static TENFOLD_INLINE Vector identity() {
    return joined(Inner::identity(), Planes<double, 1>{splat(0.0)});
  }
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    const auto lost = magnitude(two_sum(Inner::total(a), Inner::total(b)).low);
    return joined(Inner::merge(part_of<Inner>(a), part_of<Inner>(b)),
                  Planes<double, 1>{a.plane[kBound] + b.plane[kBound] + lost});
  }

  /// Whether each result is certain without a look at its ends. An exact total that is divided by a
  /// count under 2^28 and then narrowed rounds as if once.
  static TENFOLD_INLINE bool are_all_exact(const Vector& state, const Settings& settings) {
    return in_all_lanes<double>(state.plane[kBound] == splat(0.0)) && !may_round_twice(settings);
  }

  /// Two values between which the exact result lies, if no term met more than `chain` additions in
  /// its piece. They are equal if it is certain, as it is where the total is not finite.
  static TENFOLD_INLINE TwoDoubles ends(const Vector& state, double chain,
                                        const Settings& settings) {
    const auto total = Inner::total(state);
    const auto bound = state.plane[kBound];
    // The second term covers the roundings of this function.
    const auto slack = zero_unless(bound >= splat(may_round_twice(settings) ? 0 : 0x1p-1022),
                                   magnitude(total) * splat(0x1p-50));
    const auto error = zero_unless(is_finite(total), bound * splat(1.001 * chain) + slack);
    if (settings.finisher != Finisher::divide_by_count) return {total + error, total - error};
    const auto divisor = greater(count_of<Inner>(part_of<Inner>(state), settings), splat(1.0));
    return {(total + error) / divisor, (total - error) / divisor};
  }

 private:
  static TENFOLD_INLINE bool may_round_twice(const Settings& settings) {
    return settings.finisher == Finisher::divide_by_count && settings.set_size >= 1 << 28;
  }
};

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
