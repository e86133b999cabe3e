#pragma once

// A sum as two doubles, with a bound on what they leave out, and its correctly rounded results.
// Below, u is 2^-53.
//
// Where the bound leaves a result in doubt, its finish gives NaN and raises the flag for overflow.
// A real overflow on the way leaves a total that is not finite, and raises the same flag. So after
// a pass that raises it, each result that is not finite must be found again, as a `LongTotal`.

#include "algebra/long_total.hpp"
#include "algebra/totals.hpp"
#include "core/float_flags.hpp"

TENFOLD_BEFORE_LANES();
// NOLINTNEXTLINE(modernize-concat-nested-namespaces): the macro may name two.
namespace tenfold::TENFOLD_LANES {

/// The exact sum is within twice the *slack* of high + low. With ordinary data the slack is 0. If
/// the high part is not finite, the others mean nothing.
struct CertifiedTotal {
  using Lane = double;
  using Vector = Planes<double, 3>;
  enum Plane : std::uint8_t { kHigh, kLow, kSlack };

  static TENFOLD_INLINE Vector identity() { return {splat(0.0), splat(0.0), splat(0.0)}; }
  static TENFOLD_INLINE Vector plus(const Vector& state, Vec<double> x) {
    const TwoDoubles high = two_sum(state.plane[kHigh], x);
    const TwoDoubles low = two_sum(state.plane[kLow], high.low);
    return {high.high, low.high, state.plane[kSlack] + magnitude(low.low)};
  }
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    const TwoDoubles low = two_sum(a.plane[kLow], b.plane[kLow]);
    return plus({a.plane[kHigh], low.high, a.plane[kSlack] + b.plane[kSlack] + magnitude(low.low)},
                b.plane[kHigh]);
  }

  /// Where the merge of two exact pairs is exact too, or is rightly not finite.
  static TENFOLD_INLINE Mask<double> is_whole(const Vector& merged, Vec<double> first_high,
                                              Vec<double> second_high) {
    const auto is_spoiled = either(is_not_finite(first_high), is_not_finite(second_high));
    return either(is_spoiled, both(merged.plane[kSlack] == splat(0.0),
                                   is_finite(merged.plane[kHigh] + merged.plane[kLow])));
  }
};

/// A total over a divisor, as base + rest / divisor, where the rest is within twice the margin.
struct Quotient {
  /// The remainder of a division is a double, so a quotient that is a tie is found exactly, and no
  /// other is rounded onto one. That needs a margin of 0, and that nothing underflows.
  template <bool kDivides>
  static TENFOLD_INLINE Quotient of(const CertifiedTotal::Vector& state, Vec<double> divisor) {
    const auto slack = state.plane[CertifiedTotal::kSlack];
    const TwoDoubles total =
        two_sum(state.plane[CertifiedTotal::kHigh], state.plane[CertifiedTotal::kLow]);
    if constexpr (!kDivides) {
      return {total.high, total.low, slack, total.high, is_finite(total.high)};
    } else {
      const auto base = total.high * (splat(1.0) / divisor);
      const TwoDoubles rest = two_sum(remainder_of(total.high, base, divisor), total.low);
      const auto nearest = base + rest.high / divisor;
      const auto is_normal =
          either(magnitude(base) > splat(0x1p-900), magnitude(total.high) + slack == splat(0.0));
      return {base, rest.high, slack + magnitude(rest.low), nearest,
              both(is_finite(nearest), is_normal)};
    }
  }

  /// A second rounding errs only from a tie of the narrower float, unless the value is that tie.
  [[nodiscard]] TENFOLD_INLINE Mask<double> narrows_rightly(Vec<double> divisor) const {
    const auto below_a_tie = as<std::int64_t>(nearest) & splat(std::int64_t{0xFFFFFFF});
    return either(mask_for<double>(below_a_tie > splat(std::int64_t{0})),
                  both(margin == splat(0.0), (nearest - base) * divisor == rest));
  }

  Vec<double> base;
  Vec<double> rest;
  Vec<double> margin;
  Vec<double> nearest;
  Mask<double> is_in_range;
};

/// `round_once` for a vector in which some total is not exact, or is not finite.
TENFOLD_NOINLINE Vec<double> round_carefully(const CertifiedTotal::Vector state,
                                             Vec<double> divisor, bool divides, bool is_narrowed) {
  const Quotient found =
      divides ? Quotient::of<true>(state, divisor) : Quotient::of<false>(state, divisor);
  const auto share = divides ? splat(1.0) / divisor : divisor;
  // The second term covers the roundings of the two ends.
  const auto width = found.margin * splat(2.0) + magnitude(found.rest) * splat(0x1p-49);
  const auto ends_agree =
      found.base + (found.rest + width) * share == found.base + (found.rest - width) * share;
  auto is_sure = both(found.is_in_range, either(found.margin == splat(0.0), ends_agree));
  if (is_narrowed) is_sure = both(is_sure, found.narrows_rightly(divisor));
  const auto high = state.plane[CertifiedTotal::kHigh];
  const auto is_special = either(is_not_finite(high), divisor == splat(0.0));
  const auto result = choose(is_special, canonical(high * share), found.nearest);
  is_sure = either(is_sure, is_special);
  if (in_all_lanes<double>(is_sure)) return result;

  const auto lanes =
      joined(state, Planes<double, 3>{divisor, result, zero_unless(is_sure, splat(1.0))});
  const auto settle = [is_narrowed](const double* lane, double* settled) {
    if (lane[5] != 0) {
      *settled = lane[4];
    } else if (lane[CertifiedTotal::kSlack] == 0) {
      *settled = round_pair(lane[CertifiedTotal::kHigh], lane[CertifiedTotal::kLow],
                            divisor_of(lane[3]), is_narrowed);
    } else {
      *settled = kNaN<double>;
      FloatFlags::raise_overflow();
    }
  };
  return lane_by_lane<double, 1>(lanes, settle).plane[0];
}

/// A double that converts to the result's dtype as the exact sum or mean would. A total with no
/// slack is never in doubt.
template <bool kDivides>
TENFOLD_INLINE Vec<double> round_once(const CertifiedTotal::Vector& state, Vec<double> count,
                                      bool is_narrowed) {
  if (!kDivides && !is_narrowed) {
    const auto sum = state.plane[CertifiedTotal::kHigh] + state.plane[CertifiedTotal::kLow];
    // Times 0, a sum that is not finite is NaN.
    if (in_all_lanes<double>(mul_add(sum, splat(0.0), state.plane[CertifiedTotal::kSlack]) ==
                             splat(0.0))) [[likely]]
      return sum;
    return round_carefully(state, splat(1.0), false, false);
  }
  const auto divisor = kDivides ? count : splat(1.0);
  const Quotient found = Quotient::of<kDivides>(state, divisor);
  auto is_sure = both(found.is_in_range, found.margin == splat(0.0));
  if (is_narrowed) is_sure = both(is_sure, found.narrows_rightly(divisor));
  if (in_all_lanes<double>(is_sure)) [[likely]]
    return found.nearest;
  return round_carefully(state, divisor, kDivides, is_narrowed);
}

TENFOLD_INLINE Vec<double> round_once(const CertifiedTotal::Vector& state, Vec<double> count,
                                      const Settings& settings) {
  return settings.finisher == Finisher::divide_by_count
             ? round_once<true>(state, count, settings.result_bytes < 8)
             : round_once<false>(state, count, settings.result_bytes < 8);
}

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
