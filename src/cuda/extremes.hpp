#pragma once

// The accumulators that compare. Each element becomes an unsigned key of its size, and the greatest
// key wins, so one kernel serves each size. sums.hpp gives their contract.

#include "cuda/elements.hpp"

namespace tenfold::cuda {

template <class Bits>
struct Keys {
  static constexpr auto kAll = static_cast<Bits>(~Bits{0});

  TENFOLD_HOT static bool of_floats(const Parameters& p) {
    return sizeof(Bits) > 1 && p.infinity != 0;
  }
  TENFOLD_HOT static bool of_truth(const Parameters& p) {
    return p.output == DType::boolean || (sizeof(Bits) == 1 && p.input == DType::boolean);
  }
  TENFOLD_HOT static Bits flip(const Parameters& p) {
    using Kind = AccumulatorKind;
    return p.accumulator == Kind::minimum || p.accumulator == Kind::arg_minimum ||
                   p.accumulator == Kind::all
               ? kAll
               : 0;
  }

  /// Both zeros have one key, and NaN has `kAll`.
  TENFOLD_HOT static Bits of(const Parameters& p, Bits bits) {
    const auto sign = static_cast<Bits>(p.sign_bit);
    const auto magnitude = static_cast<Bits>(of_floats(p) ? bits & ~sign : bits);
    if (of_truth(p)) return static_cast<Bits>((magnitude != 0 ? 1 : 0) ^ flip(p));
    if (!of_floats(p)) return static_cast<Bits>(bits ^ sign ^ flip(p));
    const auto ordered = static_cast<Bits>(bits == magnitude ? sign + magnitude : sign - magnitude);
    return magnitude > static_cast<Bits>(p.infinity) ? kAll : static_cast<Bits>(ordered ^ flip(p));
  }

  TENFOLD_HOT static Bits element_of(const Parameters& p, Bits key) {
    const auto sign = static_cast<Bits>(p.sign_bit);
    const auto ordered = static_cast<Bits>(key ^ flip(p));
    if (of_truth(p)) return ordered;
    if (!of_floats(p)) return static_cast<Bits>(ordered ^ sign);
    if (key == kAll) return kAll >> 1U;
    return static_cast<Bits>(ordered >= sign ? ordered - sign : (sign - ordered) | sign);
  }
};

/// `min`, `max`, `all` and `any`.
template <class Bits>
struct Extreme {
  using State = Bits;

  TENFOLD_HOT static State start(const Parameters& p) {
    return Keys<Bits>::of(p, static_cast<Bits>(p.start));
  }
  TENFOLD_HOT static void absorb(const Parameters& p, State& state, Bits bits,
                                 std::int64_t /*index*/) {
    merge(p, state, Keys<Bits>::of(p, bits));
  }
  TENFOLD_HOT static void merge(const Parameters& /*p*/, State& state, const State& other) {
    state = other > state ? other : state;
  }
  TENFOLD_HOT static std::uint64_t finish(const Parameters& p, const State& state) {
    return Keys<Bits>::element_of(p, state);
  }
};

/// Indices settle ties, so the order of elements does not matter.
template <class Bits>
struct ArgExtreme {
  struct State {
    std::int64_t index;
    Bits key;
  };

  TENFOLD_HOT static State start(const Parameters& p) {
    return {p.last ? -1 : std::numeric_limits<std::int64_t>::max(), 0};
  }
  TENFOLD_HOT static void absorb(const Parameters& p, State& state, Bits bits, std::int64_t index) {
    merge(p, state, {index, Keys<Bits>::of(p, bits)});
  }
  TENFOLD_HOT static void merge(const Parameters& p, State& state, const State& other) {
    if (other.key < state.key) return;
    const bool later_wins = p.last && !(Keys<Bits>::of_floats(p) && other.key == Keys<Bits>::kAll);
    if (other.key > state.key || (other.index > state.index) == later_wins) state = other;
  }
  TENFOLD_HOT static std::uint64_t finish(const Parameters& /*p*/, const State& state) {
    return static_cast<std::uint64_t>(state.index);
  }
};

}  // namespace tenfold::cuda
