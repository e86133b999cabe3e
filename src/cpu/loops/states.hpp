#pragma once

// The loops over states in memory, for any state kind of the algebra.

#include "algebra/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

template <class State>
inline constexpr std::size_t kStateLanes = kLanesOf<typename State::Lane>;

template <class State>
HWY_INLINE std::byte* state_address(States states, std::size_t plane, std::size_t index) {
  return states.data + plane * states.plane_bytes + index * sizeof(typename State::Lane);
}

template <class State>
HWY_INLINE typename State::Vector load_states(States states, std::size_t index) {
  typename State::Vector vector;
  TENFOLD_UNROLL
  for (std::size_t p = 0; p < State::Vector::kPlanes; ++p) {
    vector.plane[p] = load<typename State::Lane>(state_address<State>(states, p, index));
  }
  return vector;
}

template <class State>
HWY_INLINE void store_states(const typename State::Vector& vector, States states,
                             std::size_t index) {
  TENFOLD_UNROLL
  for (std::size_t p = 0; p < State::Vector::kPlanes; ++p) {
    store(vector.plane[p], state_address<State>(states, p, index));
  }
}

/// Merges the lanes of each vector by a fixed tree, and stores the one state that results from
/// vector i at `index + i * spacing`. Each holds `kSets` sets of `kBytes`. While those are longer
/// than a block, two vectors' halves share one, so that half as many are left to merge.
template <class State, std::size_t kCount, std::size_t kBytes = kVectorBytes, std::size_t kSets = 1>
HWY_INLINE void store_merged_lanes(const typename State::Vector (&vectors)[kCount], States states,
                                   std::size_t index, std::size_t spacing) {
  using Lane = typename State::Lane;
  constexpr std::size_t kPlanes = State::Vector::kPlanes;
  if constexpr (kBytes == sizeof(Lane)) {
    TENFOLD_UNROLL
    for (std::size_t i = 0; i < kCount * kPlanes; ++i) {
      Lane lanes[kLanesOf<Lane>];
      const auto plane = vectors[i / kPlanes].plane[i % kPlanes];
      if constexpr (kSets > 1) to_array(plane, lanes);
      TENFOLD_UNROLL
      for (std::size_t set = 0; set < kSets; ++set) {
        write_element(set == 0 ? hn::GetLane(plane) : lanes[set * kLanesOf<Lane> / kSets],
                      state_address<State>(states, i % kPlanes,
                                           index + (i / kPlanes + set * kCount) * spacing));
      }
    }
  } else {
    constexpr bool kShares = kCount > 1 && kBytes > 16;
    constexpr std::size_t kLeft = kShares ? kCount / 2 : kCount;
    typename State::Vector merged[kLeft];
    TENFOLD_UNROLL
    for (std::size_t i = 0; i < kLeft; ++i) {
      typename State::Vector first = vectors[i];
      typename State::Vector second;
      TENFOLD_UNROLL
      for (std::size_t p = 0; p < kPlanes; ++p) {
        if constexpr (kShares) {
          second.plane[p] = vectors[i + kLeft].plane[p];
          pair_halves<kBytes / 2>(first.plane[p], second.plane[p]);
        } else {
          second.plane[p] = bring_forward<kBytes / 2>(first.plane[p]);
        }
      }
      merged[i] = State::merge(first, second);
    }
    store_merged_lanes<State, kLeft, kBytes / 2, kSets * kCount / kLeft>(merged, states, index,
                                                                         spacing);
  }
}

template <class State>
void clear_states(States states, std::size_t count) {
  for (std::size_t i = 0; i < count; i += kStateLanes<State>) {
    store_states<State>(State::identity(), states, i);
  }
}

template <class State>
void merge_states(States into, States from, std::size_t count) {
  for (std::size_t i = 0; i < count; i += kStateLanes<State>) {
    store_states<State>(State::merge(load_states<State>(into, i), load_states<State>(from, i)),
                        into, i);
  }
}

/// A vector that overhangs the width is overwritten by the next entry of the batch.
template <class State>
void merge_rows_of_states(States from, std::size_t batch, std::size_t rows, std::size_t width,
                          States into) {
  for (std::size_t entry = 0; entry < batch; ++entry) {
    for (std::size_t column = 0; column < width; column += kStateLanes<State>) {
      const std::size_t first = entry * rows * width + column;
      auto total = load_states<State>(from, first);
      for (std::size_t row = 1; row < rows; ++row) {
        total = State::merge(total, load_states<State>(from, first + row * width));
      }
      store_states<State>(total, into, entry * width + column);
    }
  }
}

template <class State>
inline constexpr StateLoops kStateLoops = {sizeof(typename State::Lane), State::Vector::kPlanes,
                                           &clear_states<State>, &merge_states<State>,
                                           &merge_rows_of_states<State>};

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
