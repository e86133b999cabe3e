#pragma once

// Each accumulator has a `State`, and
//   start(p)                         the identity
//   absorb(p, state, element, index) `Moments` gets the set's first element instead of an index
//   merge(p, state, other)
//   finish(p, state)                 the bits of the result

#include "cuda/elements.hpp"
#include "cuda/pairs.hpp"

namespace tenfold::cuda {

TENFOLD_HOT double mapped(const Parameters& p, double x) {
  return p.map == Map::square ? x * x : p.map == Map::absolute ? std::fabs(x) : x;
}

/// Of a sum that was taken at `level`.
TENFOLD_HOT std::uint64_t finish_sum(const Parameters& p, Pair<> total, int level) {
  const int exponent = level * Level::kBits;
  if (p.finisher == Finisher::logarithm)
    return bits_of_real(p, offset_logarithm(0, total, exponent));
  double value = value_of(total);
  if (p.finisher == Finisher::divide_by_count) value /= static_cast<double>(p.set_size);
  if (p.finisher == Finisher::square_root) value = std::sqrt(value);
  const bool squared = p.map == Map::square && p.finisher != Finisher::square_root;
  return bits_of_real(p, level == 0 ? value : std::ldexp(value, squared ? 2 * exponent : exponent));
}

/// Of floats up to float32, whose squares and sums cannot leave float64's range.
struct Sum {
  using State = double;

  TENFOLD_HOT static State start(const Parameters& /*p*/) { return 0; }
  template <class T>
  TENFOLD_HOT static void absorb(const Parameters& p, State& state, T element,
                                 std::int64_t /*index*/) {
    state += mapped(p, real_of(p, element));
  }
  TENFOLD_HOT static void merge(const Parameters& /*p*/, State& state, const State& other) {
    state += other;
  }
  TENFOLD_HOT static std::uint64_t finish(const Parameters& p, const State& state) {
    return finish_sum(p, {state, 0}, 0);
  }
};

/// Of float64.
struct WideSum {
  struct State {
    Pair<> total;
    int level;
  };

  TENFOLD_HOT static State start(const Parameters& /*p*/) { return {{0, 0}, -1}; }
  TENFOLD_HOT static void raise(const Parameters& p, State& state, int level) {
    if (level > state.level)
      state = {Level::lowered(state.total, (level - state.level) * (p.map == Map::square ? 2 : 1)),
               level};
  }
  TENFOLD_HOT static void absorb(const Parameters& p, State& state, double x,
                                 std::int64_t /*index*/) {
    raise(p, state, Level::of(x));
    const Pair<> sum = two_sum(state.total.high, mapped(p, x * Level::factor(state.level)));
    state.total = {sum.high, state.total.low + sum.low};
  }
  TENFOLD_HOT static void merge(const Parameters& p, State& state, State other) {
    raise(p, state, other.level);
    raise(p, other, state.level);
    state.total = state.total + other.total;
  }
  TENFOLD_HOT static std::uint64_t finish(const Parameters& p, const State& state) {
    return finish_sum(p, state.total, state.level);
  }
};

/// Sums and products of integers whose results wrap.
struct Wrapping {
  using State = std::uint64_t;

  TENFOLD_HOT static State start(const Parameters& p) {
    return p.accumulator == AccumulatorKind::product ? 1 : 0;
  }
  template <class Bits>
  TENFOLD_HOT static void absorb(const Parameters& p, State& state, Bits bits,
                                 std::int64_t /*index*/) {
    const std::uint64_t x = p.map == Map::identity ? widened(p, bits) : magnitude_of(p, bits);
    merge(p, state, p.map == Map::square ? x * x : x);
  }
  TENFOLD_HOT static void merge(const Parameters& p, State& state, const State& other) {
    state = p.accumulator == AccumulatorKind::product ? state * other : state + other;
  }
  TENFOLD_HOT static std::uint64_t finish(const Parameters& /*p*/, const State& state) {
    return state;
  }
};

/// Sums of integers in 192 bits, in two's complement, which no tensor overflows.
struct ExactSum {
  struct State {
    std::uint64_t words[3];
  };

  TENFOLD_HOT static UInt128 lower(const State& state) {
    return static_cast<UInt128>(state.words[1]) << 64U | state.words[0];
  }
  TENFOLD_HOT static void add(State& state, UInt128 low, std::uint64_t high) {
    const UInt128 sum = lower(state) + low;
    state = {{static_cast<std::uint64_t>(sum), static_cast<std::uint64_t>(sum >> 64U),
              state.words[2] + high + (sum < low ? 1 : 0)}};
  }

  TENFOLD_HOT static State start(const Parameters& /*p*/) { return {}; }
  template <class Bits>
  TENFOLD_HOT static void absorb(const Parameters& p, State& state, Bits bits,
                                 std::int64_t /*index*/) {
    const UInt128 magnitude = magnitude_of(p, bits);
    const bool negative = p.map == Map::identity && is_negative(p, bits);
    add(state,
        p.map == Map::square ? magnitude * magnitude
        : negative           ? 0 - magnitude
                             : magnitude,
        negative ? ~std::uint64_t{0} : 0);
  }
  TENFOLD_HOT static void merge(const Parameters& /*p*/, State& state, const State& other) {
    add(state, lower(other), other.words[2]);
  }

  TENFOLD_HOT static std::uint64_t finish(const Parameters& p, const State& state) {
    const UInt128 low = lower(state);
    if (!is_float(p.output) && p.finisher == Finisher::divide_by_count)
      return p.set_size == 0 ? 0 : saturated(p, static_cast<Int128>(low) / p.set_size);
    if (!is_float(p.output) && p.finisher == Finisher::square_root) {
      std::uint64_t root = 0;
      for (std::uint64_t bit = std::uint64_t{1} << 63U; bit != 0; bit >>= 1U) {
        if (state.words[2] != 0 || static_cast<UInt128>(root | bit) * (root | bit) <= low)
          root |= bit;
      }
      return saturated(p, root);
    }
    // Only squares reach the third word.
    const double total = p.map == Map::identity ? static_cast<double>(static_cast<Int128>(low))
                                                : static_cast<double>(low) +
                                                      static_cast<double>(state.words[2]) * 0x1p128;
    return finish_sum(p, {total, 0}, 0);
  }
};

}  // namespace tenfold::cuda
