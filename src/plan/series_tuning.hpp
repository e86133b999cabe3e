#pragma once

// The constants of groups, segments, windows and prefixes. Those of the first part shape the order
// of arithmetic, and so may not follow the machine.

#include <cstdint>

namespace tenfold::tuning {

/// With fewer series side by side than this, the lanes take parts of one series instead. A scan of
/// interleaved series needs just over half as many, unless they are long enough to be bundled.
inline constexpr std::int64_t kLeastSeriesInLanes = 8;
inline constexpr std::int64_t kLeastBundledSeries = 1024;
/// A series under the first length is not worth cutting up, nor one under the second a table.
inline constexpr std::int64_t kShortSeries = 64;
inline constexpr std::int64_t kShortGroupedSeries = 256;
/// The longest stretch of a scan. It is no power of 2, so that the lanes do not meet in one set of
/// the cache.
inline constexpr std::int64_t kStretch = 1040;
/// A window is long if it has more than the first number of elements. Along one series, it is then
/// made of cells that have the second.
inline constexpr std::int64_t kTrailRows = 128;
inline constexpr std::int64_t kWindowCell = 112;
/// The cells of this many windows' lengths are totalled in one round, and at least so many.
inline constexpr std::int64_t kWindowsInARound = 8;
inline constexpr std::int64_t kLeastCellsInARound = 256;
/// Windows by keys start anew after at least so many: of one series, and of several, whose pieces
/// should stay in the cache while they take turns.
inline constexpr std::int64_t kKeyedPiece = 8192;
inline constexpr std::int64_t kSharedKeyedPiece = 2048;
/// A tile of boxes has about so many rows. Along the axis that its lanes take, and along any other,
/// it has so many places, or else so many boxes' lengths.
inline constexpr std::int64_t kBoxRows = 32;
inline constexpr std::int64_t kBoxTileWidth = 256;
inline constexpr std::int64_t kBoxTileDepth = 16;
inline constexpr std::int64_t kBoxesInATile = 6;
/// Groups of one size that are each a series are gathered together, about so many elements at a
/// time. A group of the second number is taken alone.
inline constexpr std::int64_t kElementsOfABatch = 32768;
inline constexpr std::int64_t kLongGroup = 2048;
/// A longer group or segment is read in pieces of this length, which threads share.
inline constexpr std::int64_t kRunPiece = 8192;
/// A part of a series that has a table of its own is at least this long, and tables together hold
/// about this many cells.
inline constexpr std::int64_t kTablePart = 65536;
inline constexpr std::int64_t kTableCells = 131072;
inline constexpr std::int64_t kMostTables = 256;
/// A table with a row of lanes for each group has at most this many states, and so stays in L2. Its
/// rows are to be this wide, if there are as many series.
inline constexpr std::int64_t kRowTableStates = 16384;
inline constexpr std::int64_t kRowTableWidth = 64;
/// Rows of so many adjacent elements that need no conversion are faster taken group by group.
inline constexpr std::int64_t kLeastListedRow = 32;
/// Labels are checked this many at a time.
inline constexpr std::int64_t kLabelPiece = 1024;
/// A piece is read as runs of equal labels if those are this long on average.
inline constexpr std::int64_t kLeastLabelRun = 24;
/// A segment of at most this many elements takes them one by one, and has no lanes to merge.
inline constexpr std::size_t kShortRun = 6;
/// Up to this many groups, elements are first dealt into buckets: for a cheap merge, and a costly
/// one. The buckets together hold about so many.
inline constexpr std::int64_t kMostBuckets = 3;
inline constexpr std::int64_t kMostCostlyBuckets = 2048;
inline constexpr std::int64_t kBucketElements = 32768;
/// Co-moments are summed in blocks of at most so many rows. A panel that is read where it lies has
/// the second number of rows, and the third of lanes.
inline constexpr std::size_t kBlockRows = 64;
inline constexpr std::int64_t kRowsOfBlocks = 32;
inline constexpr std::int64_t kLanesOfBlocks = 1024;

// These do not touch the bits.

/// A table of counts should have at most so many cells, to stay in L1. It has at most the second
/// number of copies of a series' bins, or else the bins of at least the third number of series.
inline constexpr std::int64_t kCountCells = 6144;
inline constexpr std::int64_t kMostCountCopies = 8;
inline constexpr std::int64_t kLeastCountedLanes = 16;
/// Up to this many uneven bins, an element is compared with every edge.
inline constexpr std::uint32_t kMostComparedEdges = 32;

inline constexpr std::int64_t kListedRowsAhead = 16;
/// The sample that sets the scale of an exact sum takes one element in so many, within these
/// limits.
inline constexpr std::int64_t kElementsForEachSample = 2048;
inline constexpr std::int64_t kLeastSamples = 8;
inline constexpr std::int64_t kMostSamples = 64;
/// A table of more than so many bytes has its cells prefetched, this many elements ahead.
inline constexpr std::size_t kCachedTableBytes = 64 * std::size_t{1024};
inline constexpr std::int64_t kCellsAhead = 32;
inline constexpr std::int64_t kRunAheadBytes = 2048;
/// How many lanes a tile has if it is read where it lies, and if it is transposed.
inline constexpr std::int64_t kWideTile = 1024;
inline constexpr std::int64_t kTransposedTile = 32;
/// How many tiles of stretches a thread totals before it scans them.
inline constexpr std::int64_t kTilesInARound = 16;
/// A window of up to this many elements for each lane of a vector is sorted by a network.
inline constexpr std::int64_t kSortedWindowPerLane = 4;
/// The elements of a panel, and the bytes of a window's trail.
inline constexpr std::int64_t kPanelElements = 4096;
inline constexpr std::int64_t kTrailBytes = 256 * std::int64_t{1024};

}  // namespace tenfold::tuning
