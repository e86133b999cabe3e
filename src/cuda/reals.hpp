#pragma once

// The accumulators of products, exponentials and moments. sums.hpp gives their contract.

#include "cuda/elements.hpp"
#include "cuda/pairs.hpp"

namespace tenfold::cuda {

struct Product {
  struct State {
    double fraction;
    std::int64_t exponent;
  };

  /// Leaves a factor that can be multiplied by another such.
  TENFOLD_HOT static double tamed(double x, std::int64_t& exponent) {
    const double magnitude = std::fabs(x);
    const bool large = magnitude > 0x1p350 && magnitude < kInfinity;
    const bool small = magnitude < 0x1p-350 && magnitude > 0;
    if (!large && !small) return x;
    exponent += large ? Level::kBits : -Level::kBits;
    return x * Level::factor(large ? 1 : -1);
  }

  TENFOLD_HOT static State start(const Parameters& /*p*/) { return {1, 0}; }
  template <class T>
  TENFOLD_HOT static void absorb(const Parameters& p, State& state, T element,
                                 std::int64_t /*index*/) {
    const double x = real_of(p, element);
    const double factor = std::is_same_v<T, double> ? tamed(x, state.exponent) : x;
    state.fraction = tamed(state.fraction * factor, state.exponent);
  }
  TENFOLD_HOT static void merge(const Parameters& /*p*/, State& state, const State& other) {
    state.exponent += other.exponent;
    state.fraction = tamed(state.fraction * other.fraction, state.exponent);
  }
  TENFOLD_HOT static std::uint64_t finish(const Parameters& p, const State& state) {
    const std::int64_t exponent = state.exponent > 9999    ? 9999
                                  : state.exponent < -9999 ? -9999
                                                           : state.exponent;
    return bits_of_real(
        p, exponent == 0 ? state.fraction : std::ldexp(state.fraction, static_cast<int>(exponent)));
  }
};

/// The sum of e^(x - shift). For floats the shift moves in steps of 16, so that a term is rescaled
/// only a few times before it no longer matters. For integers it is the maximum, so that one which
/// dominates comes out whole.
struct ExpSum {
  struct State {
    double shift;
    Pair<> total;
  };

  TENFOLD_COLD static State shifted(State state, double shift) {
    if (state.total.high == 0) return {shift, state.total};
    return {shift, state.total * Pair<>{std::exp(state.shift - shift), 0}};
  }

  TENFOLD_HOT static State start(const Parameters& /*p*/) { return {-kInfinity, {0, 0}}; }
  template <class T>
  TENFOLD_HOT static void absorb(const Parameters& p, State& state, T element,
                                 std::int64_t /*index*/) {
    auto x = real_of(p, element);
    using Real = decltype(x);
    constexpr Real kStep = kIsFloat<T> ? 16 : 1;
    if (!(x - static_cast<Real>(state.shift) < kStep)) {
      if (std::isnan(x)) state.total.high = kNaN;
      if (x > state.shift) state = shifted(state, std::floor(x / kStep) * kStep);
      if (!std::isfinite(x)) return;
    }
    const Pair<Real> power = two_sum(x, -static_cast<Real>(state.shift));
    if (!(power.high > -100)) return;
    const Real term = std::exp(power.high);
    const double corrected = std::fma(term, power.low, term);
    if constexpr (std::is_same_v<Real, float>) {
      state.total.high += corrected;
    } else {
      state.total = state.total + Pair<>{corrected, 0};
    }
  }
  TENFOLD_HOT static void merge(const Parameters& /*p*/, State& state, State other) {
    if (other.shift > state.shift) state = shifted(state, other.shift);
    if (state.shift > other.shift) other = shifted(other, state.shift);
    state.total = state.total + other.total;
  }
  TENFOLD_HOT static std::uint64_t finish(const Parameters& p, const State& state) {
    if (std::isnan(state.total.high)) return bits_of_real(p, kNaN);
    return bits_of_real(p, std::isfinite(state.shift)
                               ? offset_logarithm(state.shift, state.total, 0)
                               : state.shift);
  }
};

/// The sums of the exact differences from the set's first element, and of their squares. Those
/// cancel by at most a factor of n, which their 106 bits absorb.
struct Moments {
  struct State {
    Pair<> sum;
    Pair<> squares;
    int level;
  };

  TENFOLD_HOT static void raise(State& state, int level) {
    if (level > state.level)
      state = {Level::lowered(state.sum, level - state.level),
               Level::lowered(state.squares, 2 * (level - state.level)), level};
  }

  template <class T>
  TENFOLD_HOT static Pair<> difference(const Parameters& p, State& state, T element, T origin) {
    if constexpr (std::is_same_v<T, double>) {
      raise(state, Level::of(std::fmax(std::fabs(element), std::fabs(origin))));
      return two_sum(element * Level::factor(state.level), -origin * Level::factor(state.level));
    } else if constexpr (std::is_same_v<T, std::uint64_t>) {
      const auto half = [&](T bits, unsigned from) {
        return static_cast<double>(static_cast<std::uint32_t>((bits ^ p.sign_bit) >> from));
      };
      return two_sum((half(element, 32) - half(origin, 32)) * 0x1p32,
                     half(element, 0) - half(origin, 0));
    } else {
      return two_sum<double>(real_of(p, element), -real_of(p, origin));
    }
  }

  TENFOLD_HOT static State start(const Parameters& p) {
    return {{0, 0}, {0, 0}, p.input == DType::float64 ? -1 : 0};
  }
  template <class T>
  TENFOLD_HOT static void absorb(const Parameters& p, State& state, T element, T origin) {
    const Pair<> d = difference(p, state, element, origin);
    state.sum = tidy(state.sum + d);
    state.squares = tidy(state.squares + d * d);
  }
  TENFOLD_HOT static void merge(const Parameters& /*p*/, State& state, State other) {
    raise(state, other.level);
    raise(other, state.level);
    state.sum = tidy(state.sum + other.sum);
    state.squares = tidy(state.squares + other.squares);
  }
  TENFOLD_HOT static std::uint64_t finish(const Parameters& p, const State& state) {
    const auto count = static_cast<double>(p.set_size);
    const Pair<> scaled =
        state.squares * Pair<>{count, 0} + times_power_of_two(state.sum * state.sum, -1);
    const double freedom = count - p.correction;
    const double variance = value_of(scaled) / count / (freedom > 0 ? freedom : 0);
    const int exponent = state.level * Level::kBits;
    return bits_of_real(p, p.finisher == Finisher::deviation
                               ? std::ldexp(std::sqrt(variance), exponent)
                               : std::ldexp(variance, 2 * exponent));
  }
};

}  // namespace tenfold::cuda
