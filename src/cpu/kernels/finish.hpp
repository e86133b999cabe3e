#pragma once

// A *finish* turns a few vectors of states into adjacent results:
//
//   using State = ...;  using Result = ...;
//   static constexpr std::size_t kVectors;
//   explicit Finish(const Constants&);
//   void operator()(const State::Vector* states, std::byte* results) const;

#include <algorithm>
#include <cstring>

#include "cpu/kernels/state.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

/// Stores what `Value` makes of each vector of states.
template <class Kind, class Value>
struct Stored {
  using State = Kind;
  /// It stands for any type of its size.
  using Result = typename State::Lane;
  static constexpr std::size_t kVectors = 1;

  explicit Stored(const Constants& constants) : value(constants) {}

  HWY_INLINE void operator()(const typename State::Vector* states, std::byte* results) const {
    store(value(states[0]), results);
  }

  Value value;
};

/// For a partial state: the power of 2 by which a second pass scaled the elements down.
struct PassExponent {
  explicit PassExponent(const Constants& constants)
      : exponent(splat(static_cast<double>(constants.exponent))) {}

  template <class Vector>
  HWY_INLINE Vec<double> operator()(const Vector& /*state*/) const {
    return exponent;
  }

  Vec<double> exponent;
};

template <class Finish>
inline constexpr std::size_t kResultLanes = Finish::kVectors * kStateLanes<typename Finish::State>;

/// Writes the results from `index` on, but none from `count` on: they may be the user's memory.
template <class Finish>
HWY_INLINE void put_results(const Finish& finish, const typename Finish::State::Vector* states,
                            std::byte* results, std::size_t index, std::size_t count) {
  constexpr std::size_t kSize = sizeof(typename Finish::Result);
  std::byte aside[kResultLanes<Finish> * kSize];
  const bool fits = index + kResultLanes<Finish> <= count;
  finish(states, fits ? results + index * kSize : aside);
  if (HWY_LIKELY(fits)) return;
  // A call to memcpy here would make the loop around it keep its vectors in memory.
  TENFOLD_UNROLL
  for (std::size_t part = kResultLanes<Finish> / 2; part > 0; part /= 2) {
    const std::size_t left = count - index;
    const std::size_t done = left & ~(2 * part - 1);
    if ((left & part) != 0) {
      std::memcpy(results + (index + done) * kSize, aside + done * kSize, part * kSize);
    }
  }
}

template <class Finish>
void finish_states(States states, std::size_t count, const Constants& constants,
                   std::byte* results) {
  using State = typename Finish::State;
  const Finish finish(constants);
  for (std::size_t i = 0; i < count; i += kResultLanes<Finish>) {
    typename State::Vector vectors[Finish::kVectors];
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < Finish::kVectors; ++v) {
      vectors[v] = load_states<State>(states, i + v * kStateLanes<State>);
    }
    put_results(finish, vectors, results, i, count);
  }
}

template <class State, class Value>
inline constexpr FinishLoop kFinishWith = &finish_states<Stored<State, Value>>;

/// Whether `test` holds for any of the first `count` states.
template <class State, class Test>
HWY_INLINE bool any_state(States states, std::size_t count, const Test& test) {
  for (std::size_t i = 0; i < count; i += kStateLanes<State>) {
    const auto holds = test(load_states<State>(states, i));
    const auto real = first_lanes<typename State::Lane>(std::min(count - i, kStateLanes<State>));
    const Tag<typename State::Lane> lanes;
    if (!hn::AllFalse(lanes, hn::And(hn::RebindMask(lanes, holds), real))) return true;
  }
  return false;
}

/// Two masks of doubles.
struct Doubts {
  Mask<double> overflowed;
  Mask<double> underflowed;
};

/// A `Kernels::screen` that asks `Judge` about each vector of states.
template <class State, class Judge>
bool screen_states(States states, std::size_t count, const Constants& constants,
                   Verdict* verdicts) {
  constexpr std::size_t kLanes = kLanesOf<double>;
  const Judge judge(constants);
  bool any = false;
  for (std::size_t i = 0; i < count; i += kLanes) {
    const Doubts doubts = judge(load_states<State>(states, i));
    if (HWY_LIKELY(hn::AllFalse(Tag<double>(), hn::Or(doubts.overflowed, doubts.underflowed))))
      continue;
    double signs[kLanes];
    hn::StoreU(hn::IfThenElse(doubts.overflowed, splat(1.0),
                              hn::IfThenElseZero(doubts.underflowed, splat(-1.0))),
               Tag<double>(), signs);
    for (std::size_t lane = 0; lane < std::min(kLanes, count - i); ++lane) {
      if (signs[lane] == 0) continue;
      if (!any) std::fill_n(verdicts, count, Verdict::sound);
      any = true;
      verdicts[i + lane] = static_cast<Verdict>(signs[lane]);
    }
  }
  return any;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
