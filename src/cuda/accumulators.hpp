#pragma once

// How a thread reads elements into the algebra's states. An accumulator has
//
//   Run, start(p)                    what one thread gathers, in whatever form is fastest
//   absorb(p, run, element, index)   `Deviations` gets the set's first element instead of an index
//   State, close(p, run)
//   merge(p, state, other), finish(p, state)   those of the algebra; a result is given as its bits

#include "algebra/exponentials.hpp"
#include "algebra/extremes.hpp"
#include "algebra/integers.hpp"
#include "algebra/moments.hpp"
#include "algebra/products.hpp"
#include "algebra/scaled.hpp"
#include "cuda/elements.hpp"

namespace tenfold::cuda {

using scalar::two_sum;
using scalar::TwoDoubles;

/// For an accumulator whose run is already a state.
template <class StateKind>
struct Over {
  using Kind = StateKind;
  using State = typename Kind::Vector;
  using Run = State;

  TENFOLD_INLINE static Run start(const Parameters& /*p*/) { return Kind::identity(); }
  TENFOLD_INLINE static State close(const Parameters& /*p*/, const Run& run) { return run; }
  TENFOLD_INLINE static void merge(const Parameters& /*p*/, State& state, const State& other) {
    state = Kind::merge(state, other);
  }
};

TENFOLD_INLINE double mapped(const Parameters& p, double x) {
  return p.map == Map::square ? x * x : p.map == Map::absolute ? std::fabs(x) : x;
}

/// Of floats up to float32, whose squares and sums cannot leave float64's range.
struct Sum : Over<scalar::Total> {
  template <class T>
  TENFOLD_INLINE static void absorb(const Parameters& p, Run& run, T x, std::int64_t /*index*/) {
    merge(p, run, {mapped(p, real_of(p, x))});
  }
  TENFOLD_INLINE static std::uint64_t finish(const Parameters& p, const State& state) {
    return bits_of_real(p, scalar::finish_total<Kind>(state, p.settings));
  }
};

/// In a run, a float64 is scaled by 2^(-700 level) before it is added or squared. The level, from
/// -1 to 1, only rises, and what then underflows is far below the error bound.
struct Level {
  static constexpr int kBits = 700;

  TENFOLD_INLINE static int of(double x) {
    return std::fabs(x) > 0x1p350 ? 1 : std::fabs(x) > 0x1p-350 ? 0 : -1;
  }
  TENFOLD_INLINE static double factor(int level) {
    return level == 0 ? 1 : level > 0 ? 0x1p-700 : 0x1p700;
  }
  TENFOLD_INLINE static void lower(TwoDoubles& a, int steps) {
    for (; steps > 0; --steps) a = {a.high * 0x1p-700, a.low * 0x1p-700};
  }
};

struct Float64Sum : Over<scalar::Scaled<scalar::CompensatedTotal, Level::kBits>> {
  struct Run {
    TwoDoubles total;
    int level;
  };

  TENFOLD_INLINE static Run start(const Parameters& /*p*/) { return {{0, 0}, -1}; }
  TENFOLD_INLINE static void absorb(const Parameters& p, Run& run, double x,
                                    std::int64_t /*index*/) {
    if (const int level = Level::of(x); level > run.level) {
      Level::lower(run.total, (level - run.level) * (p.settings.squares ? 2 : 1));
      run.level = level;
    }
    const TwoDoubles sum = two_sum(run.total.high, mapped(p, x * Level::factor(run.level)));
    run.total = {sum.high, run.total.low + sum.low};
  }
  TENFOLD_INLINE static State close(const Parameters& /*p*/, const Run& run) {
    return Kind::at({run.total.high, run.total.low}, run.level * Level::kBits);
  }
  TENFOLD_INLINE static void merge(const Parameters& p, State& state, const State& other) {
    using Squares = scalar::Scaled<scalar::CompensatedTotal, Level::kBits, 2>;
    state = p.settings.squares ? Squares::merge(state, other) : Kind::merge(state, other);
  }
  TENFOLD_INLINE static std::uint64_t finish(const Parameters& p, const State& state) {
    return bits_of_real(p, scalar::finish_total<Kind>(state, p.settings));
  }
};

/// Sums and products of integers whose results wrap.
struct Wrapping : Over<scalar::WrappingTotal> {
  TENFOLD_INLINE static Run start(const Parameters& p) {
    return p.multiplies ? scalar::WrappingProduct::identity() : Kind::identity();
  }
  template <class Bits>
  TENFOLD_INLINE static void absorb(const Parameters& p, Run& run, Bits bits,
                                    std::int64_t /*index*/) {
    const std::uint64_t x = p.map == Map::identity ? widened(p, bits) : magnitude_of(p, bits);
    merge(p, run, {p.map == Map::square ? x * x : x});
  }
  TENFOLD_INLINE static void merge(const Parameters& p, State& state, const State& other) {
    state = p.multiplies ? scalar::WrappingProduct::merge(state, other) : Kind::merge(state, other);
  }
  TENFOLD_INLINE static std::uint64_t finish(const Parameters& /*p*/, const State& state) {
    return state.plane[0];
  }
};

/// Any other sum of integers.
struct ExactSum : Over<scalar::WideTotal> {
  template <class Bits>
  TENFOLD_INLINE static void absorb(const Parameters& p, Run& run, Bits bits,
                                    std::int64_t /*index*/) {
    if (p.map == Map::square) return Kind::add_square(run, magnitude_of(p, bits));
    Kind::add(run, p.map == Map::identity ? widened(p, bits) ^ p.settings.order_flip
                                          : magnitude_of(p, bits));
  }
  TENFOLD_INLINE static State close(const Parameters& /*p*/, const Run& run) {
    return Kind::merge(run, Kind::identity());
  }
  TENFOLD_INLINE static std::uint64_t finish(const Parameters& p, const State& state) {
    return is_float(p.output) || p.settings.finisher == Finisher::logarithm
               ? bits_of_real(p, scalar::finish_wide_as_real(state, p.settings))
               : scalar::finish_wide_as_integer(state, p.settings);
  }
};

struct Product : Over<scalar::ScaledProduct> {
  template <class T>
  TENFOLD_INLINE static void absorb(const Parameters& p, Run& run, T x, std::int64_t /*index*/) {
    if constexpr (std::is_same_v<T, double>) {
      merge(p, run, Kind::split(x, 0));
    } else {
      run = Kind::split(Kind::fraction(run) * real_of(p, x), run.plane[1]);
    }
  }
  TENFOLD_INLINE static std::uint64_t finish(const Parameters& p, const State& state) {
    return bits_of_real(p, scalar::finish_product(state, p.settings));
  }
};

/// Each element is a state of its own. It takes the run's shift if it can, which spares the merge a
/// second exponential.
template <bool kPrecise>
struct Exponentials : Over<scalar::ExpSum<kPrecise>> {
  using Kind = scalar::ExpSum<kPrecise>;
  using State = typename Kind::Vector;

  template <class T>
  TENFOLD_INLINE static void absorb(const Parameters& p, State& run, T element,
                                    std::int64_t /*index*/) {
    const auto x = real_of(p, element);
    const auto shift = scalar::greater_number<double>(scalar::shift_of(x), run.plane[Kind::kShift]);
    const double term = scalar::term_of(x - static_cast<decltype(+x)>(shift));
    run = Kind::merge(
        run, std::isnan(x) ? Kind::of(-kInfinity, shift, 0, kNaN) : Kind::of(x, shift, term, 0));
  }
  TENFOLD_INLINE static std::uint64_t finish(const Parameters& p, const State& state) {
    return bits_of_real(p, scalar::finish_logsumexp<kPrecise>(state, p.settings));
  }
};

/// The moments of the exact differences from the set's first element. A run sums them and their
/// squares in 106 bits, which absorb the cancellation when it closes.
struct Deviations : Over<scalar::Scaled<scalar::Moments<true>, Level::kBits>> {
  struct Run {
    TwoDoubles sum;
    TwoDoubles squares;
    int count;
    int level;
  };

  TENFOLD_INLINE static TwoDoubles plus(TwoDoubles a, TwoDoubles b) {
    const TwoDoubles sum = two_sum(a.high, b.high);
    return two_sum(sum.high, sum.low + (a.low + b.low));
  }
  TENFOLD_INLINE static TwoDoubles times(TwoDoubles a, TwoDoubles b) {
    const double product = a.high * b.high;
    return {product, std::fma(a.high, b.high, -product) + std::fma(a.high, b.low, a.low * b.high)};
  }

  template <class T>
  TENFOLD_INLINE static TwoDoubles difference(const Parameters& p, Run& run, T x, T origin) {
    if constexpr (std::is_same_v<T, double>) {
      if (const int level = Level::of(std::fmax(std::fabs(x), std::fabs(origin)));
          level > run.level) {
        Level::lower(run.sum, level - run.level);
        Level::lower(run.squares, 2 * (level - run.level));
        run.level = level;
      }
      return two_sum(x * Level::factor(run.level), -origin * Level::factor(run.level));
    } else if constexpr (std::is_same_v<T, std::uint64_t>) {
      const auto half = [&](T bits, unsigned from) {
        return static_cast<double>(static_cast<std::uint32_t>((bits ^ p.sign_bit) >> from));
      };
      return two_sum((half(x, 32) - half(origin, 32)) * 0x1p32, half(x, 0) - half(origin, 0));
    } else {
      return two_sum(real_of(p, x), -real_of(p, origin));
    }
  }

  TENFOLD_INLINE static Run start(const Parameters& p) {
    return {{0, 0}, {0, 0}, 0, p.input == DType::float64 ? -1 : 0};
  }
  template <class T>
  TENFOLD_INLINE static void absorb(const Parameters& p, Run& run, T x, T origin) {
    const TwoDoubles d = difference(p, run, x, origin);
    run = {plus(run.sum, d), plus(run.squares, times(d, d)), run.count + 1, run.level};
  }
  TENFOLD_INLINE static State close(const Parameters& /*p*/, const Run& run) {
    const double count = run.count > 0 ? run.count : 1;
    const double high = run.sum.high / count;
    const double low = (std::fma(-high, count, run.sum.high) + run.sum.low) / count;
    const double squares = plus(run.squares, times(run.sum, {-high, -low})).high;
    return Kind::at(Kind::of(run.count, high, low, squares), run.level * Level::kBits);
  }
  TENFOLD_INLINE static std::uint64_t finish(const Parameters& p, const State& state) {
    return bits_of_real(p, p.settings.finisher == Finisher::deviation
                               ? scalar::finish_variance<Kind, true>(state, p.settings)
                               : scalar::finish_variance<Kind, false>(state, p.settings));
  }
};

/// One kernel serves all dtypes of one size, so it asks the parameters what its bits are.
template <class Bits>
struct Keys {
  using Key = Signed<Bits>;

  TENFOLD_INLINE static bool of_floats(const Parameters& p) {
    return sizeof(Bits) > 1 && p.infinity != 0 && !p.compares_truths;
  }
  TENFOLD_INLINE static Key of(const Parameters& p, Bits bits) {
    const auto magnitude = static_cast<Bits>(p.infinity != 0 ? bits & ~p.sign_bit : bits);
    if (p.compares_truths) bits = magnitude != 0 ? 1 : 0;
    const auto flipped = static_cast<Key>(bits ^ p.settings.order_flip);
    if (!of_floats(p)) return flipped;
    return magnitude > p.infinity ? scalar::kHighestKey<Key> : scalar::toggle_order(flipped);
  }
};

/// `min`, `max`, `all` and `any`.
template <class Bits>
struct Extreme : Over<scalar::Greatest<Signed<Bits>>> {
  using State = typename Extreme::Over::State;

  TENFOLD_INLINE static State start(const Parameters& p) {
    return {Keys<Bits>::of(p, static_cast<Bits>(p.start))};
  }
  TENFOLD_INLINE static void absorb(const Parameters& p, State& run, Bits bits,
                                    std::int64_t /*index*/) {
    Extreme::merge(p, run, {Keys<Bits>::of(p, bits)});
  }
  TENFOLD_INLINE static std::uint64_t finish(const Parameters& p, const State& state) {
    return static_cast<Bits>(Keys<Bits>::of_floats(p)
                                 ? scalar::bits_of_key<true>(state.plane[0], p.settings)
                                 : scalar::bits_of_key<false>(state.plane[0], p.settings));
  }
};

template <class Bits>
struct ArgExtreme : Over<scalar::Winner<std::int64_t, false>> {
  using Last = scalar::Winner<std::int64_t, true>;
  using LastButFirstNaN = scalar::Winner<std::int64_t, true, true>;

  TENFOLD_INLINE static Run start(const Parameters& p) {
    return p.last ? Last::identity() : Kind::identity();
  }
  TENFOLD_INLINE static void absorb(const Parameters& p, Run& run, Bits bits, std::int64_t index) {
    std::int64_t key = Keys<Bits>::of(p, bits);  // NOLINT(bugprone-signed-char-misuse): a number.
    if (Keys<Bits>::of_floats(p)) {
      // -0, whose key is -1, ties with +0, and NaN must have the highest key of the wider type.
      if (key == -1) key = 0;
      if (key == scalar::kHighestKey<Signed<Bits>>) key = scalar::kHighestKey<std::int64_t>;
    }
    if (key >= run.plane[1]) merge(p, run, {index, key});
  }
  TENFOLD_INLINE static void merge(const Parameters& p, State& state, const State& other) {
    state = !p.last                    ? Kind::merge(state, other)
            : Keys<Bits>::of_floats(p) ? LastButFirstNaN::merge(state, other)
                                       : Last::merge(state, other);
  }
  TENFOLD_INLINE static std::uint64_t finish(const Parameters& /*p*/, const State& state) {
    return static_cast<std::uint64_t>(state.plane[0]);
  }
};

}  // namespace tenfold::cuda
