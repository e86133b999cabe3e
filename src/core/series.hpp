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

std::string_view name_of(SetKind kind);

inline bool has_domain(const Options& options) { return options.domain.index() != 0; }

/// The labels or the offsets, or null.
const View* labels_of(const Options& options);

/// A domain whose arguments have been checked against a tensor's shape.
struct Series {
  Series(const Dims& shape, const Axes& axes, const Options& options);
  /// Each series of this length is one whole set.
  explicit Series(std::int64_t length) : kind(SetKind::whole), length(length), sets(1) {}

  /// Each series of this length is sorted into bins.
  Series(std::int64_t length, std::int64_t bins)
      : kind(SetKind::bins), length(length), sets(bins) {}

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
  [[nodiscard]] bool slides() const {
    return kind == SetKind::windows || kind == SetKind::prefixes;
  }
  /// The length of a whole window.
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

  /// A set in which fewer elements count gets `fill`. With 0, an empty set gets the op's own value.
  std::int64_t least_count = 0;
  Scalar fill = 0.0;
  bool carries = false;
  /// The caller gave `fill`, so the sets that get it do not lack a result.
  bool has_fill_value = false;

 private:
  void add_min_count(std::optional<std::int64_t> min_count);
  void add(const Groups& groups, const Dims& named);
  void add(const Segments& segments);
  void add(const Windows& windows);
};

}  // namespace tenfold
