#pragma once

// What one instruction set offers for the domains, and for the statistics that have no reader: the
// same few loops for each fold of algebra/folds.hpp. Every state has a count, and each of its
// planes 8 bytes.

#include <optional>

#include "cpu/kernel_table.hpp"

namespace tenfold::cpu {

/// The loops take widths that are multiples of this, and read a run in so many lanes.
inline constexpr std::size_t kFoldLanes = kMaxVectorBytes / 8;
/// They are fastest on a multiple of this.
inline constexpr std::size_t kFastLanes = 4 * kFoldLanes;

/// What the loops do about an integer result that `Settings::range` or a float64 cannot hold.
enum class Misfits : std::uint8_t {
  ignored,
  /// They raise the flag for overflow, perhaps for a result that is never used.
  flagged,
  /// They write in place of each result whether it is one, as 8 bytes that are then not 0.
  written,
};

struct FoldConstants : FoldSettings {
  /// A set in which fewer elements count has the result `fill`, as a float64 or an integer.
  double least_count = 0;
  std::uint64_t fill = 0;
  /// What the loops write: float32, float64 or int64.
  DType result = DType::float64;
  Misfits misfits = Misfits::ignored;
  /// The cell of a table that takes the elements that belong to no group.
  std::uint64_t spare_slot = 0;
  /// For a fold that has blocks: whether each operand is float32 and whether the weights are, and
  /// whether to use the blocks.
  bool is_narrow[3] = {};
  bool reads_blocks = false;
  /// For a decay: whether the weights stay as they are where an element does not count, and the
  /// place after the last, from which on they do so in any case.
  bool ignores_gaps = false;
  std::int64_t end_of_series = 0;
};

/// Memory to prefetch: for each row and lane of a panel, an element that will be needed soon.
struct Upcoming {
  const std::byte* data = nullptr;
  std::ptrdiff_t row_stride = 0;
  std::ptrdiff_t lane_stride = 0;
  /// The panel's first row is this one.
  std::ptrdiff_t first_row = 0;
};

/// Rows of adjacent elements, with a series in each lane. A mask has bools, and weights are
/// floats. If the strip of the second operand or the weights does not advance, all the lanes share
/// a row's one value, of which the row has `kFoldLanes` copies.
struct Panel {
  std::size_t rows;
  std::size_t width;
  Strip elements;
  Strip mask = {};
  Strip second = {};
  Strip weights = {};

  /// An element's place is the sum of the first, of these steps, and of any entry in `list`.
  std::int64_t first_place = 0;
  std::int64_t row_step = 0;
  std::int64_t lane_step = 0;
  const std::int64_t* list = nullptr;
  /// Row r of the elements lies at row `list[r]` of their strip. The list goes on for
  /// `tuning::kListedRowsAhead` more entries.
  bool is_listed = false;
  /// Unless it is 0, the states start anew after each so many rows.
  std::size_t period = 0;

  Upcoming upcoming = {};
  Upcoming upcoming_second = {};
};

/// Where a scan writes a row of results for each row of its panel.
struct Emission {
  std::byte* results;
  std::ptrdiff_t row_stride;
  /// Unless it is null, each result takes in these states too, as if their elements came first.
  States before = {};
  /// How many of those states lie between one row's and the next's.
  std::size_t before_pitch = 0;
  Upcoming upcoming = {};
};

/// States that are reached one at a time, whose planes may therefore lie side by side.
struct Cells {
  [[nodiscard]] std::byte* at(std::size_t cell, std::size_t plane) const {
    return data + cell * cell_bytes + plane * plane_bytes;
  }

  std::byte* data;
  std::size_t cell_bytes;
  std::size_t plane_bytes;
};

inline Cells cells_of(States states) { return {states.data, 8, states.plane_bytes}; }

/// Runs of a panel's one row: run i is from `starts[i]` to `starts[i + 1]`, counted from `origin`.
/// `kFoldLanes` more elements may be read.
struct Runs {
  const std::int64_t* starts;
  std::size_t count;
  std::int64_t origin = 0;
  /// The cell that each run is merged into. If this is null, run i replaces cell i.
  const std::uint64_t* slots = nullptr;
};

/// Windows along a panel's one row, whose starts and ends never fall. Each is a suffix of the
/// elements before a *pivot*, and a prefix of those from it on. When a start passes the pivot, that
/// moves to the window's end. The loop leaves its progress here, to go on from.
struct Ranges {
  const std::int64_t* starts;
  const std::int64_t* ends;
  std::size_t count;
  /// Cell i + 1 has the last i elements before the pivot, and cell 0 the prefix. Their planes lie
  /// side by side.
  std::byte* cells;
  std::int64_t pivot = -1;
  std::int64_t end_of_prefix = 0;
};

/// Windows down rows of `width` states. That of result r starts at row `r - lead`, and leaves out
/// what lies outside the rows.
struct StateWindows {
  std::int64_t rows;
  std::int64_t results;
  std::int64_t lead;
  std::int64_t window;
  std::size_t width;
};

/// Makes the compiler load a value here, and hold it. A loop that scatters loads several slots
/// before it stores to any, so that no load has to wait for a store's address. On a virtual Zen 4
/// that nearly halves its time.
inline std::uint64_t in_register(std::uint64_t value) {
  asm volatile("" : "+r"(value));
  return value;
}

/// What `KernelTable::check_labels` saw.
struct LabelSummary {
  bool has_one_too_large;
  /// How many runs of one slot there are, or 0 if those are shorter than `tuning::kLeastLabelRun`.
  std::size_t runs;
};

/// For each lane of a panel: terms whose exact sum is that of the elements that count, and how many
/// of those there are. The terms are in the rows from `first` to just before `end`.
struct Condensed {
  static constexpr std::size_t kRows = 64;
  static constexpr std::size_t kWidth = kFastLanes;
  /// How many rows of sums one pass over the elements gives.
  static constexpr std::size_t kLevels = 3;

  alignas(kMaxVectorBytes) double terms[kRows + kRows / 2][kWidth];
  double counts[kWidth];
  std::size_t first;
  std::size_t end;
};

/// The loops over a panel go on from the states `from`, or from none if those are null, and leave
/// theirs in `to`, which may be the same.
struct FoldLoops {
  /// What the loops read.
  DType element;
  DType second_element;
  std::size_t planes;
  bool reads_places;
  /// The fold itself knows which of its integer results have no right value.
  bool tells_misfits = false;
  /// A merge takes several times as long as a read.
  bool is_costly = false;
  /// If the loops raise a flag for overflow or underflow, the work must be done again with
  /// `scales`.
  bool may_leave_range = false;
  /// That for underflow is no such sign.
  bool may_underflow = false;
  /// Reading an integer that a float64 may not hold must raise the flag for overflow.
  bool flags_wide_integers = false;
  /// The work must be done again after the flag for rounding, which only `finish` and `to_scaled`
  /// may raise.
  bool must_not_round = false;
  /// The bound holds only up to the chain that was asked for. The count, a double, then lies in
  /// `count_plane`.
  bool is_rough = false;
  std::size_t count_plane = 0;
  FoldConstants constants = {};

  void (*clear)(States, std::size_t count) = nullptr;
  void (*merge)(States into, States from, std::size_t count) = nullptr;
  /// The last argument is `highest_lacking_count`.
  bool (*any_too_few)(States, std::size_t count, const FoldConstants&, double) = nullptr;
  /// Writes whole vectors.
  void (*finish)(States, std::size_t count, const FoldConstants&, std::byte* results) = nullptr;

  void (*absorb)(const Panel&, const FoldConstants&, States from, States to) = nullptr;
  /// Goes from the last row to the first. Row r of `trail` gets the states of the rows after r.
  void (*retrace)(const Panel&, const FoldConstants&, States from, States to,
                  States trail) = nullptr;
  void (*scan)(const Panel&, const FoldConstants&, States from, States to,
               const Emission&) = nullptr;
  /// Merges each row into the states of a table from its slot times `pitch` on. The panel may have
  /// any width.
  void (*absorb_rows)(const Panel&, const FoldConstants&, const std::uint64_t* slots, States table,
                      std::size_t pitch) = nullptr;
  /// Replaces each state by the merge of `carry` and those before it, and `carry` by that of all.
  void (*chain)(States, std::size_t count, Cells carry) = nullptr;

  /// These two take a panel of one row, of any width. The first merges each element into its
  /// slot, and has `tuning::kCellsAhead` more slots to prefetch.
  void (*absorb_each)(const Panel&, const FoldConstants&, const std::uint64_t* slots,
                      Cells) = nullptr;
  void (*absorb_runs)(const Panel&, const FoldConstants&, const Runs&, Cells) = nullptr;

  /// Leaves the two parts of each window in `suffixes` and `prefixes`.
  void (*split_ranges)(const Panel&, const FoldConstants&, Ranges&, States suffixes,
                       States prefixes) = nullptr;
  /// Like `absorb`, for at most one row. Unless `whole` is null, the states are merged into it too.
  void (*extend)(const Panel&, const FoldConstants&, States from, States to,
                 States whole) = nullptr;
  void (*slide_states)(States from, const StateWindows&, States to) = nullptr;
  /// For a decay: replaces each state by that of no elements which follows it.
  void (*restart)(States, std::size_t count) = nullptr;

  /// For a stream or a carry: turns states into those of the fold that `scales`. Null if they
  /// already are.
  void (*to_scaled)(States from, std::size_t count, const FoldConstants&, States to) = nullptr;
};

/// A plain float64 keeps the bound of 32-bit elements through this many merges.
inline constexpr std::int64_t kLongestRoughChain = std::int64_t{1} << 17U;

/// Through this many, the rounding errors of a float64 sum need not be moved back into it.
inline constexpr std::int64_t kLongestUntidyChain = std::int64_t{1} << 26U;

struct FoldRequest {
  const OpRow* row;
  /// Of two operands, their common dtype.
  DType input = DType::float64;
  /// Where float64 only makes room for NaN, this is the integer dtype that it stands for.
  DType output;
  /// The most merges that an element's term can meet.
  std::int64_t longest_chain = 0;
  /// Asks for a fold that cannot leave the range, nor rely on the flag for rounding; or, for
  /// integers, that knows whether it has.
  bool scales = false;
  Ticks ticks = Ticks::none;
  /// It is for windows or prefixes.
  bool slides = false;
  /// The elements seem to span too many powers of 2 for the fast exact fold of float32.
  bool is_spread = false;
  /// For co-moments: the dtype of each operand, in the order in which the loops are given them.
  DType first = DType::float64;
  std::optional<DType> second = {};
  std::optional<DType> weights = {};
  bool decays = false;

  [[nodiscard]] bool is_exact() const { return rounds_once(*row) && is_float(output) && !slides; }
  /// Whether a plain float64 keeps the bound.
  [[nodiscard]] bool is_rough() const {
    return fits_float32(input) && longest_chain <= kLongestRoughChain;
  }
};

}  // namespace tenfold::cpu
