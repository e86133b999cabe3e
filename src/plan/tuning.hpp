#pragma once

// Every constant that is chosen for speed. Figures are for one core of an AMD Zen 3 (AVX2, 32 KB
// L1, 512 KB L2). Those that shape the order of arithmetic must not depend on the machine.

#include <cstddef>
#include <cstdint>

namespace tenfold::tuning {

inline constexpr std::int64_t kKiB = 1024;

/// From memory, one stream reads 15 GB/s, two 17, and four or eight 20.
inline constexpr std::size_t kRowStreams = 4;
inline constexpr std::size_t kColumnStreams = 8;

/// A row this long is read as four streams of its own. Streams of 4 KB reach 16 GB/s; of 16 KB, 20.
inline constexpr std::size_t kLongRowBytes = 64 * kKiB;

/// The input of one kernel call: enough to hide the call, and small enough to share out.
inline constexpr std::int64_t kPieceBytes = 256 * kKiB;

/// The states of one tile, which should stay in L1.
inline constexpr std::int64_t kTileStateBytes = 16 * kKiB;

/// The same for tall columns, where longer streams are worth states that spill to L2.
inline constexpr std::int64_t kTallTileStateBytes = 32 * kKiB;

/// Larger states may take more, up to a limit, so that streams are still this many elements long.
inline constexpr std::int64_t kTallTileOutputs = 2048;
inline constexpr std::int64_t kMaxTileStateBytes = 80 * kKiB;

/// A fused kernel stores no states, so its tiles can be longer.
inline constexpr std::int64_t kFusedTileOutputs = 8192;

/// Columns are cut no shorter than this, so that merging the pieces costs little.
inline constexpr std::int64_t kMinChunkRows = 64;

/// Columns of up to this many rows may be finished in registers.
inline constexpr std::size_t kMaxShortRows = 64;

/// Short columns at least this wide are fused, not folded: argmax of [A,32,5] is then 1.6 times as
/// fast, but a sum of [A,48,2] would be half as fast.
inline constexpr std::int64_t kMinFusedColumns = 5;

/// A dense matrix under this size gives streams too short for the hardware to prefetch (8 to 12
/// GB/s).
inline constexpr std::int64_t kSmallMatrixBytes = 32 * kKiB;

/// Such input is prefetched this far ahead, as four streams. A loop that copies and then computes
/// reaches 12 GB/s unaided, 16.5 with one such stream, and 19 with four.
inline constexpr std::int64_t kLookaheadBytes = 64 * kKiB;

/// An input under this size is likely to be in L3, where prefetching it costs 30% and gains
/// nothing.
inline constexpr std::int64_t kCachedInputBytes = 16 * kKiB * kKiB;

/// Stores wait for their line to be read first, so a fused kernel prefetches this far ahead of
/// them.
inline constexpr std::size_t kWriteAheadBytes = 1 * kKiB;

/// Narrow columns are viewed as rows of this width.
inline constexpr std::int64_t kWideRowBytes = 1 * kKiB;

/// Each of the rows side by side must stand for this many, or merging them costs more than it
/// saves. Rows of a cache line or more gain less: 48 for both made [A,128,64] 1.5 and [A,127,5] 2
/// times slower.
inline constexpr std::int64_t kLineBytes = 64;
inline constexpr std::int64_t kRowsPerNarrowFold = 16;
inline constexpr std::int64_t kRowsPerWideFold = 512;

/// The buffers between a mover and a kernel: L2 for packed elements, L1 for the others.
inline constexpr std::int64_t kPackedBytes = 64 * kKiB;
inline constexpr std::int64_t kTransposedBytes = 8 * kKiB;
inline constexpr std::int64_t kGatheredElements = 4096;

/// Where a kernel call would see fewer elements than this, gathering them is faster.
inline constexpr std::int64_t kMinPieceElements = 96;

/// Strided lines shorter than this are gathered, not packed.
inline constexpr std::int64_t kMinPackedLine = 12;

/// A normalisation reads a block several times, so it should stay in L2. Its factors take at
/// most four planes of doubles.
inline constexpr std::int64_t kNormalizedBlockBytes = 64 * kKiB;
inline constexpr std::int64_t kMaxNormalizedSets = 4096;

/// A formula is applied in place to lines at least this long. Sets that are shorter are transposed,
/// in blocks small enough for L1.
inline constexpr std::int64_t kLeastDirectLine = 24;
inline constexpr std::int64_t kTransposedBlockBytes = 8 * kKiB;

/// A larger block is never copied to a buffer, whatever its layout.
inline constexpr std::int64_t kMaxBufferedBytes = 128 * kKiB;

/// Where the sets are columns, a block is at least this wide, for the sake of the prefetcher.
inline constexpr std::int64_t kNormalizedLineBytes = 4 * kKiB;

/// Each thread must have this much to read: with twice this, an awake second one just breaks even.
inline constexpr std::int64_t kBytesPerThread = 256 * kKiB;

/// If it must first be woken, a second thread gains as little as 5% at this size.
inline constexpr std::int64_t kWakeBytes = 4 * kKiB * kKiB;

/// Tasks for each thread, so that a late or slow one holds up little.
inline constexpr std::int64_t kTasksPerThread = 16;

/// Larger tasks are cut up, so that an executor can show progress.
inline constexpr std::int64_t kMaxTaskBytes = 64 * kKiB * kKiB;

/// How long an idle worker spins before it sleeps. More would starve other runtimes' threads.
inline constexpr std::int64_t kSpinMicroseconds = 50;

}  // namespace tenfold::tuning
