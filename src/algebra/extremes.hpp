#pragma once

// The states that compare. An element is held as a *key*: a signed integer, of which the greatest
// is the one that is wanted once `Settings::order_flip` has been applied. NaN has the greatest key.

#include "algebra/lanes.hpp"

TENFOLD_BEFORE_LANES();
namespace tenfold::TENFOLD_LANES {

template <class Key>
inline constexpr Key kLowestKey = std::numeric_limits<Key>::lowest();
template <class Key>
inline constexpr Key kHighestKey = std::numeric_limits<Key>::max();

/// Maps a float's bits to a signed integer with the same order, and back. -0 comes before +0.
template <class V>
TENFOLD_INLINE V toggle_order(V bits) {
  using Key = LaneOf<V>;
  return static_cast<V>(bits ^ as<Key>(shift_right<1>(as<Unsigned<Key>>(sign_mask(bits)))));
}

/// The key of the float `x`, or that of NaN where `saw_nan`.
template <class V, class M>
TENFOLD_INLINE auto key_of(V x, M saw_nan) {
  using Key = Signed<LaneOf<V>>;
  return choose(mask_for<Key>(saw_nan), splat(kHighestKey<Key>), toggle_order(as<Key>(x)));
}

/// The key of an element of 8 bytes that is given as its bits.
template <class Value>
TENFOLD_INLINE Vec<std::int64_t> key_of_bits(Vec<std::int64_t> bits, const Settings& settings) {
  const auto flipped = as<Value>(bits ^ splat_bits<std::int64_t>(settings.order_flip));
  if constexpr (kIsFloat<Value>) {
    return key_of(flipped, is_nan(flipped));
  } else {
    return flipped;
  }
}

/// Like `key_of_bits`, but -0 gets the key of +0 instead of -1, since the two tie in an arg op.
template <class Value>
TENFOLD_INLINE Vec<std::int64_t> tying_key_of_bits(Vec<std::int64_t> bits,
                                                   const Settings& settings) {
  const auto key = key_of_bits<Value>(bits, settings);
  if constexpr (!kIsFloat<Value>) return key;
  return choose(key == splat(std::int64_t{-1}), splat(std::int64_t{0}), key);
}

/// The bits of the element that has this key.
template <bool kFloat, class V>
TENFOLD_INLINE V bits_of_key(V key, const Settings& settings) {
  return static_cast<V>((kFloat ? toggle_order(key) : key) ^
                        splat_bits<LaneOf<V>>(settings.order_flip));
}

/// The element itself, as a float or a signed integer of the key's size.
template <class Value>
TENFOLD_INLINE Vec<Value> element_of_key(Vec<Signed<Value>> key, const Settings& settings) {
  const auto element = as<Value>(bits_of_key<kIsFloat<Value>>(key, settings));
  if constexpr (kIsFloat<Value>) return canonical(element);
  return element;
}

/// The greatest key. With `kSkipsNaN`, a set without a number has the lowest of all, which is below
/// the key of -inf, and is that of a NaN.
template <class Value, bool kSkipsNaN = false>
struct Greatest {
  using Lane = Signed<Value>;
  using Vector = Planes<Lane, 1>;
  static TENFOLD_INLINE Vector identity() {
    if constexpr (kIsFloat<Value> && !kSkipsNaN)
      return {toggle_order(as<Lane>(splat(-kInfinity<Value>)))};
    return {splat(kLowestKey<Lane>)};
  }
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    return {greater(a.plane[0], b.plane[0])};
  }
  static TENFOLD_INLINE Mask<Lane> is_empty(const Vector& state) {
    return state.plane[0] == splat(kLowestKey<Lane>);
  }
};

template <class Value>
TENFOLD_INLINE Vec<Value> finish_greatest(const Planes<Signed<Value>, 1>& state,
                                          const Settings& settings) {
  return element_of_key<Value>(state.plane[0], settings);
}

/// The least key and the greatest. A NaN shows in the greatest.
template <class Value>
struct Bounds {
  using Lane = Signed<Value>;
  using Vector = Planes<Lane, 2>;
  static TENFOLD_INLINE Vector identity() {
    const auto lowest = Greatest<Value>::identity().plane[0];
    return {lowest ^ splat(Lane{-1}), lowest};
  }
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    return {lesser(a.plane[0], b.plane[0]), greater(a.plane[1], b.plane[1])};
  }
  static TENFOLD_INLINE Mask<Lane> is_empty(const Vector& state) {
    return state.plane[0] > state.plane[1];
  }
};

/// The minimum for plane 0, and the maximum for plane 1.
template <class Value, std::size_t kPlane>
TENFOLD_INLINE Vec<Value> finish_bound(const typename Bounds<Value>::Vector& state,
                                       const Settings& settings) {
  auto key = state.plane[kPlane];
  if constexpr (kIsFloat<Value>) {
    const auto nan = splat(kHighestKey<Signed<Value>>);
    key = choose(state.plane[1] == nan, nan, key);
    if (settings.skips_nan) key = choose(Bounds<Value>::is_empty(state), nan, key);
  }
  return element_of_key<Value>(key, settings);
}

/// The largest magnitude, or 0 for no elements. That of an integer is to be read as unsigned.
template <class Value>
TENFOLD_INLINE Vec<Value> finish_magnitude(const typename Bounds<Value>::Vector& state,
                                           const Settings& settings) {
  const auto zero = splat(Value{0});
  const auto least = finish_bound<Value, 0>(state, settings);
  auto largest = finish_bound<Value, 1>(state, settings);
  if constexpr (kIsFloat<Value>) {
    largest = choose(is_nan(largest), largest, greater(magnitude(least), magnitude(largest)));
  } else if (settings.order_flip == 0) {
    // Less 1, the magnitude of a negative integer fits, and can be compared.
    const auto below = least ^ splat(Value{-1});
    largest = choose(largest > below, largest, zero - least);
  }
  return choose(mask_for<Value>(Bounds<Value>::is_empty(state)), zero, largest);
}

/// An index, and the key of its element. Ties compare indices, so states may merge in any order.
/// With `kFirstNaN`, the highest key is that of NaN, of which the first wins even with `kLast`.
template <class Index, bool kLast, bool kFirstNaN = false>
struct Winner {
  using Lane = Index;
  using Vector = Planes<Lane, 2>;
  /// The index of an empty set. It loses every tie.
  static constexpr Index kNoIndex = kLast ? -1 : kHighestKey<Index>;

  static TENFOLD_INLINE Vector identity() { return {splat(kNoIndex), splat(kLowestKey<Lane>)}; }
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    auto wins_tie = kLast ? b.plane[0] > a.plane[0] : b.plane[0] < a.plane[0];
    if constexpr (kLast && kFirstNaN)
      wins_tie = just_one(wins_tie, a.plane[1] == splat(kHighestKey<Lane>));
    const auto wins = either(b.plane[1] > a.plane[1], both(b.plane[1] == a.plane[1], wins_tie));
    return {choose(wins, b.plane[0], a.plane[0]), choose(wins, b.plane[1], a.plane[1])};
  }
  static TENFOLD_INLINE Mask<Lane> is_empty(const Vector& state) {
    return state.plane[0] == splat(kNoIndex);
  }
};

/// Replaces a `Bounds` or a `Winner` by that of an empty set, in the lanes of the mask.
template <class State>
TENFOLD_INLINE typename State::Vector empty_where(Mask<typename State::Lane> empty,
                                                  const typename State::Vector& state) {
  return {choose(empty, State::identity().plane[0], state.plane[0]),
          choose(empty, State::identity().plane[1], state.plane[1])};
}

/// The winning element. Both zeros have one key, and come back as +0.
template <class Value>
TENFOLD_INLINE Vec<Value> finish_winner(const Planes<Signed<Value>, 2>& state,
                                        const Settings& settings) {
  return element_of_key<Value>(state.plane[1], settings) + splat(Value{0});
}

/// The state of `all` and `any`. It is not 0 once a *witness* has been seen: a false element for
/// `all`, and a true one for `any`.
template <class T>
struct Witnessed {
  using Lane = T;
  using Vector = Planes<T, 1>;
  static TENFOLD_INLINE Vector identity() { return {splat(T{0})}; }
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    return {a.plane[0] | b.plane[0]};
  }
  static TENFOLD_INLINE Mask<T> is_open(const Vector& state) {
    return state.plane[0] == splat(T{0});
  }
};

template <class T, bool kAll>
TENFOLD_INLINE Vec<T> finish_truth(const Planes<T, 1>& state, const Settings& /*settings*/) {
  return choose(Witnessed<T>::is_open(state), splat(T{kAll}), splat(T{!kAll}));
}

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
