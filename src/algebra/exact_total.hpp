#pragma once

// The exact sum of finite float32 values, and its correctly rounded sum and mean.

#include "algebra/totals.hpp"

TENFOLD_BEFORE_LANES();
// NOLINTNEXTLINE(modernize-concat-nested-namespaces): the macro may name two.
namespace tenfold::TENFOLD_LANES {

/// The sum of its planes, which are digits of 48 bits: plane k is a multiple of 2^(48 k - 150).
/// After `carry`, each but the last is at most half a unit of the next, and has room for 62 more
/// terms. The lowest bit is half of float32's least, and the highest is past 2^63 times its
/// largest.
struct ExactTotal {
  using Lane = double;
  static constexpr std::size_t kDigits = 7;
  using Vector = Planes<double, kDigits>;

  static TENFOLD_INLINE Vector identity() {
    Vector state;
    for (auto& digit : state.plane) digit = splat(0.0);
    return state;
  }
  static TENFOLD_INLINE Vector merge(Vector a, const Vector& b) {
    TENFOLD_UNROLL
    for (std::size_t k = 0; k < kDigits; ++k) a.plane[k] = a.plane[k] + b.plane[k];
    carry(a);
    return a;
  }

  /// Cuts x into digits, from `kTop` down. A float32 has none in the last plane.
  template <std::size_t kTop = kDigits - 2, class Any>
  static TENFOLD_INLINE void add(Any& state, Vec<double> x) {
    if constexpr (kTop > 0) add<kTop - 1>(state, move_to<kTop>(state, x));
    if constexpr (kTop == 0) state.plane[0] = state.plane[0] + x;
  }
  template <std::size_t kFrom = 0, class Any>
  static TENFOLD_INLINE void carry(Any& state) {
    state.plane[kFrom] = move_to<kFrom + 1>(state, state.plane[kFrom]);
    if constexpr (kFrom + 2 < kDigits) carry<kFrom + 1>(state);
  }

  /// After a carry, this has the sign of the sum, and is within 2^-50 of it.
  template <class Any>
  static TENFOLD_INLINE Vec<double> total(const Any& state) {
    auto sum = state.plane[0];
    TENFOLD_UNROLL
    for (std::size_t k = 1; k < kDigits; ++k) sum = sum + state.plane[k];
    return sum;
  }

 private:
  /// A number whose last bit is the unit of digit k.
  static constexpr double rounder(std::size_t k) {
    return k == 0 ? 0x1.8p-98 : rounder(k - 1) * 0x1p48;
  }

  /// Adds to a digit the multiple of its unit that is nearest to x, and returns the rest.
  template <std::size_t kDigit, class Any>
  static TENFOLD_INLINE Vec<double> move_to(Any& state, Vec<double> x) {
    constexpr double kRounding = rounder(kDigit);
    const auto part = (x + splat(kRounding)) - splat(kRounding);
    state.plane[kDigit] = state.plane[kDigit] + part;
    return x - part;
  }
};

/// A value that rounds to the same float32, or narrower float, as the exact result. The estimate
/// tells the nearest number of 25 bits, and exact arithmetic on which side of that it lies.
TENFOLD_INLINE Vec<double> finish_exact_total(const CountedTotal<ExactTotal>::Vector& counted,
                                              const Settings& settings) {
  const auto zero = splat(0.0);
  const auto divisor = settings.finisher == Finisher::divide_by_count
                           ? CountedTotal<ExactTotal>::count(counted)
                           : splat(1.0);
  auto state = part_of<ExactTotal>(counted);
  const auto estimate = ExactTotal::total(state) / divisor;
  const auto power =
      as<double>(as<std::uint64_t>(estimate) & as<std::uint64_t>(splat(kInfinity<double>)));
  const auto spacing = greater(power, splat(0x1p-126)) * splat(0x1p-24);
  const auto nearest = rounded(estimate / spacing) * spacing;
  // Its product with each half of the divisor is exact.
  const auto high = truncated(divisor * splat(0x1p-26)) * splat(0x1p26);
  ExactTotal::add<ExactTotal::kDigits - 1>(state, negated(nearest) * high);
  ExactTotal::add<ExactTotal::kDigits - 1>(state, negated(nearest) * (divisor - high));
  ExactTotal::carry(state);
  const auto excess = ExactTotal::total(state);
  const auto nudge = spacing * splat(0.25);
  return nearest + (zero_unless(excess > zero, nudge) - zero_unless(excess < zero, nudge));
}

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
