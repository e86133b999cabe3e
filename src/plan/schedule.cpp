#include "plan/schedule.hpp"

#include <algorithm>
#include <bit>

#include "plan/tuning.hpp"

namespace tenfold::plan {
namespace {

using namespace tuning;

static_assert(kMaxShortRows <= kMinLeafElements);

/// Tiles are cut at multiples of this, so that only the last has a ragged vector.
constexpr std::int64_t kWholeVectors = 32;

/// The error bounds allow no longer a chain of additions within a leaf.
constexpr std::int64_t kMaxChunkRows = std::int64_t{1} << 15;

std::int64_t power_of_two_from(std::int64_t least) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(least)));
}

void set_block(Loop& loop, std::int64_t block) {
  loop.block = std::clamp<std::int64_t>(block, 1, loop.extent);
  loop.blocks = divide_up(loop.extent, loop.block);
}

/// Blocks of about equal size, of at most `limit` rounded up to `multiple`.
void cut_evenly(Loop& loop, std::int64_t limit, std::int64_t multiple = 1) {
  if (loop.extent <= limit) {
    loop.block = loop.extent;
    loop.blocks = 1;
    return;
  }
  const std::int64_t blocks = divide_up(loop.extent, std::max<std::int64_t>(limit, 1));
  set_block(loop, round_up(divide_up(loop.extent, blocks), multiple));
}

std::int64_t largest_block(const Loop& loop) {
  return std::max(loop.block, loop.extent - (loop.blocks - 1) * loop.block);
}

class Planner {
 public:
  Planner(Schedule& schedule, const Problem& problem, const KernelTraits& traits)
      : s_(schedule),
        traits_(traits),
        size_(static_cast<std::int64_t>(size_of(problem.input_dtype))),
        output_size_(static_cast<std::int64_t>(size_of(problem.output_dtype))),
        set_size_(problem.set_size),
        elements_(problem.output_count * problem.set_size),
        beyond_cache_(problem.input_span.end - problem.input_span.begin > kCachedInputBytes),
        reformats_(traits.converts || problem.input_swapped),
        paired_(problem.other.has_value()),
        may_fuse_(traits.has_short_columns && !problem.initial && schedule.reduced[1].extent == 1) {
  }

  void plan() {
    const Loop& inner_reduced = s_.reduced[0];
    // A contiguous row takes the same path in every batch, however the batch is strided.
    const bool whole_row = inner_reduced.stride == size_ && s_.reduced[1].extent == 1;
    const bool reduced_is_inner =
        inner_reduced.extent > 1 && depth_of(inner_reduced) <= depth_of(s_.kept[0]);
    const bool planned = whole_row || reduced_is_inner ? plan_rows() : plan_columns();
    if (!planned) plan_gathered();
  }

 private:
  /// False when a leaf over these loops would be too small a part of a larger tensor.
  [[nodiscard]] bool worth_a_call(std::int64_t elements) const {
    return elements >= kMinLeafElements || elements == elements_;
  }

  /// Whether lines along `inner` can reach a kernel as they are, or by packing.
  bool accept_lines(const Loop& inner, std::int64_t length) {
    const bool strided = inner.stride != size_ && inner.extent > 1;
    s_.packs = strided || reformats_;
    return !strided || length >= kMinPackedLine;
  }

  [[nodiscard]] std::int64_t elements_in(std::int64_t bytes) const {
    return bytes / traits_.element_bytes;
  }
  [[nodiscard]] std::int64_t leaf_elements() const {
    return elements_in(s_.packs ? kPackedBytes : kLeafBytes);
  }
  [[nodiscard]] std::int64_t tile_states() const { return kTileStateBytes / traits_.state_bytes; }

  bool plan_rows() {
    Loop& along = s_.reduced[0];
    Loop& batch = s_.kept[0];
    const bool one_line = batch.stride == along.stride * along.extent;
    if (!accept_lines(along, along.extent * (one_line ? batch.extent : 1))) return false;
    const std::int64_t across = along.extent * batch.extent;
    if (s_.reduced[1].extent >= 16 && across < elements_in(8 * kWideRowBytes) &&
        along.extent <= tile_states()) {
      return plan_folded_columns();
    }
    if (!worth_a_call(across)) return false;

    if (along.extent < traits_.short_row) {
      s_.kernel = Kernel::short_rows;
      s_.cached = true;
      s_.fused = may_fuse_;
      s_.looks_ahead =
          !s_.fused && !s_.packs && beyond_cache_ && batch.stride == along.extent * size_;
      cut_evenly(along, along.extent);
      const std::int64_t elements = s_.fused ? leaf_elements() : elements_in(kTransposedBytes);
      // Results that go straight to the output need no buffer.
      const std::int64_t unbuffered = batch.step == output_size_ ? elements : kFusedTileOutputs;
      cut_evenly(batch, std::min(s_.fused ? unbuffered : tile_states(), elements / along.extent),
                 s_.fused ? kWholeVectors * std::int64_t{kRowStreams} : kWholeVectors);
      return true;
    }
    s_.kernel = Kernel::rows;
    set_block(along, elements_in(kLeafBytes));
    // A short last chunk joins the one before it.
    if (along.extent - (along.blocks - 1) * along.block < traits_.short_row) --along.blocks;
    const bool long_row = along.block >= elements_in(kLongRowBytes);
    cut_evenly(batch, std::min(tile_states(), leaf_elements() / along.block),
               long_row ? 1 : kRowStreams);
    return true;
  }

  bool plan_folded_columns() {
    Loop& lanes = s_.reduced[0];
    Loop& along = s_.reduced[1];
    Loop& batch = s_.kept[0];
    if (!worth_a_call(lanes.extent * along.extent * batch.extent)) return false;
    s_.kernel = Kernel::folded_columns;
    cut_evenly(lanes, lanes.extent);
    cut_evenly(along,
               std::min(kMaxChunkRows, elements_in(kLeafBytes) / (lanes.extent * batch.extent)));
    cut_evenly(batch, tile_states() / lanes.extent);
    return true;
  }

  /// How many rows of narrow columns to lay side by side. Merging them again takes a pass over that
  /// many states, so each must have absorbed enough rows.
  [[nodiscard]] std::int64_t choose_fold(const Loop& across, const Loop& along) const {
    if (along.stride != across.stride * across.extent || across.extent == 1) return 1;
    if (may_fuse_ && across.extent >= kMinFusedColumns &&
        along.extent <= std::int64_t{kMaxShortRows}) {
      return 1;
    }
    const std::int64_t rows_each =
        across.extent < elements_in(kLineBytes) ? kRowsPerNarrowFold : kRowsPerWideFold;
    std::int64_t fold = 1;
    while (fold * across.extent < elements_in(kWideRowBytes) &&
           2 * fold * rows_each <= along.extent) {
      fold *= 2;
    }
    return fold;
  }

  bool plan_columns() {
    Loop& across = s_.kept[0];
    Loop& batch = s_.kept[1];
    Loop& along = s_.reduced[0];
    const std::int64_t fold = choose_fold(across, along);
    const bool one_line = along.stride == across.stride * across.extent;
    if (!accept_lines(across, across.extent * (one_line ? along.extent : 1)) ||
        !worth_a_call(across.extent * along.extent * batch.extent)) {
      return false;
    }
    s_.kernel = fold > 1 ? Kernel::narrow_columns : Kernel::columns;
    s_.fold = fold;
    const std::int64_t matrix_bytes = across.extent * along.extent * size_;
    const bool small_and_dense = matrix_bytes <= kSmallMatrixBytes &&
                                 batch.stride == matrix_bytes &&
                                 along.stride == across.extent * size_;
    s_.cached = small_and_dense && fold == 1 && along.extent <= std::int64_t{kMaxShortRows};
    s_.looks_ahead = small_and_dense && !s_.packs && beyond_cache_;
    s_.fused =
        may_fuse_ && fold == 1 &&
        along.extent <= static_cast<std::int64_t>(small_and_dense ? kMaxShortRows : kColumnStreams);

    const bool tall = along.extent >= kMinChunkRows;
    const std::int64_t widest =
        s_.fused ? kFusedTileOutputs
        : tall   ? std::max(kTallTileStateBytes,
                            std::min(kTallTileOutputs * traits_.state_bytes, kMaxTileStateBytes)) /
                     traits_.state_bytes
               : tile_states();
    const std::int64_t width = std::min(across.extent, widest) * fold;
    // Whole rows are one dense block, which need not be copied to lie beside a packed second
    // operand.
    const bool stays_dense = paired_ && s_.packs && one_line && across.extent <= widest &&
                             width * std::int64_t{kColumnStreams} <= elements_in(kLeafBytes);
    const std::int64_t least_rows = stays_dense ? std::int64_t{kColumnStreams} : kMinChunkRows;
    const std::int64_t rows =
        std::clamp(elements_in(kLeafBytes) / width, least_rows, kMaxChunkRows);
    cut_evenly(along, rows * fold, fold);

    const std::int64_t packed_width = elements_in(kLeafBytes) / along.block;
    cut_evenly(across,
               fold > 1 ? across.extent : std::min(widest, s_.packs ? packed_width : widest),
               kWholeVectors);
    if (across.blocks == 1) {
      const std::int64_t leaf = s_.looks_ahead ? elements_in(kSmallMatrixBytes) : leaf_elements();
      cut_evenly(batch,
                 std::min(widest / (across.extent * fold), leaf / (across.extent * along.block)));
    }
    return true;
  }

  /// Grows a box outward in the order of memory until it fills the buffer.
  void plan_gathered() {
    s_.kernel = Kernel::gathered;
    s_.cached = true;
    s_.fused = may_fuse_ && s_.reduced[0].extent < traits_.short_row;
    s_.packs = true;
    std::int64_t room = kGatheredElements;
    Loop* kept = s_.kept.begin();
    Loop* reduced = s_.reduced.begin();
    // Room is saved for the reduced axes: for all of a short set, which a fused kernel and a
    // contiguous row's bits both need whole, and for a group of rows otherwise.
    std::int64_t kept_room =
        room / (set_size_ <= kMinLeafElements ? set_size_ : std::int64_t{kColumnStreams});
    while (kept != s_.kept.end() || reduced != s_.reduced.end()) {
      const bool take_reduced = kept == s_.kept.end() || (reduced != s_.reduced.end() &&
                                                          depth_of(*reduced) <= depth_of(*kept));
      Loop& loop = take_reduced ? *reduced++ : *kept++;
      cut_evenly(loop, take_reduced ? room : std::min(room, kept_room));
      room /= loop.block;
      if (!take_reduced) kept_room /= loop.block;
    }
    // An arg op's kernels must meet elements in the order of their indices.
    if (s_.reduced[0].step != 0) {
      std::ranges::sort(s_.reduced, {},
                        [](const Loop& loop) { return static_cast<std::uint64_t>(loop.step) - 1; });
    }
  }

  Schedule& s_;
  KernelTraits traits_;
  std::int64_t size_;
  std::int64_t output_size_;
  std::int64_t set_size_;
  std::int64_t elements_;
  bool beyond_cache_;
  bool reformats_;
  bool paired_;
  bool may_fuse_;
};

}  // namespace

Schedule::Schedule(const Problem& problem, const KernelTraits& traits) : Layout(problem) {
  if (problem.output_count == 0 || problem.set_size == 0) {
    cut_evenly(kept[0], kTileStateBytes / traits.state_bytes);
  } else {
    Planner(*this, problem, traits).plan();
  }
  for (const Loop& loop : kept) {
    tiles *= loop.blocks;
    tile_size *= largest_block(loop);
  }
  for (const Loop& loop : reduced) {
    chunks *= loop.blocks;
    chunk_size *= largest_block(loop);
  }
  if (problem.output_count == 0) tiles = 0;

  if (looks_ahead) {
    const std::int64_t leaf_bytes = tile_size * chunk_size * traits.element_bytes;
    lookahead_leaves = power_of_two_from(divide_up(kLookaheadBytes * 3 / 4, leaf_bytes));
  }
}

Split::Split(const Schedule& schedule, std::int64_t work_bytes, std::int64_t max_partials,
             int threads) {
  const std::int64_t busy = std::clamp<std::int64_t>(work_bytes / kBytesPerThread, 1, threads);
  const std::int64_t wanted =
      std::max(busy > 1 ? busy * kTasksPerThread : 1, work_bytes / kMaxTaskBytes);
  // With few threads' worth of work, more tasks would only wake more threads.
  const std::int64_t limit = busy < threads ? busy : wanted;

  if (schedule.tiles * 4 <= wanted && schedule.chunks > 1) {
    const std::int64_t most_groups = std::min(limit, max_partials) / schedule.tiles;
    if (most_groups > 1) {
      group_size = power_of_two_from(divide_up(schedule.chunks, most_groups));
      groups = divide_up(schedule.chunks, group_size);
    }
  }
  if (groups == 1) tiles_per_task = std::max<std::int64_t>(divide_up(schedule.tiles, limit), 1);
  tasks = divide_up(schedule.tiles, tiles_per_task) * groups;
}

}  // namespace tenfold::plan
