#pragma once

// Cuts the kept axes into *tiles* and the reduced axes into *chunks*. One chunk of one tile is a
// *piece*, which one kernel call reads. A tile's pieces merge by a binary tree over the chunk's
// number. All of this follows from shape, strides and dtype, never from threads, addresses or byte
// order, and so do the result's bits.

#include <cstdint>
#include <string>

#include "plan/layout.hpp"

namespace tenfold::plan {

enum class Kernel {
  /// Every set is empty, or there are no outputs.
  identity,
  /// `reduced[0]` is innermost; `kept[0]` counts the rows.
  rows,
  /// The same, transposed into columns.
  short_rows,
  /// `kept[0]` is innermost, `reduced[0]` counts the rows, and `kept[1]` the matrices.
  columns,
  /// The same, with `abreast` rows side by side to fill the vectors.
  narrow_columns,
  /// `reduced[0]` is innermost, `reduced[1]` counts the rows: columns, which are then merged.
  merged_columns,
  /// Many small or oddly strided axes, gathered into rows or columns.
  gathered,
};

/// The error bounds allow no longer a chain of additions within a piece.
inline constexpr std::int64_t kMaxChunkRows = std::int64_t{1} << 15;

/// What the planner needs to know of the loops that will run.
struct KernelTraits {
  /// An element's size, times the number of tensors that are read together.
  std::int64_t element_bytes = 0;
  /// For one output, of all accumulators together.
  std::int64_t state_bytes = 0;
  /// Shorter rows are transposed.
  std::int64_t short_row = 0;
  /// The most rows of columns that one kernel call takes.
  std::int64_t most_rows = kMaxChunkRows;
  /// Whatever their byte order, the elements or their mask must pass through a buffer.
  bool converts = false;
  /// The second operand cannot be read where it lies with the input's own strides.
  bool converts_other = false;
  /// Several kernels read each piece, so it should stay in L2.
  bool reads_again = false;
  /// The arithmetic takes longer than the reading.
  bool is_costly = false;
  /// The longest columns that a fused kernel takes; 0 if there is none.
  std::int64_t most_fused_rows = 0;
};

struct Schedule : Layout {
  Schedule(const Call& call, const KernelTraits& traits);

  Kernel kernel = Kernel::identity;
  std::int64_t abreast = 1;
  /// Elements pass through a buffer, for their stride, dtype or byte order.
  bool packs = false;
  /// Unless the schedule packs, only the second operand goes to a buffer, and each of its elements
  /// just once.
  bool broadcasts = false;
  /// One kernel call takes each tile from elements to results.
  bool fused = false;
  /// The column kernel finds its rows in the cache: they come from a buffer, or lie close together.
  bool cached = false;
  /// Each piece is dense, and the memory after it is prefetched while it is read.
  bool prefetches = false;
  /// A tile's matrices are laid side by side in a buffer, to fill the vectors.
  bool joins = false;
  std::int64_t tiles = 1;
  std::int64_t chunks = 1;
  /// The most outputs in a tile, and the most elements for each output in a chunk.
  std::int64_t tile_size = 1;
  std::int64_t chunk_size = 1;
};

/// How a schedule is shared among threads. It has no effect on the bits.
struct Split {
  Split(const Schedule& schedule, std::int64_t work_bytes, std::int64_t max_partials, int threads);

  std::int64_t tasks = 1;
  std::int64_t tiles_per_task = 1;
  /// When outputs are few, each tile's chunks are cut into `groups` subtrees of `group_size`.
  std::int64_t groups = 1;
  std::int64_t group_size = 1;
};

std::string explain(const Call& call, const Schedule& schedule, const Split& split);

}  // namespace tenfold::plan
