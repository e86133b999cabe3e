#pragma once

// A *series* is the elements along a call's named axes, at one index of the others. An element's
// *place* counts through it from 0. `Options::domain` divides every series into the same sets.

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/dtype_traits.hpp"
#include "core/op_table.hpp"
#include "tenfold/axes.hpp"
#include "tenfold/options.hpp"

namespace tenfold {

/// Past this, no table of groups fits in any memory, and its size in bytes could overflow.
inline constexpr std::int64_t kMostGroups = std::int64_t{1} << 48U;

inline constexpr std::int64_t kFilledPlace = -2;

std::string_view name_of(SetKind kind);

inline bool has_domain(const Options& options) { return options.domain.index() != 0; }

/// The labels or the offsets, or null.
const View* labels_of(const Options& options);
/// The keys of windows or of a decay, or null.
const View* keys_of(const Options& options);

/// How many places a window has before its own and after it. Neither is past the axis' length.
struct Reach {
  Reach(std::int64_t size, bool center, std::int64_t length);

  std::int64_t before;
  std::int64_t after;
};

/// Throws unless the labels suit the one axis that they lie along, and the domain suits them.
void check_within(const OpRow& row, const Dims& shape, const Axes& axes, const Options& options);

/// A domain whose arguments have been checked against a tensor's shape.
struct Series {
  Series(const Dims& shape, const Axes& axes, const Options& options);
  /// Each series of this length is one whole set.
  explicit Series(std::int64_t length) : kind(SetKind::whole), length(length), sets(1) {}

  /// Each series of this length is sorted into bins, or into groups.
  Series(std::int64_t length, std::int64_t sets, SetKind kind = SetKind::bins)
      : kind(kind), length(length), sets(sets) {}

  /// Makes windows, prefixes or a decay those of a shorter series along another axis.
  void shorten(std::size_t new_axis, std::int64_t new_length);

  /// Throws unless the op works in this domain.
  void check_op(const OpRow& row) const;
  /// Throws unless a statistic of `element` can give `result` here. `usual` is what it gives
  /// unasked.
  void check_dtype(const OpRow& row, DType element, DType usual, DType result) const;
  /// The result's type when the caller asks for no other. A time has NaT, and so needs no NaN.
  [[nodiscard]] DType dtype_for(DType usual, bool is_time) const {
    return fills_with_nan() && !is_float(usual) && !is_time ? DType::float64 : usual;
  }
  [[nodiscard]] bool fills_with_nan() const;
  /// Whether each set is the one before it with one more element.
  [[nodiscard]] bool scans() const { return kind == SetKind::prefixes || kind == SetKind::decays; }
  [[nodiscard]] bool has_windows() const {
    return kind == SetKind::windows || kind == SetKind::boxes;
  }
  /// Whether the sets overlap.
  [[nodiscard]] bool slides() const { return scans() || has_windows(); }
  /// Whether each named axis has an axis of the result. The sets then have no one stride.
  [[nodiscard]] bool keeps_axes() const { return !extents.empty(); }
  /// The most elements that a window or a box can have.
  [[nodiscard]] std::int64_t window() const { return before + after + 1; }

  SetKind kind = SetKind::groups;
  /// The first named axis, whose place the axis along the sets takes.
  std::size_t axis = 0;
  /// How many elements and how many sets each series has.
  std::int64_t length = 1;
  std::int64_t sets = 0;
  /// The first output's stride from one set to the next.
  std::int64_t set_stride = 0;

  /// How far a window reaches to each side of its place. Neither is past the series' length.
  std::int64_t before = 0;
  std::int64_t after = 0;
  Prefixes prefixes;
  bool center = false;

  /// For windows by keys.
  std::optional<Scalar> width;
  Closed closed = Closed::right;

  /// For boxes and blocks, with an entry for each axis of the input: their size, which is 1 along
  /// an axis that is not named, and the result's extent.
  Dims sizes;
  Dims extents;

  /// For a decay. With keys, `alpha` is 0.
  double alpha = 0;
  double halflife = 0;
  bool adjust = true;
  bool ignore_na = false;

  /// A set in which fewer elements count gets `fill`. With 0, an empty set gets the op's own value.
  std::int64_t least_count = 0;
  Scalar fill = 0.0;
  bool carries = false;
  /// The caller gave `fill`, so the sets that get it do not lack a result.
  bool has_fill_value = false;
  /// Elements in no group get `fill` too.
  bool is_within_groups = false;
  /// The places that an arg op gives are still to be renumbered, so `kFilledPlace` stands for
  /// `fill`.
  bool defers_places = false;

 private:
  void add_min_count(std::optional<std::int64_t> min_count);
  void add(const Groups& groups, const Dims& named);
  void add(const Segments& segments);
  void add(const Windows& windows);
  void add(const WindowsByKey& windows);
  void add(const Boxes& boxes, const Dims& shape, std::uint32_t named);
  void add(const Blocks& blocks, const Dims& shape, std::uint32_t named);
  void add(const Decay& decay);
  void add_sizes(const Dims& given, const Dims& shape, std::uint32_t named);
  void add_quorum(std::optional<std::int64_t> min_count, std::int64_t size);
  void check_keys(const View& keys) const;
};

}  // namespace tenfold
