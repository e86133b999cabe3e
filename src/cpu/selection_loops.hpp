#pragma once

// What one instruction set offers for order statistics. Its loops work on *keys*: signed integers
// of 32 or 64 bits that have the order of the elements, so that all dtypes share them. Every buffer
// of keys has room for one more vector than it holds.

#include <bit>
#include <limits>

#include "algebra/ranks.hpp"
#include "cpu/kernel_table.hpp"

namespace tenfold::cpu {

/// The keys of an element that the mask hides, and of a NaN. Only an integer of the key's size can
/// have them too.
template <class Key>
inline constexpr Key kHiddenKey = std::numeric_limits<Key>::max();
template <class Key>
inline constexpr Key kNaNKey = kHiddenKey<Key> - 1;

/// How elements become keys. An element's bits are first moved to the top of the key.
struct Coding {
  template <class Key>
  [[nodiscard]] Key nan_key() const {
    return has_ticks ? kHiddenKey<Key> : kNaNKey<Key>;
  }

  DType dtype;
  /// The greatest element has the least key.
  bool reverses = false;
  /// -0 has the key of +0, instead of the one below it. Such keys cannot be decoded.
  bool joins_zeros = false;
  /// A NaN has the least key, instead of `kNaNKey`. Nor can these be decoded.
  bool puts_nan_first = false;
  /// The least int64 is NaT. Every other key is taken, so its own is `kHiddenKey`.
  bool has_ticks = false;
};

/// Where encoded lines go, in keys.
template <class Key>
struct KeyPlaces {
  Key* keys;
  std::size_t line_pitch;
  /// From one vector of a line to its next.
  std::size_t vector_pitch;
  /// Unless it is null, as many bytes as are encoded are prefetched from here, and not along the
  /// lines.
  const std::byte* upcoming = nullptr;
};

/// How many keys lie below a band, and how many in it.
struct BandCounts {
  std::size_t below;
  std::size_t within;
};

/// Pairs of neighbouring elements. Each is the sum of a high and a low part; the low parts may be
/// null.
struct Neighbours {
  const double* lower[2];
  const double* upper[2];
  const double* fractions;
  std::size_t count;
};

/// The keys on either side of the median, of some sets in a row.
template <class Key>
struct Centres {
  [[nodiscard]] Centres from(std::size_t set) const { return {lower + set, upper + set}; }

  const Key* lower = nullptr;
  const Key* upper = nullptr;
};

/// What `SelectionLoops::interpolate` writes for a value that needs exact arithmetic. It is a NaN.
inline constexpr std::uint64_t kUncertain = ~std::uint64_t{0};

/// The vectors that a strip must have room for, to be sorted.
constexpr std::size_t sorted_strip_length(std::size_t length) {
  return length <= 16 ? std::bit_ceil(length) : (length + 15) / 16 * 16 + 1;
}

/// A *strip* is a run of vectors in which each lane holds one set.
template <class Key>
struct SelectionLoops {
  std::size_t lanes;

  /// Encodes lines of adjacent elements. `mask` is null, or has whole vectors of bools for each
  /// line. Returns false if no key is that of a NaN.
  bool (*encode)(const Lines&, const Lines* mask, const Coding&, const KeyPlaces<Key>&);
  void (*decode)(const Key* keys, std::size_t count, DType, std::byte* elements);
  /// Reads and writes whole vectors. Returns whether it wrote `kUncertain`.
  bool (*interpolate)(const Neighbours&, bool to_odd, double* values);
  /// Replaces whole vectors of keys by those of their *gaps*: how far each element lies outside its
  /// centres. The keys are of one set, or else a strip. For floats, a gap's key is its bits as a
  /// float of the key's size. For integers, it is the difference of two keys, less half their
  /// range. No absent element gets a gap that is under those in the middle.
  void (*to_gaps)(Key* keys, std::size_t count, Centres<Key>, bool is_strip, DType);

  void (*sort_lanes)(Key* strip, std::size_t length) = nullptr;
  /// Fills a strip with the `length` keys from each of the first few on, and sorts it.
  void (*sort_windows)(const Key* keys, std::size_t length, Key* strip) = nullptr;
  /// Writes a vector: how often each lane has this key.
  void (*count_in_lanes)(const Key* strip, std::size_t length, Key key, Key* counts) = nullptr;
  /// `best` has a vector of keys and one of indices for each of `tuning::kMostInserted` places. The
  /// strip's keys, whose indices count from `first`, are inserted among at least its first k, which
  /// start as `kHiddenKey` if `first` is 0.
  void (*insert_in_lanes)(const Key* strip, std::size_t length, Key first, std::size_t k,
                          Key* best) = nullptr;

  std::size_t (*count)(const Key* keys, std::size_t count, Key key) = nullptr;
  /// Finds the keys of ascending ranks, in linear time. It overwrites the keys, and as many in
  /// `spare`.
  void (*select)(Key* keys, std::size_t count, Key* spare, std::span<const Mass> ranks,
                 Key* found) = nullptr;
  /// Copies the keys from `low` to `high` to `kept`, which may be `keys`.
  BandCounts (*keep_between)(const Key* keys, std::size_t count, Key low, Key high,
                             Key* kept) = nullptr;
  /// The same for the keys up to `limit`, with their indices, which count from `first`.
  std::size_t (*keep_up_to)(const Key* keys, std::size_t count, Key limit, std::int64_t first,
                            Key* kept, std::int64_t* indices) = nullptr;
  /// Deals the keys out to `piles`, a whole number of vectors and no more than the keys, and writes
  /// the least of each.
  void (*least_of_piles)(const Key* keys, std::size_t count, std::size_t piles,
                         Key* least) = nullptr;
  /// Writes where a stable sort would put each key. Its time is quadratic.
  void (*find_places)(const Key* keys, std::size_t count, Key* places) = nullptr;
};

template <class Key>
SelectionLoops<Key> selection_loops_of(const KernelTable& table) {
  if constexpr (sizeof(Key) == 4) {
    return table.narrow_selection();
  } else {
    return table.wide_selection();
  }
}

}  // namespace tenfold::cpu
