#pragma once

// The algebra is written once, over `Vec<T>`: a value for each of several sets, one in each *lane*.
// The CPU's kernels are compiled with a header whose `Vec` is a SIMD vector. In all other code,
// that for the GPU included, `Vec<T>` is one T. Each choice has its own namespace, TENFOLD_LANES.
//
// A *state kind* says how the partial result of a set is held:
//
//   using Lane = ...;  using Vector = Planes<Lane, n>;     // n fields, all of one type
//   static Vector identity();                              // the state of no elements
//   static Vector merge(const Vector& a, const Vector& b);
//
// A *finish* is a function that turns a state into a result, given the `Settings`.

#ifdef TENFOLD_LANES_HEADER
#include TENFOLD_LANES_HEADER
#else
#include "algebra/scalar_lanes.hpp"
#endif

#include "algebra/settings.hpp"

TENFOLD_BEFORE_LANES();
// NOLINTNEXTLINE(modernize-concat-nested-namespaces): the macro may name two.
namespace tenfold::TENFOLD_LANES {

template <class T>
inline constexpr T kInfinity = std::numeric_limits<T>::infinity();
template <class T>
inline constexpr T kNaN = std::numeric_limits<T>::quiet_NaN();

template <class Lane, std::size_t kCount>
struct Planes {
  static constexpr std::size_t kPlanes = kCount;
  Vec<Lane> plane[kCount];
};

/// The state of kind `Part` that lies within a larger one, from plane `kFirst` on.
template <class Part, std::size_t kFirst = 0, class Whole>
TENFOLD_INLINE typename Part::Vector part_of(const Whole& whole) {
  typename Part::Vector part;
  TENFOLD_UNROLL
  for (std::size_t p = 0; p < Part::Vector::kPlanes; ++p) part.plane[p] = whole.plane[kFirst + p];
  return part;
}

template <class Lane, std::size_t kFirst, std::size_t kSecond>
TENFOLD_INLINE Planes<Lane, kFirst + kSecond> joined(const Planes<Lane, kFirst>& first,
                                                     const Planes<Lane, kSecond>& second) {
  Planes<Lane, kFirst + kSecond> whole;
  TENFOLD_UNROLL
  for (std::size_t p = 0; p < kFirst; ++p) whole.plane[p] = first.plane[p];
  TENFOLD_UNROLL
  for (std::size_t p = 0; p < kSecond; ++p) whole.plane[kFirst + p] = second.plane[p];
  return whole;
}

/// Calls `function(fields, results)` on each lane's scalars, for arithmetic that vectors lack.
template <class Out, std::size_t kOut, class In, std::size_t kIn, class Function>
TENFOLD_INLINE Planes<Out, kOut> lane_by_lane(const Planes<In, kIn>& state,
                                              const Function& function) {
  static_assert(sizeof(In) == sizeof(Out));
  In planes[kIn][kLanesOf<In>];
  for (std::size_t p = 0; p < kIn; ++p) to_array(state.plane[p], planes[p]);
  Out found[kOut][kLanesOf<In>];
  for (std::size_t lane = 0; lane < kLanesOf<In>; ++lane) {
    In fields[kIn];
    Out results[kOut];
    for (std::size_t p = 0; p < kIn; ++p) fields[p] = planes[p][lane];
    function(fields, results);
    for (std::size_t p = 0; p < kOut; ++p) found[p][lane] = results[p];
  }
  Planes<Out, kOut> result;
  for (std::size_t p = 0; p < kOut; ++p) result.plane[p] = from_array(found[p]);
  return result;
}

/// The low bits of `bits` in each lane.
template <class T>
TENFOLD_INLINE Vec<T> splat_bits(std::uint64_t bits) {
  return as<T>(splat(static_cast<Unsigned<T>>(bits)));
}

TENFOLD_INLINE Mask<double> is_finite(Vec<double> x) {
  return magnitude(x) < splat(kInfinity<double>);
}

TENFOLD_INLINE Mask<double> is_not_finite(Vec<double> x) {
  return either(is_nan(x), magnitude(x) == splat(kInfinity<double>));
}

/// Gives every NaN the same bits: payloads follow operand order, which the compiler may change.
template <class V>
TENFOLD_INLINE V canonical(V x) {
  return choose(is_nan(x), splat(kNaN<LaneOf<V>>), x);
}

/// How many elements count in each set: all of them, unless the state keeps a count.
template <class State>
TENFOLD_INLINE Vec<double> count_of(const typename State::Vector& state, const Settings& settings) {
  if constexpr (requires { State::count(state); }) {
    return State::count(state);
  } else {
    return splat(static_cast<double>(settings.set_size));
  }
}

/// The state is that of the elements times 2 to the minus this.
template <class State>
TENFOLD_INLINE Vec<double> exponent_of(const typename State::Vector& state,
                                       const Settings& settings) {
  if constexpr (requires { State::exponent(state); }) {
    return State::exponent(state);
  } else {
    return splat(static_cast<double>(settings.exponent));
  }
}

/// Where a set has too few elements, given the statistic's `highest_lacking_count`.
template <class State>
TENFOLD_INLINE auto has_too_few(const typename State::Vector& state, double highest_lacking_count) {
  if constexpr (requires { State::count(state); }) {
    return State::count(state) <= splat(highest_lacking_count);
  } else {
    return State::is_empty(state);
  }
}

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
