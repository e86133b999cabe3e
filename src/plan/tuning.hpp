#pragma once

// Every constant that is chosen for speed. Figures are for one core of an AMD Zen 3 (AVX2, 512 KB
// of L2) unless they name an Intel Skylake (AVX-512, 1 MB). Those that shape the order of
// arithmetic must not depend on the machine.

#include <cstddef>
#include <cstdint>

namespace tenfold::tuning {

inline constexpr std::int64_t kKiB = 1024;
/// A cache line.
inline constexpr std::int64_t kLineBytes = 64;

/// From memory, one stream reads 15 GB/s, two 17, and four or eight 20.
inline constexpr std::size_t kRowStreams = 4;
inline constexpr std::size_t kColumnStreams = 8;

/// The streams of one loop together prefetch this far ahead. On an Intel Skylake that lifts four
/// streams from 9.2 GB/s to 10.3.
inline constexpr std::uint32_t kBytesAhead = 4096;

/// A Zen 5 has 124 lines in flight, and wants them all: four streams from busy memory read 17 GB/s
/// with 256 bytes ahead of each, 18 with 512, and 24 with 2048.
inline constexpr std::uint32_t kBytesAheadOnZen5 = 8192;

/// AMD's earlier cores have 24, and their own prefetchers are hindered by requests from further
/// ahead than this. On a Zen 4, 1024 bytes take four streams from 32 GB/s to 25.
inline constexpr std::uint32_t kMostAheadBeforeZen5 = 256;

/// A fused sum that is certified finishes this many results at a time. Saving and restoring the
/// CPU's flags around them takes 14 ns on a Skylake.
inline constexpr std::size_t kHeldResults = 128;

/// Where fused sums keep rounding, this many tiles are checked before the quick loop is tried
/// again.
inline constexpr std::int64_t kCheckedTiles = 16;

/// Summing one set of a tile exactly, alone, costs as much as this many of its neighbours do
/// together, and as this many more elements for the call.
inline constexpr std::int64_t kLoneSetCost = 12;
inline constexpr std::int64_t kLoneSetElements = 200;

/// A run of an exact sum of float64 has this many steps. Closing it then costs little, and it is
/// still in the cache if it must be read again.
inline constexpr std::size_t kOffsetSteps = 256;

/// Vectors of 512 bits lower a core's clock for a while, which costs the code around a smaller call
/// more than they gain.
inline constexpr std::int64_t kLeastWideElements = 2048;

/// A row this long is read as four streams of its own. Streams of 4 KB reach 16 GB/s; of 16 KB, 20.
inline constexpr std::size_t kLongRowBytes = 64 * kKiB;

/// The input of one kernel call: enough to hide the call, and small enough to share out.
inline constexpr std::int64_t kPieceBytes = 256 * kKiB;

/// Each piece starts its streams anew. So a large input has longer ones, as long as it still has so
/// many to share out. On a Zen 5 they read 5% to 15% faster.
inline constexpr std::int64_t kLongPieceBytes = 1024 * kKiB;
inline constexpr std::int64_t kLeastLongPieces = 24;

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

/// Such input is prefetched as one stream, this far past the matrix that is being read. On a
/// Skylake that reads 9.3 GB/s, where four long streams read 10.
inline constexpr std::int64_t kLookaheadBytes = 4 * kKiB;

/// What is assumed where the system does not tell the size of L2.
inline constexpr std::int64_t kLeastL2Bytes = 256 * kKiB;

/// Small matrices whose rows fill so little of a vector are first laid side by side, at least 16 at
/// a time. That pays if they have few rows or the op is costly: it makes logsumexp of [A,8,5] twice
/// as fast, but would halve the speed of a sum of [A,63,5].
inline constexpr std::int64_t kMaxJoinedRows = 4;
inline constexpr std::size_t kNarrowRowBytes = 32;
inline constexpr std::int64_t kLeastJoinedMatrices = 16;

/// Stores wait for their line to be read first, so a fused kernel prefetches this far ahead of
/// them.
inline constexpr std::size_t kWriteAheadBytes = 1 * kKiB;

/// Narrow columns are viewed as rows of this width.
inline constexpr std::int64_t kWideRowBytes = 1 * kKiB;

/// Each of the rows side by side must stand for this many, or merging them costs more than it
/// saves. Rows of a cache line or more gain less: 48 for both made [A,128,64] 1.5 and [A,127,5] 2
/// times slower.
inline constexpr std::int64_t kRowsPerNarrowMerge = 16;
inline constexpr std::int64_t kRowsPerWideMerge = 512;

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

/// A larger block does not stay in L2. Its softmax finds each exponential twice, and so goes
/// through memory twice instead of four times.
inline constexpr std::int64_t kMaxCachedBlockBytes = 512 * kKiB;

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
