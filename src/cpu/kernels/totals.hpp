#pragma once

// The states of sums. They merge by a tree, or in chains of under 2^14.

#include "cpu/kernels/finish.hpp"
#include "cpu/kernels/math.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

/// `one` is an opaque 1: a fused multiply-add has the bits of an addition, and leaves the adders
/// free for conversions.
template <Map kMap, class V>
HWY_INLINE V add_mapped(V sum, V x, V one) {
  if constexpr (kMap == Map::square) return hn::MulAdd(x, x, sum);
  if constexpr (kMap == Map::absolute) x = hn::Abs(x);
  return HWY_NATIVE_FMA ? hn::MulAdd(x, one, sum) : hn::Add(sum, x);
}

/// For inputs of up to 32 bits: their bound, 2^-36, allows a chain of 2^17 additions.
struct Total {
  using Lane = double;
  using Vector = Planes<double, 1>;
  static HWY_INLINE Vector identity() { return {splat(0.0)}; }
  static HWY_INLINE Vector merge(const Vector& a, const Vector& b) {
    return {hn::Add(a.plane[0], b.plane[0])};
  }
  static HWY_INLINE Vector of(Vec<double> sum) { return {sum}; }
  static HWY_INLINE Vec<double> total(const Vector& state) { return state.plane[0]; }
};

/// A sum and the rounding errors of its merges, which therefore lose nothing that counts.
struct CompensatedTotal {
  using Lane = double;
  using Vector = Planes<double, 2>;
  static HWY_INLINE Vector identity() { return {splat(0.0), splat(0.0)}; }
  static HWY_INLINE Vector merge(const Vector& a, const Vector& b) {
    const TwoDoubles sum = two_sum(a.plane[0], b.plane[0]);
    return {sum.high, hn::Add(hn::Add(a.plane[1], b.plane[1]), sum.low)};
  }
  static HWY_INLINE Vector of(Vec<double> sum) { return {sum, splat(-0.0)}; }
  /// Beside an infinite sum, the errors are NaN.
  static HWY_INLINE Vec<double> total(const Vector& state) {
    const auto finite = hn::Lt(hn::Abs(state.plane[0]), splat(kInfinity<double>));
    return hn::Add(state.plane[0], hn::IfThenElseZero(finite, state.plane[1]));
  }
};

/// A sum of integers, modulo 2^64.
struct WrappingTotal {
  using Lane = std::uint64_t;
  using Vector = Planes<Lane, 1>;
  static HWY_INLINE Vector identity() { return {splat(Lane{0})}; }
  static HWY_INLINE Vector merge(const Vector& a, const Vector& b) {
    return {hn::Add(a.plane[0], b.plane[0])};
  }
};

template <class T>
using TotalFor = std::conditional_t<sizeof(T) == 8, CompensatedTotal, Total>;

/// A total of terms, and one of their weights or their number.
template <class Part>
struct WeightedTotal {
  using Lane = double;
  static constexpr std::size_t kEach = Part::Vector::kPlanes;
  using Vector = Planes<double, 2 * kEach>;

  static HWY_INLINE typename Part::Vector part(const Vector& state, std::size_t which) {
    typename Part::Vector one;
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kEach; ++p) one.plane[p] = state.plane[which * kEach + p];
    return one;
  }
  static HWY_INLINE Vector joined(const typename Part::Vector& terms,
                                  const typename Part::Vector& weights) {
    Vector state;
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kEach; ++p) {
      state.plane[p] = terms.plane[p];
      state.plane[kEach + p] = weights.plane[p];
    }
    return state;
  }
  static HWY_INLINE Vector identity() { return joined(Part::identity(), Part::identity()); }
  static HWY_INLINE Vector merge(const Vector& a, const Vector& b) {
    return joined(Part::merge(part(a, 0), part(b, 0)), Part::merge(part(a, 1), part(b, 1)));
  }
  static HWY_INLINE Vector of(Vec<double> terms, Vec<double> weights) {
    return joined(Part::of(terms), Part::of(weights));
  }
  static HWY_INLINE Vec<double> total(const Vector& state) { return Part::total(part(state, 0)); }
  static HWY_INLINE Vec<double> weight(const Vector& state) { return Part::total(part(state, 1)); }
};

template <class State>
bool any_weightless(States states, std::size_t count, const Constants& /*constants*/) {
  return any_state<State>(states, count, [](const auto& state) HWY_ATTR {
    return hn::Eq(State::weight(state), splat(0.0));
  });
}

/// The total as a second pass left it: scaled.
template <class State>
struct RawTotal {
  explicit RawTotal(const Constants& /*constants*/) {}
  HWY_INLINE Vec<double> operator()(const typename State::Vector& state) const {
    return State::total(state);
  }
};

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
