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

/// Merges the lanes of `vector` by a fixed tree, and stores the one state that results.
template <class State, std::size_t kBytes = kVectorBytes / 2>
HWY_INLINE void store_folded(const typename State::Vector& vector, States states,
                             std::size_t index) {
  if constexpr (kBytes * kStateLanes<State> >= kVectorBytes) {
    typename State::Vector other;
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < State::Vector::kPlanes; ++p) {
      other.plane[p] = bring_forward<kBytes>(vector.plane[p]);
    }
    store_folded<State, kBytes / 2>(State::merge(vector, other), states, index);
  } else {
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < State::Vector::kPlanes; ++p) {
      write_element(hn::GetLane(vector.plane[p]), state_address<State>(states, p, index));
    }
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
void fold_states(States from, std::size_t batch, std::size_t rows, std::size_t width, States into) {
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
                                           &fold_states<State>};

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
