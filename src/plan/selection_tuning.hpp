#pragma once

// The constants that are chosen for the speed of order statistics, on an AMD Zen 4 with vectors of
// 16 keys. None of them can change a result.

#include "plan/tuning.hpp"

namespace tenfold::tuning {

/// Sets are sorted by a network if they have up to this many elements for each lane. It is twice as
/// many for several quantiles, or for columns, which need no transposing.
inline constexpr std::int64_t kNetworkLengthPerLane = 32;

/// The keys of a tile of short sets, which should stay in L1; and those of one chunk of a long row.
inline constexpr std::int64_t kKeyTileBytes = 16 * kKiB;

/// The keys of one chunk of long columns, and how much of each row such a tile takes if it can.
inline constexpr std::int64_t kKeyColumnsBytes = 64 * kKiB;
inline constexpr std::int64_t kSelectedRowBytes = 512;

/// Longer sets are not held whole, but narrowed to bands, if there are at most this many quantiles.
inline constexpr std::int64_t kLongestHeldSet = 16 * kKiB;
inline constexpr std::int64_t kMostBands = 6;

/// What a thread may hold of a tile's keys, apart from a share of the tile's size.
inline constexpr std::int64_t kHeldKeyBytes = 2048 * kKiB;
inline constexpr double kHeldShareOfInput = 0.015;

/// Counting digits reads a set again for each batch of quantiles. Where they are so many that a
/// whole set fits in this much for each, it is far quicker to hold the set.
inline constexpr std::int64_t kHeldBytesPerQuantile = 4 * kKiB;

/// A band reaches this many standard deviations to each side, and so misses 6 times in 100,000.
inline constexpr double kBandDeviations = 4;

/// The counters of the digits of a tile's keys, which should stay in L2.
inline constexpr std::int64_t kDigitCounters = 64 * kKiB;

/// Up to this many elements are chosen by insertion, in each lane. Rows that are longer than the
/// second are faster compared with a threshold.
inline constexpr std::int64_t kMostInserted = 8;
inline constexpr std::int64_t kLongestInsertedRow = 512;

}  // namespace tenfold::tuning
