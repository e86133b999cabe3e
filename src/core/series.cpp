#include "core/series.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "core/element.hpp"
#include "core/fail.hpp"

namespace tenfold {
namespace {

void check_integers(const View& view, std::string_view role) {
  size_of(view.dtype);  // Refuses a value that is no dtype.
  if (is_float(view.dtype)) {
    fail(ErrorCode::unsupported_dtype, "{} must be integers, not {}", role, name_of(view.dtype));
  }
}

}  // namespace

std::string_view name_of(SetKind kind) {
  switch (kind) {
    case SetKind::whole:
      return "axes";
    case SetKind::groups:
      return "groups";
    case SetKind::segments:
      return "segments";
    case SetKind::windows:
      return "windows";
    case SetKind::bins:
      return "bins";
    case SetKind::prefixes:
      break;
  }
  return "prefixes";
}

const View* labels_of(const Options& options) {
  if (const auto* groups = std::get_if<Groups>(&options.domain)) return &groups->labels;
  const auto* segments = std::get_if<Segments>(&options.domain);
  return segments != nullptr ? &segments->offsets : nullptr;
}

Series::Series(const Dims& shape, const Axes& axes, const Options& options)
    : least_count(options.fill_value ? 1 : 0),
      fill(options.fill_value.value_or(
          options.marks_missing ? 0 : std::numeric_limits<double>::quiet_NaN())),
      carries(options.carry != nullptr),
      has_fill_value(options.fill_value.has_value()) {
  element_count(shape);  // Refuses a shape whose products would overflow.
  const std::uint32_t reduced = axes.mask(shape.size());
  axis = static_cast<std::size_t>(std::countr_zero(reduced));
  Dims named;
  Dims results;
  for (std::size_t each = 0; each < shape.size(); ++each) {
    const bool is_named = (reduced >> each & 1U) != 0;
    if (is_named) named.push_back(shape[each]);
    if (!is_named || each == axis) results.push_back(shape[each]);
  }
  length = element_count(named);

  if (const auto* groups = std::get_if<Groups>(&options.domain)) {
    add(*groups, named);
  } else if (const auto* segments = std::get_if<Segments>(&options.domain)) {
    add(*segments);
  } else if (const auto* windows = std::get_if<Windows>(&options.domain)) {
    add(*windows);
  } else {
    kind = SetKind::prefixes;
    prefixes = std::get<Prefixes>(options.domain);
    if (__builtin_add_overflow(length, prefixes.include_initial ? 1 : 0, &sets))
      fail(ErrorCode::limit_exceeded, "the axis is too long to have one more result");
  }
  if (named.empty() || (named.size() > 1 && kind != SetKind::groups)) {
    fail(ErrorCode::invalid_argument, "{} lie along one axis{}, not {}", name_of(kind),
         kind == SetKind::groups ? " or more" : "", named.size());
  }
  results[axis] = sets;
  element_count(results);
}

void Series::add_min_count(std::optional<std::int64_t> min_count) {
  least_count = min_count.value_or(least_count);
  if (least_count < 0)
    fail(ErrorCode::invalid_argument, "min_count is {}, but must not be negative", least_count);
}

void Series::add(const Groups& groups, const Dims& named) {
  kind = SetKind::groups;
  check_integers(groups.labels, "labels");
  if (groups.labels.shape != named && !named.empty()) {
    fail(ErrorCode::shape_mismatch,
         "the labels have shape {}, but the axes that they label have {}",
         to_string(groups.labels.shape), to_string(named));
  }
  add_min_count(groups.min_count);
  sets = groups.size;
  if (sets < 0) fail(ErrorCode::invalid_argument, "size is {}, but must not be negative", sets);
  if (sets > kMostGroups)
    fail(ErrorCode::limit_exceeded, "size is {}, which is too many groups to allocate", sets);
}

void Series::add(const Segments& segments) {
  kind = SetKind::segments;
  check_integers(segments.offsets, "offsets");
  const Dims& given = segments.offsets.shape;
  if (given.size() != 1 || given[0] < 1) {
    fail(ErrorCode::shape_mismatch,
         "the offsets have shape {}, but n segments need a list of n + 1 offsets",
         to_string(given));
  }
  add_min_count(segments.min_count);
  sets = given[0] - 1;
  if (sets > kMostGroups)
    fail(ErrorCode::limit_exceeded, "{} segments are too many to allocate", sets);
}

void Series::add(const Windows& windows) {
  kind = SetKind::windows;
  if (windows.size < 1)
    fail(ErrorCode::invalid_argument, "the window is {}, but must be at least 1", windows.size);
  least_count = windows.min_count.value_or(windows.size);
  if (least_count < 0 || least_count > windows.size) {
    fail(ErrorCode::invalid_argument, "min_count is {}, but must be from 0 to the window, {}",
         least_count, windows.size);
  }
  sets = length;
  const std::int64_t ahead = windows.center ? (windows.size - 1) / 2 : 0;
  const std::int64_t farthest = std::max<std::int64_t>(length - 1, 0);
  after = std::min(ahead, farthest);
  before = std::min(windows.size - 1 - ahead, farthest);
}

bool Series::fills_with_nan() const {
  const auto* real = std::get_if<double>(&fill);
  return least_count > 0 && real != nullptr && std::isnan(*real);
}

void Series::check_op(const OpRow& row) const {
  if (!row.domains.has(kind)) {
    fail(ErrorCode::unsupported_op, "{} does not work over {}, which take {}", row.name,
         name_of(kind), joined(ops_over(kind)));
  }
  if (carries && selects(row))
    fail(ErrorCode::invalid_argument, "{} has no state to carry from chunk to chunk", row.name);
}

void Series::check_dtype(const OpRow& row, DType element, DType usual, DType result) const {
  if (result != usual && result != DType::float64) check_result_dtype(row, element, result);
  if (is_float(result)) return;
  if (row.finisher != Finisher::identity) {
    fail(ErrorCode::unsupported_dtype, "{} over {} cannot give {}; ask for a float type", row.name,
         name_of(kind), name_of(result));
  }
  if (fills_with_nan()) {
    fail(ErrorCode::unsupported_dtype,
         "a set with too few elements is NaN, which {} lacks; give an integer fill_value, or ask "
         "for float64",
         name_of(result));
  }
  if (least_count > 0) to_element(fill, result, "fill");
}

}  // namespace tenfold
