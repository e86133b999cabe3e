#include "plan/schedule.hpp"

#include <algorithm>
#include <bit>

#include "plan/caches.hpp"
#include "plan/tuning.hpp"

namespace tenfold::plan {
namespace {

using namespace tuning;

static_assert(kMaxShortRows <= kMinPieceElements);

/// Tiles are cut at multiples of this, so that only the last has a ragged vector.
constexpr std::int64_t kWholeVectors = 64;

std::int64_t power_of_two_from(std::int64_t least) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(least)));
}

/// Whether a companion's elements are adjacent along `outer`, while the input's are along `inner`.
bool has_crosswise_companion(const AxisLoop& inner, const AxisLoop& outer) {
  return std::ranges::any_of(std::array{kOther, kMask}, [&](Role role) {
    return outer.strides[role] != 0 && std::abs(inner.strides[role]) >= kLineBytes &&
           std::abs(outer.strides[role]) < std::abs(inner.strides[role]);
  });
}

/// Whether the second operand has one value for each line along `inner`, or one line for all. A
/// value is copied to fill a vector, which must be no more than its line.
bool is_broadcast(const AxisLoop& inner, const AxisLoop& outer) {
  return inner.extent >= 16 && (inner.strides[kOther] == 0 || outer.strides[kOther] == 0);
}

class Planner {
 public:
  Planner(Schedule& schedule, const Call& call, const KernelTraits& traits)
      : s_(schedule),
        traits_(traits),
        input_size_(static_cast<std::int64_t>(size_of(call.input.dtype))),
        output_size_(static_cast<std::int64_t>(size_of(call.outputs[0].dtype))),
        set_size_(call.space.set_size),
        elements_(call.space.set_count * call.space.set_size),
        beyond_cache_(call.input.span.end - call.input.span.begin > l2_cache_bytes()),
        is_in_cache_(call.input.span.end - call.input.span.begin <= kSmallMatrixBytes),
        swaps_(call.input.swapped || (call.other && call.other->swapped)),
        has_companion_(call.other || call.mask),
        may_fuse_(traits.most_fused_rows > 0 && !call.initial && schedule.reduced[1].extent == 1) {}

  void plan() {
    const AxisLoop& inner_reduced = s_.reduced[0];
    // A contiguous row takes the same path in every batch, however the batch is strided.
    const bool whole_row =
        inner_reduced.strides[kInput] == input_size_ && s_.reduced[1].extent == 1;
    const bool reduced_is_inner =
        inner_reduced.extent > 1 && inner_reduced.depth() <= s_.kept[0].depth();
    const bool planned = whole_row || reduced_is_inner ? plan_rows() : plan_columns();
    if (!planned) plan_gathered();
  }

 private:
  /// False when a piece over these loops would be too small a part of a larger tensor.
  [[nodiscard]] bool worth_a_call(std::int64_t elements) const {
    return elements >= kMinPieceElements || elements == elements_;
  }

  /// Whether lines along `inner` can reach a kernel as they are, or by packing.
  bool accept_lines(const AxisLoop& inner, std::int64_t length, bool may_broadcast) {
    const bool strided = inner.strides[kInput] != input_size_ && inner.extent > 1;
    needs_buffer_ = strided || traits_.converts || (traits_.converts_other && !may_broadcast);
    s_.broadcasts = traits_.converts_other && !needs_buffer_;
    s_.packs = needs_buffer_ || swaps_;
    return !strided || length >= kMinPackedLine;
  }

  [[nodiscard]] std::int64_t elements_in(std::int64_t bytes) const {
    return bytes / traits_.element_bytes;
  }
  [[nodiscard]] std::int64_t piece_elements() const {
    return elements_in(s_.packs ? kPackedBytes : kPieceBytes);
  }
  /// A piece of a large input that need not stay in L2.
  [[nodiscard]] std::int64_t long_piece() const {
    return std::clamp(elements_ / kLeastLongPieces, elements_in(kPieceBytes),
                      elements_in(kLongPieceBytes));
  }
  [[nodiscard]] std::int64_t streamed_elements() const {
    return s_.packs || traits_.reads_again ? piece_elements() : long_piece();
  }
  [[nodiscard]] std::int64_t tile_states() const { return kTileStateBytes / traits_.state_bytes; }

  bool plan_rows() {
    AxisLoop& along = s_.reduced[0];
    AxisLoop& batch = s_.kept[0];
    const bool one_line = batch.strides[kInput] == along.strides[kInput] * along.extent;
    const std::int64_t across = along.extent * batch.extent;
    const bool folds = s_.reduced[1].extent >= 16 && across < elements_in(8 * kWideRowBytes) &&
                       along.extent <= tile_states();
    if (!accept_lines(along, one_line ? across : along.extent,
                      !folds && along.extent >= traits_.short_row && is_broadcast(along, batch)))
      return false;
    if (folds) return plan_merged_columns();
    if (!worth_a_call(across)) return false;

    if (along.extent < traits_.short_row) {
      s_.kernel = Kernel::short_rows;
      s_.cached = true;
      s_.fused = may_fuse_;
      s_.prefetches = !s_.fused && !s_.packs && beyond_cache_ &&
                      batch.strides[kInput] == along.extent * input_size_;
      along.cut_evenly(along.extent);
      const std::int64_t elements = s_.fused ? piece_elements() : elements_in(kTransposedBytes);
      // Results that go straight to the output need no buffer.
      const std::int64_t unbuffered =
          batch.strides[kOutput] == output_size_ ? elements : kFusedTileOutputs;
      batch.cut_evenly(std::min(s_.fused ? unbuffered : tile_states(), elements / along.extent),
                       s_.fused ? kWholeVectors * std::int64_t{kRowStreams} : kWholeVectors);
      return true;
    }
    s_.kernel = Kernel::rows;
    // A piece must be tall enough to use the whole of each cache line of a crosswise companion.
    const std::int64_t least_rows =
        has_crosswise_companion(along, batch) ? std::min(batch.extent, kLineBytes) : 1;
    along.set_block(std::max(elements_in(kPieceBytes) / least_rows, traits_.short_row));
    // A short last chunk joins the one before it.
    if (along.extent - (along.blocks - 1) * along.block < traits_.short_row) --along.blocks;
    const bool long_row = along.block >= elements_in(kLongRowBytes);
    const std::int64_t rows = std::max(streamed_elements() / along.block, least_rows);
    batch.cut_evenly(std::min(tile_states(), rows), long_row ? 1 : kRowStreams);
    return true;
  }

  bool plan_merged_columns() {
    AxisLoop& lanes = s_.reduced[0];
    AxisLoop& along = s_.reduced[1];
    AxisLoop& batch = s_.kept[0];
    if (!worth_a_call(lanes.extent * along.extent * batch.extent)) return false;
    s_.kernel = Kernel::merged_columns;
    lanes.cut_evenly(lanes.extent);
    along.cut_evenly(
        std::min(traits_.most_rows, elements_in(kPieceBytes) / (lanes.extent * batch.extent)));
    batch.cut_evenly(tile_states() / lanes.extent);
    return true;
  }

  /// How many rows of narrow columns to lay side by side. Merging them again takes a pass over that
  /// many states, so each must have absorbed enough rows.
  [[nodiscard]] std::int64_t choose_abreast(const AxisLoop& across, const AxisLoop& along) const {
    if (along.strides[kInput] != across.strides[kInput] * across.extent || across.extent == 1)
      return 1;
    if (may_fuse_ && across.extent >= kMinFusedColumns && along.extent <= traits_.most_fused_rows) {
      return 1;
    }
    const std::int64_t rows_each =
        across.extent < elements_in(kLineBytes) ? kRowsPerNarrowMerge : kRowsPerWideMerge;
    std::int64_t abreast = 1;
    while (abreast * across.extent < elements_in(kWideRowBytes) &&
           2 * abreast * rows_each <= along.extent && 2 * abreast <= traits_.most_rows) {
      abreast *= 2;
    }
    return abreast;
  }

  bool plan_columns() {
    AxisLoop& across = s_.kept[0];
    AxisLoop& batch = s_.kept[1];
    AxisLoop& along = s_.reduced[0];
    const std::int64_t abreast = choose_abreast(across, along);
    const bool one_line = along.strides[kInput] == across.strides[kInput] * across.extent;
    if (!accept_lines(across, across.extent * (one_line ? along.extent : 1),
                      abreast == 1 && is_broadcast(across, along)) ||
        !worth_a_call(across.extent * along.extent * batch.extent)) {
      return false;
    }
    s_.kernel = abreast > 1 ? Kernel::narrow_columns : Kernel::columns;
    s_.abreast = abreast;
    const std::int64_t matrix_bytes = across.extent * along.extent * input_size_;
    const bool small_and_dense = matrix_bytes <= kSmallMatrixBytes &&
                                 batch.strides[kInput] == matrix_bytes &&
                                 along.strides[kInput] == across.extent * input_size_;
    const bool close_together = small_and_dense || is_in_cache_;
    s_.cached = close_together && abreast == 1 && along.extent <= std::int64_t{kMaxShortRows};
    s_.prefetches = small_and_dense && !s_.packs && beyond_cache_;
    s_.fused =
        may_fuse_ && abreast == 1 &&
        along.extent <= (close_together ? traits_.most_fused_rows : std::int64_t{kColumnStreams});

    const bool tall = along.extent >= kMinChunkRows;
    const std::int64_t widest =
        s_.fused ? kFusedTileOutputs
        : tall   ? std::max(kTallTileStateBytes,
                            std::min(kTallTileOutputs * traits_.state_bytes, kMaxTileStateBytes)) /
                     traits_.state_bytes
               : tile_states();
    const std::int64_t width = std::min(across.extent, widest) * abreast;
    // Whole rows are one dense block, which need not be copied to lie beside a packed second
    // operand.
    const bool stays_dense = has_companion_ && needs_buffer_ && one_line &&
                             !has_crosswise_companion(across, along) && across.extent <= widest &&
                             width * std::int64_t{kColumnStreams} <= elements_in(kPieceBytes);
    const std::int64_t least_rows = stays_dense ? std::int64_t{kColumnStreams} : kMinChunkRows;
    // Byte order must not decide the chunks, so a buffer for it alone holds a narrower tile.
    const std::int64_t elements = needs_buffer_ || traits_.reads_again || abreast > 1
                                      ? elements_in(kPieceBytes)
                                      : long_piece();
    const std::int64_t rows = std::clamp(elements / width, least_rows, traits_.most_rows);
    along.cut_evenly(rows * abreast, abreast);

    const std::int64_t packed_width = elements_in(kPieceBytes) / along.block;
    across.cut_evenly(
        abreast > 1 ? across.extent : std::min(widest, s_.packs ? packed_width : widest),
        kWholeVectors);
    if (across.blocks == 1) {
      s_.joins = s_.cached && !s_.packs && !has_companion_ && along.strides[kInput] > 0 &&
                 across.extent * input_size_ <= std::int64_t{kNarrowRowBytes} &&
                 batch.extent >= kLeastJoinedMatrices &&
                 (traits_.is_costly || along.extent <= kMaxJoinedRows);
      const std::int64_t matrices = (s_.joins ? elements_in(kTransposedBytes) : piece_elements()) /
                                    (across.extent * along.block);
      batch.cut_evenly(std::min(widest / (across.extent * abreast),
                                std::max(matrices, s_.joins ? kLeastJoinedMatrices : 1)));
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
    AxisLoop* kept = s_.kept.begin();
    AxisLoop* reduced = s_.reduced.begin();
    // Room is saved for the reduced axes: for all of a short set, which a fused kernel and a
    // contiguous row's bits both need whole, and for a group of rows otherwise.
    std::int64_t kept_room =
        room / (set_size_ <= kMinPieceElements ? set_size_ : std::int64_t{kColumnStreams});
    while (kept != s_.kept.end() || reduced != s_.reduced.end()) {
      const bool take_reduced = kept == s_.kept.end() ||
                                (reduced != s_.reduced.end() && reduced->depth() <= kept->depth());
      AxisLoop& loop = take_reduced ? *reduced++ : *kept++;
      loop.cut_evenly(take_reduced ? room : std::min(room, kept_room));
      room /= loop.block;
      if (!take_reduced) kept_room /= loop.block;
    }
    // An arg op's kernels must meet elements in the order of their indices.
    if (s_.reduced[0].strides[kIndex] != 0) {
      std::ranges::sort(s_.reduced, {}, [](const AxisLoop& loop) {
        return static_cast<std::uint64_t>(loop.strides[kIndex]) - 1;
      });
    }
  }

  Schedule& s_;
  KernelTraits traits_;
  std::int64_t input_size_;
  std::int64_t output_size_;
  std::int64_t set_size_;
  std::int64_t elements_;
  bool beyond_cache_;
  bool is_in_cache_;
  bool swaps_;
  bool has_companion_;
  bool may_fuse_;
  /// `packs`, but for byte order, which must not decide the order of arithmetic.
  bool needs_buffer_ = false;
};

}  // namespace

Schedule::Schedule(const Call& call, const KernelTraits& traits) : Layout(call) {
  if (call.space.set_count == 0 || call.space.set_size == 0) {
    kept[0].cut_evenly(kTileStateBytes / traits.state_bytes);
  } else {
    Planner(*this, call, traits).plan();
  }
  tiles = call.space.set_count == 0 ? 0 : kept.boxes();
  tile_size = kept.largest_box();
  chunks = reduced.boxes();
  chunk_size = reduced.largest_box();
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
