#pragma once

// The loops that apply a finish to states in memory. They, and the fused kernels, take it as a
// class that turns a few vectors of states into adjacent results:
//
//   using State = ...;  using Result = ...;
//   static constexpr std::size_t kVectors;
//   explicit Finish(const Constants&);
//   void operator()(const State::Vector* states, std::byte* results) const;

#include <algorithm>
#include <cstring>
#include <utility>

#include "algebra/moments.hpp"
#include "core/float_flags.hpp"
#include "cpu/loops/states.hpp"
#include "plan/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

/// Stores what one of the algebra's finishes makes of each vector of states.
template <class Kind, auto kFinish>
struct Stored {
  using State = Kind;
  /// It stands for any type of its size.
  using Result = typename State::Lane;
  static constexpr std::size_t kVectors = 1;

  explicit Stored(const Constants& given) : constants(given) {}

  HWY_INLINE void operator()(const typename State::Vector* states, std::byte* results) const {
    store(kFinish(states[0], constants), results);
  }

  /// A copy, so that stores to the results do not force it to be read again.
  Constants constants;
};

/// The same, with doubles rounded to float32.
template <class Kind, auto kFinish, std::size_t kCount>
struct StoredAsFloat32 : Stored<Kind, kFinish> {
  using Result = float;
  static constexpr std::size_t kVectors = kCount;

  explicit StoredAsFloat32(const Constants& given) : Stored<Kind, kFinish>(given) {}

  HWY_INLINE void operator()(const typename Kind::Vector* states, std::byte* results) const {
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v) {
      store(hn::DemoteTo(hn::Half<Tag<float>>(), kFinish(states[v], this->constants)),
            results + v * kVectorBytes / 2);
    }
  }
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
  if constexpr (kHasMaskedStores && sizeof aside % kVectorBytes == 0) {
    const std::size_t bytes = (count - index) * kSize;
    for (std::size_t done = 0; done < bytes; done += kVectorBytes) {
      hn::BlendedStore(load<std::uint8_t>(aside + done),
                       first_lanes<std::uint8_t>(std::min(bytes - done, kVectorBytes)),
                       Tag<std::uint8_t>(),
                       reinterpret_cast<std::uint8_t*>(results + index * kSize + done));
    }
    return;
  }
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

/// Takes a fused kernel's states to their results.
template <class Finish>
class ResultWriter {
 public:
  explicit ResultWriter(const Constants& constants) : finish_(constants) {}

  HWY_INLINE void put(const typename Finish::State::Vector* states, std::byte* to) {
    finish_(states, to);
  }
  /// Writes no more than `count` results.
  HWY_INLINE void put(const typename Finish::State::Vector* states, std::byte* to,
                      std::size_t count) {
    put_results(finish_, states, to, 0, count);
  }

 private:
  Finish finish_;
};

/// Marks a finish that must leave the CPU's flags as they are.
template <class Finish>
struct HeldBack : Finish {
  using Finish::Finish;
};

/// A finish rounds, and so would raise the flag. This one holds states back and finishes many at a
/// time, so that in the end the flag shows just whether the additions rounded.
template <class Finish>
class ResultWriter<HeldBack<Finish>> {
 public:
  explicit ResultWriter(const Constants& constants) : constants_(constants) {}
  ~ResultWriter() { flush(); }
  ResultWriter(const ResultWriter&) = delete;
  ResultWriter& operator=(const ResultWriter&) = delete;

  HWY_INLINE void put(const typename Finish::State::Vector* states, std::byte* to,
                      std::size_t count = kResultLanes<Finish>) {
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < Finish::kVectors; ++v) states_[held_][v] = states[v];
    places_[held_] = {to, count};
    if (HWY_UNLIKELY(++held_ == kRoom)) flush();
  }

 private:
  static constexpr std::size_t kRoom = tuning::kHeldResults / kResultLanes<Finish>;

  HWY_NOINLINE void flush() {
    const FloatFlags before = FloatFlags::read();
    const Finish finish(constants_);
    for (std::size_t i = 0, held = std::exchange(held_, 0); i < held; ++i)
      put_results(finish, states_[i], places_[i].to, 0, places_[i].count);
    before.restore_all_but_overflow();
  }

  struct Place {
    std::byte* to;
    std::size_t count;
  };

  typename Finish::State::Vector states_[kRoom][Finish::kVectors];
  Place places_[kRoom];
  std::size_t held_ = 0;
  const Constants& constants_;
};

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

template <class State, auto kFinish>
inline constexpr FinishLoop kFinishWith = &finish_states<Stored<State, kFinish>>;

/// The finish loops for a result of 8 bytes that is a plane as it stands, or that is always 0.
inline void copy_plane(States states, std::size_t count, const Constants& /*constants*/,
                       std::byte* results) {
  std::memcpy(results, states.data, count * 8);
}

inline void write_zeros(States /*states*/, std::size_t count, const Constants& /*constants*/,
                        std::byte* results) {
  std::memset(results, 0, count * 8);
}

/// For `Yield::state`: each plane as it stands.
inline void add_planes(Kernels& kernels, DType dtype = DType::float64) {
  for (std::size_t plane = 0; plane < kernels.state->planes; ++plane)
    kernels.add_result(dtype, &copy_plane, plane);
}

template <class State>
FinishLoop finish_of_moments(Finisher finisher) {
  if (finisher == Finisher::divide_by_count) return kFinishWith<State, finish_mean<State>>;
  return finisher == Finisher::variance ? kFinishWith<State, finish_variance<State, false>>
                                        : kFinishWith<State, finish_variance<State, true>>;
}

template <class State>
void add_results_of_moments(Kernels& kernels, const Request& request) {
  for (const Wanted& wanted : request.wanted)
    kernels.add_result(DType::float64, finish_of_moments<State>(wanted.row->finisher));
}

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

template <class State>
bool any_too_few(States states, std::size_t count, double highest_lacking_count) {
  return any_state<State>(states, count, [=](const auto& state) HWY_ATTR {
    return has_too_few<State>(state, highest_lacking_count);
  });
}

template <class State>
bool any_overflow(States states, std::size_t count, const Constants& constants) {
  return any_state<State>(states, count, [range = constants.range](const auto& state) HWY_ATTR {
    return hn::Not(State::overflows(state, range) == splat(std::uint64_t{0}));
  });
}

/// Where a state may have left the range.
struct Doubts {
  Mask<double> overflowed;
  Mask<double> underflowed;
};

/// A `Kernels::find_excursions` that asks `kDoubts` about each vector of states.
template <class State, auto kDoubts>
bool find_excursions(States states, std::size_t count, const Constants& given,
                     Excursion* excursions) {
  constexpr std::size_t kLanes = kLanesOf<double>;
  const Constants constants = given;
  bool any = false;
  for (std::size_t i = 0; i < count; i += kLanes) {
    const Doubts doubts = kDoubts(load_states<State>(states, i), constants);
    if (HWY_LIKELY(hn::AllFalse(Tag<double>(), either(doubts.overflowed, doubts.underflowed))))
      continue;
    double signs[kLanes];
    to_array(choose(doubts.overflowed, splat(1.0), zero_unless(doubts.underflowed, splat(-1.0))),
             signs);
    for (std::size_t lane = 0; lane < std::min(kLanes, count - i); ++lane) {
      if (signs[lane] == 0) continue;
      if (!any) std::fill_n(excursions, count, Excursion::none);
      any = true;
      excursions[i + lane] = static_cast<Excursion>(signs[lane]);
    }
  }
  return any;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
