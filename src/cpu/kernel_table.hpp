#pragma once

// What one instruction set offers. Kernels see pointers, counts and byte strides only.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/dtype_traits.hpp"
#include "core/op_table.hpp"

namespace tenfold::cpu {

/// No vector is wider. Scratch buffers have this much slack, so whole vectors may overhang them.
inline constexpr std::size_t kMaxVectorBytes = 32;

/// One accumulator state for each of several outputs, as one array (a plane) for each field. Each
/// plane has room for `kMaxVectorBytes` more states than it holds.
struct States {
  std::byte* data;
  std::size_t plane_bytes;
};

/// Values that let one compiled loop serve several ops and dtypes.
struct Constants {
  /// XORed into each element, to turn a minimum into a maximum or unsigned into signed.
  std::uint64_t flip = 0;
  /// ANDed into each element before a test for zero.
  std::uint64_t keep = ~std::uint64_t{0};
  /// In a second pass, elements are scaled by 2^-exponent.
  int exponent = 0;
  std::int64_t set_size = 0;
  /// Where an exact integer result saturates.
  IntegerRange range = {0, 0};
  /// Added to an element's address, it gives the one that is read beside it. It is set for each
  /// call.
  std::uintptr_t other = 0;
  double correction = 0;
  double epsilon = 0;
};

/// `count` rows of `length` adjacent elements, each giving one state. A row holds at least one
/// vector, and nothing outside it is read.
struct Rows {
  const std::byte* data;
  std::size_t count;
  std::ptrdiff_t stride;
  std::size_t length;
};

/// Streams of memory that a later call will read. The address is an integer, since a prefetch may
/// run past the input; 0 means none.
struct Upcoming {
  std::uintptr_t address = 0;
  std::size_t spacing = 0;
};

/// `batch` matrices of `rows` by `width` elements, adjacent along the width; each column gives one
/// state. A vector may overhang the width, but nothing from `limit` on is read.
struct Columns {
  const std::byte* data;
  std::size_t batch;
  std::ptrdiff_t batch_stride;
  std::size_t rows;
  std::ptrdiff_t row_stride;
  std::size_t width;
  const std::byte* limit;
  /// The rows are in the cache, or on their way, so there is no limit to how many are read at once.
  bool cached = false;
  Upcoming upcoming = {};
};

/// `count` lines of `length` elements.
struct Lines {
  const std::byte* data;
  std::size_t count;
  std::ptrdiff_t stride;
  std::size_t length;
  std::ptrdiff_t element_stride;
  /// Nothing from here on is read.
  const std::byte* limit;
};

/// The loops that read elements. They overwrite the states that they are given.
struct Loops {
  void (*rows)(const Rows&, const Constants&, States) = nullptr;
  void (*columns)(const Columns&, const Constants&, States) = nullptr;
  /// A row shorter than this is faster transposed. It is at least one vector.
  std::int64_t short_row = 0;
};

/// The loops over states of one kind.
struct StateLoops {
  std::size_t lane_bytes;
  std::size_t planes;
  void (*clear)(States, std::size_t count);
  void (*merge)(States into, States from, std::size_t count);
  /// Merges dense [batch][rows][width] states into [batch][width].
  void (*fold)(States from, std::size_t batch, std::size_t rows, std::size_t width, States into);
};

/// Whether a first pass left the range in which its error bound holds.
enum class Verdict : std::int8_t { underflowed = -1, sound = 0, overflowed = 1 };

using FinishLoop = void (*)(States, std::size_t count, const Constants&, std::byte* results);

/// One more result of the same states.
struct FurtherResult {
  DType dtype;
  FinishLoop finish;
};

inline constexpr std::size_t kMaxResults = 6;

/// How a second operand or a mask reaches the loops.
enum class Pairing {
  none,
  /// As elements of the loops' dtype, at `Constants::other`.
  operand,
  /// The same, with all bits set (a NaN) where the mask is false, and 0 elsewhere.
  marks,
  /// It does not: elements where the mask is false are replaced by `Kernels::fill`.
  fill,
};

/// All that one op needs for one pair of dtypes. Null members are not needed.
struct Kernels {
  /// What the loops read. An input of another dtype is converted on the way.
  DType input = DType::float64;
  /// The dtype of what `finish` writes or, without a `finish`, of plane 0.
  DType result = DType::float64;
  const StateLoops* state = nullptr;
  Loops loops = {};
  FinishLoop finish = nullptr;
  std::span<const FurtherResult> further = {};
  /// `loops.columns` and `finish` in one, for columns so short that storing states would dominate.
  void (*short_columns)(const Columns&, const Constants&, std::byte* results) = nullptr;
  /// The same arithmetic on rows of adjacent elements, under `loops.short_row` long.
  void (*short_rows)(const Lines&, const Constants&, std::byte* results) = nullptr;
  Constants constants = {};
  /// Roughly how many times slower than memory the loops are.
  int cost = 1;

  /// True when no further element can change any of the states.
  bool (*settled)(States, std::size_t count) = nullptr;

  /// True, with `verdicts` filled in, when some output needs a second pass.
  bool (*screen)(States, std::size_t count, const Constants&, Verdict* verdicts) = nullptr;
  Loops second_loops = {};
  /// `Constants::exponent` after an overflow; its negative serves after an underflow.
  int second_exponent = 0;

  /// True when some set had too few elements that count, or weights that add to 0.
  bool (*starved)(States, std::size_t count, const Constants&) = nullptr;
  Pairing pairing = Pairing::none;
  std::uint64_t fill = 0;
};

struct Request {
  const OpRow* row;
  DType input;
  DType output;
  std::int64_t set_size;
  bool last;
  bool has_initial;
  /// Of the second operand; or the input's own.
  DType other;
  bool masked;
  /// A partial state is these results, in order:
  /// - a sum of floats: the total, the power of 2 that scales its elements, and their count
  /// - a product of floats: the fraction, and the power of 2
  /// - moments: the mean in three parts, the sum of squared deviations, that power, and the count.
  ///   If an element is not finite, the sum is that of such elements
  /// - an arg op: the element, and its index
  bool partial;

  [[nodiscard]] bool skips_nan() const { return row->form == Form::skips_nan && is_float(input); }
};

/// Moves elements of one size, without regard to their type.
struct Movers {
  /// Writes the lines one after another. `to` has room for `kMaxVectorBytes` more.
  void (*pack)(const Lines&, std::byte* to);
  /// Writes element j of line i at `j * pitch + i`. The lines' elements are adjacent. `to` has room
  /// for `kMaxVectorBytes / 2` bytes more in each line than it holds.
  void (*transpose)(const Lines&, std::byte* to, std::size_t pitch);
  void (*gather)(const std::byte* from, const std::int64_t* offsets, std::size_t count,
                 std::byte* to);
  void (*scatter)(const std::byte* from, const std::int64_t* offsets, std::size_t count,
                  std::byte* to);
  void (*swap_bytes)(std::byte* data, std::size_t count);
  /// Copies the elements where the mask is true, and writes `fill` elsewhere.
  void (*select)(const std::byte* mask, const std::byte* from, std::size_t count,
                 std::uint64_t fill, std::byte* to);
  /// Writes 0 where the mask is true, and all ones elsewhere.
  void (*mark)(const std::byte* mask, std::size_t count, std::byte* to);
};

/// Floats round to nearest, or are truncated and saturated (NaN gives 0); integers wrap.
using Converter = void (*)(const std::byte* from, std::size_t count, std::byte* to);

/// What a normalisation does to an element x, given its set's statistics.
enum class Formula {
  /// e^(x - a)
  exponential,
  /// x / a
  proportion,
  /// e^(x - a) / b
  exponential_proportion,
  /// x - a - b
  log_proportion,
  /// x a for float32, and x b a for float64; then * weight + bias. The statistics are float64.
  scaled,
  /// The same with (x - b) a for float32, and (x b - c - d) a for float64.
  centred,
};

constexpr std::size_t statistics_of(Formula formula, std::size_t element_bytes) {
  if (formula == Formula::scaled) return element_bytes / 4;
  if (formula == Formula::centred) return element_bytes / 2;
  return formula == Formula::exponential || formula == Formula::proportion ? 1 : 2;
}

/// One operand of a formula: rows of adjacent elements, or of one element for the whole row.
struct Strip {
  const std::byte* data = nullptr;
  std::ptrdiff_t row_stride = 0;
  bool advances = false;
};

struct Application {
  enum Role : std::uint8_t { x, weight, bias, statistics, roles = statistics + 4 };

  std::size_t rows;
  /// At least one vector.
  std::size_t length;
  /// x advances, and the statistics all do or do not.
  std::array<Strip, roles> operands;
  /// It may be x itself.
  std::byte* out;
  std::ptrdiff_t out_stride;
  /// From an element of x to one that will be read soon.
  std::ptrdiff_t ahead;
};

using ApplyLoop = void (*)(const Application&);

struct KernelTable {
  const char* name;
  Kernels (*kernels)(const Request&);
  const Movers& (*movers)(std::size_t element_bytes);
  /// Null for a pair that no kernel needs.
  Converter (*converter)(DType from, DType to);
  /// For float32 or float64 elements.
  ApplyLoop (*applier)(Formula, DType);
};

}  // namespace tenfold::cpu
