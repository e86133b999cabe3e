#pragma once

// The folds of dates and durations that need more than those of int64: a NaT must spoil the result,
// and the result is a whole number of ticks.

#include "algebra/folds.hpp"
#include "core/element.hpp"

TENFOLD_BEFORE_LANES();
// NOLINTNEXTLINE(modernize-concat-nested-namespaces): the macro may name two.
namespace tenfold::TENFOLD_LANES {

TENFOLD_INLINE Mask<std::int64_t> is_nat(Vec<std::int64_t> ticks) {
  return ticks == splat(kNotATime);
}

/// The largest double that an int64 holds.
inline constexpr double kMostTicks = 0x1.fffffffffffffp62;

/// An exact total, and a plane that is not 0 once it has had a NaT.
struct TickTotal {
  using Lane = Word;
  using Vector = Planes<Word, 3>;
  static constexpr std::size_t kSpoiled = 2;

  static TENFOLD_INLINE Vector identity() {
    return joined(CheckedTotal::identity(), Planes<Word, 1>{splat(Word{0})});
  }
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    return joined(CheckedTotal::merge(part_of<CheckedTotal>(a), part_of<CheckedTotal>(b)),
                  Planes<Word, 1>{a.plane[kSpoiled] | b.plane[kSpoiled]});
  }
};

/// The sum and the mean. A mean of durations is cut toward zero, as in NumPy. That of dates is cut
/// toward the past, so that it does not depend on the epoch.
struct TickFold {
  using State = TickTotal;
  using Element = std::int64_t;
  static constexpr bool kCommutes = true;
  static constexpr bool kTakesInitial = true;

  static TENFOLD_INLINE State::Vector lift(const Item<Element>& item,
                                           const FoldSettings& /*settings*/) {
    return {as<Word>(item.x), as<Word>(sign_mask(item.x)),
            as<Word>(zero_unless(is_nat(item.x), item.x))};
  }
  static TENFOLD_INLINE Vec<Element> finish(const State::Vector& state, Vec<double> count,
                                            const FoldSettings& settings) {
    const auto value = settings.finisher == Finisher::divide_by_count
                           ? mean_of(state, greater(count, splat(1.0)), settings.ticks)
                           : as<Element>(state.plane[0]);
    return choose(mask_for<Element>(is_sound(state)), value, splat(kNotATime));
  }
  static TENFOLD_INLINE Vec<Word> misfits(const State::Vector& state, Vec<double> /*count*/,
                                          const FoldSettings& settings) {
    if (settings.finisher == Finisher::divide_by_count) return splat(Word{0});
    const auto low = as<Element>(state.plane[0]);
    const auto excess = state.plane[1] ^ as<Word>(sign_mask(low));
    return zero_unless(is_sound(state), excess | as<Word>(zero_unless(is_nat(low), low)));
  }

 private:
  static TENFOLD_INLINE Mask<Word> is_sound(const State::Vector& state) {
    return state.plane[State::kSpoiled] == splat(Word{0});
  }

  /// A quotient in float64 is within 2^12 of the mean. What that leaves of the total is so small
  /// that a float64 holds it, and a second division is exact.
  static TENFOLD_INLINE Vec<Element> mean_of(const State::Vector& state, Vec<double> count,
                                             Ticks ticks) {
    const auto low = as<Element>(state.plane[0]);
    const auto high = as<Element>(state.plane[1]) - sign_mask(low);
    const auto total = mul_add(to_double(high), splat(0x1p64), to_double(low));
    const auto guess =
        to_int64(lesser(greater(total / count, splat(-kMostTicks)), splat(kMostTicks)));
    const auto taken = multiply_wrapping(as<Word>(guess), as<Word>(to_int64(count)));
    const auto share = to_double(as<Element>(state.plane[0] - taken)) / count;
    const auto down = rounded_down(share);
    const auto rounds_up =
        both(total < splat(ticks == Ticks::durations ? 0 : -kInfinity<double>), down < share);
    return as<Element>(as<Word>(guess) +
                       as<Word>(to_int64(down + zero_unless(rounds_up, splat(1.0)))));
  }
};

/// The standard deviation, rounded to the nearest tick.
struct TickSpreadFold : WideMomentFold {
  static TENFOLD_INLINE State::Vector lift(const Item<Element>& item,
                                           const FoldSettings& settings) {
    State::Vector state = WideMomentFold::lift(item, settings);
    auto& squares = state.plane[State::Inner::kSquares];
    squares = choose(mask_for<double>(is_nat(item.x)), splat(kNaN<double>), squares);
    return state;
  }
  static TENFOLD_INLINE Vec<Element> finish(const State::Vector& state, Vec<double> count,
                                            const FoldSettings& settings) {
    const auto deviation = WideMomentFold::finish(state, count, settings);
    const auto fits = deviation <= splat(kMostTicks);
    return choose(mask_for<Element>(fits), to_int64(rounded(zero_unless(fits, deviation))),
                  splat(kNotATime));
  }
  static TENFOLD_INLINE Vec<Word> misfits(const State::Vector& state, Vec<double> count,
                                          const FoldSettings& settings) {
    const auto deviation = WideMomentFold::finish(state, count, settings);
    return as<Word>(
        zero_unless(both(is_finite(deviation), deviation > splat(kMostTicks)), deviation));
  }
};

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
