#pragma once

// What one instruction set offers. Kernels see pointers, counts and byte strides only.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "algebra/settings.hpp"
#include "core/yield.hpp"

namespace tenfold::cpu {

/// No vector is wider. Scratch buffers have this much slack, so whole vectors may overhang them.
inline constexpr std::size_t kMaxVectorBytes = 64;

/// One accumulator state for each of several outputs, as one array (a plane) for each field. Each
/// plane has room for `kMaxVectorBytes` more states than it holds.
struct States {
  std::byte* data;
  std::size_t plane_bytes;
};

/// The algebra's settings, and those that only the readers need.
struct Constants : Settings {
  /// The bits of an element that matter: not a float's sign in a test for zero, and only the lowest
  /// of a bool.
  std::uint64_t value_bits = ~std::uint64_t{0};
  /// A reader that can follow marks ANDs them with this, which is 0 if there are none.
  std::uint64_t mark_bits = ~std::uint64_t{0};
  /// The count kernels count the elements whose value bits lie in this range.
  std::uint64_t lowest_counted = 0;
  std::uint64_t highest_counted = 0;
  /// For a loop that takes both 16-bit floats as integers.
  std::uint64_t infinity_bits = 0;
  /// For a certificate: the most additions that a term meets within its piece.
  double longest_chain = 0;
};

/// What a loop reads beside its rows of elements. The strides are its own, so that an operand that
/// is broadcast need not be copied out.
struct Companion {
  [[nodiscard]] const std::byte* at(std::size_t entry, std::size_t row, std::size_t bytes) const {
    return data + static_cast<std::ptrdiff_t>(entry) * batch_stride +
           static_cast<std::ptrdiff_t>(row) * row_stride + (advances ? bytes : 0);
  }

  const std::byte* data = nullptr;
  std::ptrdiff_t batch_stride = 0;
  std::ptrdiff_t row_stride = 0;
  /// If false, each row has one value, and holds `kMaxVectorBytes` of its copies.
  bool advances = true;
};

/// `count` rows of `length` adjacent elements, each giving one state. A row holds at least one
/// vector, and nothing outside it is read.
struct Rows {
  const std::byte* data;
  std::size_t count;
  std::ptrdiff_t stride;
  std::size_t length;
  Companion beside = {};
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
  /// Unless it is null, the kernel prefetches as many bytes from here as it reads. Otherwise it
  /// prefetches along its rows.
  const std::byte* upcoming = nullptr;
  /// The rows' stride in the user's tensor. It decides how they are grouped, so that passing
  /// through a buffer does not change the bits.
  std::ptrdiff_t original_stride = 0;
  Companion beside = {};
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
  /// A row shorter than this is faster transposed. It is at least one vector. This and the next are
  /// the same for every instruction set, since they shape the order of arithmetic.
  std::int64_t short_row = 0;
  /// Columns of more rows than this are slower; 0 if there is no such limit.
  std::int64_t most_rows = 0;
  /// The row kernel spreads a row's terms over at least this many chains.
  std::int64_t row_lanes = 1;
};

/// `Loops::columns` and the finish in one, for sets so short that storing states would dominate.
struct FusedLoops {
  void (*columns)(const Columns&, const Constants&, std::byte* results) = nullptr;
  /// The same arithmetic on rows of adjacent elements, under `Loops::short_row` long.
  void (*rows)(const Lines&, const Constants&, std::byte* results) = nullptr;
};

/// The loops over states of one kind.
struct StateLoops {
  std::size_t lane_bytes;
  std::size_t planes;
  void (*clear)(States, std::size_t count);
  void (*merge)(States into, States from, std::size_t count);
  /// Merges dense [batch][rows][width] states into [batch][width].
  void (*merge_rows)(States from, std::size_t batch, std::size_t rows, std::size_t width,
                     States into);
};

/// Where a set's first pass left the range in which its error bound holds.
enum class Excursion : std::int8_t { below = -1, none = 0, above = 1 };

/// Returns true, with `excursions` filled in, when some set made one.
using ExcursionSearch = bool (*)(States, std::size_t count, const Constants&,
                                 Excursion* excursions);

/// For a sum that is rounded just once. algebra/certificates.hpp has the method.
struct Certificate {
  /// The pieces' states with one more plane, for a bound on their error.
  const StateLoops* state;
  /// A set whose result is in doubt counts as `Excursion::above`.
  ExcursionSearch find_doubts;
  /// Slower fused loops, which bound their own errors and write `kDoubtful` for such a result. If
  /// they are null, the tile is done again unfused.
  FusedLoops checked;

  /// A NaN that no result has.
  static constexpr std::uint32_t kDoubtful = ~std::uint32_t{0};
};

using FinishLoop = void (*)(States, std::size_t count, const Constants&, std::byte* results);

/// One thing that is made of the states.
struct Result {
  FinishLoop finish;
  /// Of what `finish` writes. It is converted if the output has another.
  DType dtype;
  /// `finish` is given the states from this plane on.
  std::uint8_t first_plane;
};

/// The most that one set of states gives: the planes of `ExactMoments`.
inline constexpr std::size_t kMaxResults = 9;
/// The most planes that a stream holds: those of `ScaledCoMoments`.
inline constexpr std::size_t kMaxPlanes = 12;

/// What the loops read beside each element, as its `Companion`.
enum class Beside {
  nothing,
  /// The second operand, in the loops' dtype.
  operand,
  /// The mask, as *marks* of an element's size: all ones (a NaN) where it is false, and otherwise
  /// 0.
  marks,
};

/// All that one accumulator needs for one dtype. Null members are not needed.
struct Kernels {
  void add_result(DType dtype, FinishLoop finish, std::size_t first_plane = 0) {
    results[result_count++] = {finish, dtype, static_cast<std::uint8_t>(first_plane)};
  }

  /// What the loops read. An input of another dtype is converted on the way.
  DType input = DType::float64;
  const StateLoops* state = nullptr;
  Loops loops = {};
  Constants constants = {};
  /// One for each that was wanted, in that order; or the planes or the factors that were asked for.
  std::array<Result, kMaxResults> results = {};
  std::size_t result_count = 0;
  FusedLoops fused = {};
  /// Roughly how many times slower than memory the loops are.
  int cost = 1;

  /// True when no further element can change any of the states.
  bool (*settled)(States, std::size_t count) = nullptr;
  /// For states that know how many elements counted. The last argument is `highest_lacking_count`.
  bool (*any_too_few)(States, std::size_t count, double) = nullptr;

  /// For states that know whether an integer result lies outside `Settings::range`.
  bool (*any_overflow)(States, std::size_t count, const Constants&) = nullptr;

  /// A set that made an excursion needs a second pass.
  ExcursionSearch find_excursions = nullptr;
  Loops second_loops = {};
  /// `Settings::exponent` after an overflow; its negative serves after an underflow.
  int second_exponent = 0;
  /// The second pass only looks for the cause: its first plane is NaN for a set with a NaN, and
  /// otherwise the number of terms that underflowed. Sets that need it are then summed exactly.
  bool ends_exactly = false;
  const Certificate* certificate = nullptr;
  /// The finish may leave a sum in doubt, as algebra/certified_total.hpp describes.
  bool may_doubt = false;

  /// An element that does not count reaches the loops as `neutral`, with 0 as its second operand,
  /// unless they read marks or pass over NaN themselves.
  Beside beside = Beside::nothing;
  bool skips_nan = false;
  bool replaces_nan = false;
  std::uint64_t neutral = 0;
};

/// The state that an accumulator keeps for an op. Each of its planes has 8 bytes for a set.
struct StreamKernels : Kernels {
  /// A call with `Yield::state` fills this many planes: the first of one dtype, the rest of
  /// another.
  std::size_t chunk_planes = 0;
  std::array<DType, 2> chunk_dtypes = {};
  /// Turns those into states, in place. Null if they already are.
  void (*lift)(States, std::size_t count, const Constants&) = nullptr;
  /// An exact sum begins with a pair of doubles, and has this in place of a merge. It leaves a
  /// set's pair as it was if the sum needs more. It lists those sets, and returns their number.
  std::size_t (*merge_pairs)(States into, States from, std::size_t count,
                             std::uint32_t* left) = nullptr;
};

/// What is done about integer results that may not fit.
enum class Overflow : std::uint8_t {
  wraps,
  /// The kernels may wrap, if they then raise the flag for overflow.
  is_flagged,
  /// They must have `any_overflow`, unless no result can leave 64 bits.
  is_found,
};

struct Wanted {
  const OpRow* row;
  DType dtype;
};

/// Asks for the kernels of statistics that share one accumulator.
struct Request {
  /// The statistic whose accumulator serves them all.
  const OpRow* row;
  std::span<const Wanted> wanted;
  Yield yield;
  DType input;
  /// Of the second operand; or the input's own.
  DType other;
  std::int64_t set_size = 0;
  bool last = false;
  bool has_initial = false;
  bool masked = false;
  double correction = 0;
  double epsilon = 0;
  /// Other stages read the same pieces, so no kernel may go from elements straight to results.
  bool has_neighbours = false;
  Overflow overflow = Overflow::wraps;
  bool unbiased = false;
  bool pearson = false;
  /// A sum that the engine makes for its own ends need not be rounded once.
  bool keeps_only_its_bound = false;

  [[nodiscard]] DType output() const { return wanted[0].dtype; }
  [[nodiscard]] bool skips_nan() const { return row->elements != Elements::all && is_float(input); }
  /// Whether it is for just one result, of this dtype, as the fused kernels are.
  [[nodiscard]] bool is_only_for(DType dtype) const {
    return yield == Yield::results && wanted.size() == 1 && output() == dtype;
  }
};

inline Constants constants_of(const Request& request) {
  Constants constants = {settings_of(*request.row, request.input, request.output())};
  constants.set_size = request.set_size;
  constants.correction = request.correction;
  constants.epsilon = request.epsilon;
  constants.unbiased = request.unbiased;
  constants.pearson = request.pearson;
  return constants;
}

/// Moves elements of one size, without regard to their type.
struct Movers {
  /// Makes each line's elements adjacent. It may write `kMaxVectorBytes` past a line.
  void (*pack)(const Lines&, std::byte* to, std::size_t to_stride);
  /// The inverse: it writes the lines' elements, and nothing else.
  void (*unpack)(const std::byte* from, std::size_t from_stride, const Lines& to);
  /// Writes element j of line i at `j * pitch + i`. The lines' elements are adjacent. `to` has room
  /// for 16 bytes more in each line than it holds.
  void (*transpose)(const Lines&, std::byte* to, std::size_t pitch);
  /// Lays narrow matrices side by side, as one whose rows are `pitch_bytes` apart. It may write
  /// `kMaxVectorBytes` past a row.
  void (*join)(const Columns&, std::byte* to, std::size_t pitch_bytes);
  void (*gather)(const std::byte* from, const std::int64_t* offsets, std::size_t count,
                 std::byte* to);
  void (*scatter)(const std::byte* from, const std::int64_t* offsets, std::size_t count,
                  std::byte* to);
  void (*swap_bytes)(std::byte* data, std::size_t count);
  /// Copies the elements where the mask is true, and writes `fill` elsewhere.
  void (*select)(const std::byte* mask, const std::byte* from, std::size_t count,
                 std::uint64_t fill, std::byte* to);
  /// The same, but `fill` goes where `tested` has a NaN: a float whose magnitude is over
  /// `infinity`. It reads and writes whole vectors.
  void (*replace_nan)(const std::byte* tested, std::uint64_t infinity, const std::byte* from,
                      std::size_t count, std::uint64_t fill, std::byte* to);
  /// Writes 0 where the mask is true, and all ones elsewhere.
  void (*mark)(const std::byte* mask, std::size_t count, std::byte* to);
};

/// Floats round to nearest, or are truncated and saturated (NaN gives 0); integers wrap.
using Converter = void (*)(const std::byte* from, std::size_t count, std::byte* to);

/// What an epilogue does to an element x, given its set's factors a, b, c and d.
enum class Formula {
  /// e^(x - a)
  exponential,
  /// x / a
  proportion,
  /// e^(x - a) / b
  exponential_proportion,
  /// x - a - b
  log_proportion,
  /// The factors of the rest are float64. This is x a for float32, and x b a for float64.
  scaled,
  /// The same, times the weight.
  scaled_weighted,
  /// The same, plus the bias.
  scaled_affine,
  /// (x - b) a for float32, and (x b - c - d) a for float64; times the weight, plus the bias.
  centred,
};

constexpr bool is_norm(Formula formula) { return formula >= Formula::scaled; }

constexpr std::size_t factors_of(Formula formula, std::size_t element_bytes) {
  if (is_norm(formula)) return element_bytes / (formula == Formula::centred ? 2 : 4);
  return formula == Formula::exponential || formula == Formula::proportion ? 1 : 2;
}

/// One operand of a formula: rows of adjacent elements, or of one element for the whole row.
struct Strip {
  const std::byte* data = nullptr;
  std::ptrdiff_t row_stride = 0;
  bool advances = false;
};

struct Application {
  enum Role : std::uint8_t { x, weight, bias, factors, roles = factors + 4 };

  std::size_t rows;
  /// At least one vector.
  std::size_t length;
  /// x advances, and the factors all do or do not.
  std::array<Strip, roles> operands;
  /// It may be x itself.
  std::byte* out;
  std::ptrdiff_t out_stride;
  /// From an element of x to one that will be read soon, and from a result to one that will be
  /// written soon.
  std::ptrdiff_t ahead;
  std::ptrdiff_t ahead_of_out;
};

using ApplyLoop = void (*)(const Application&);

template <class Key>
struct SelectionLoops;
struct FoldLoops;
struct SlopeLoops;
struct FoldRequest;
struct LabelSummary;
struct Panel;
struct Condensed;
struct BinLine;
struct BinRule;

struct KernelTable {
  const char* name;
  Kernels (*kernels)(const Request&);
  StreamKernels (*stream_kernels)(const Request&);
  const Movers& (*movers)(std::size_t element_bytes);
  /// Null for a pair that no kernel needs.
  Converter (*converter)(DType from, DType to);
  /// For float32 or float64 elements.
  ApplyLoop (*applier)(Formula, DType);
  /// For the two sizes of key.
  SelectionLoops<std::int32_t> (*narrow_selection)();
  SelectionLoops<std::int64_t> (*wide_selection)();
  FoldLoops (*fold_loops)(const FoldRequest&);
  /// Copies labels of 8 bytes to slots, reading each once. One that is negative or too large
  /// becomes `size`. It reads and writes whole vectors. `starts` gets where each run starts, and
  /// the end.
  LabelSummary (*check_labels)(const std::byte* labels, std::size_t count, bool is_signed,
                               std::uint64_t size, std::uint64_t* slots, std::int64_t* starts);
  /// For a panel of float64 that is within the limits of `Condensed`.
  void (*condense)(const Panel&, const FoldSettings&, Condensed&);
  /// Writes whole vectors of slots: each element's offset plus its bin, or plus the number of bins
  /// if it is in none. For `bincount`, returns whether an element that the mask keeps is in none.
  bool (*find_bins)(const BinLine&, const BinRule&, std::uint32_t* slots);
  /// For float32 or float64 elements.
  const SlopeLoops& (*slope_loops)(DType);
};

}  // namespace tenfold::cpu
