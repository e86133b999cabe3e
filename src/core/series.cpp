#include "core/series.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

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
    case SetKind::boxes:
      return "boxes";
    case SetKind::blocks:
      return "blocks";
    case SetKind::decays:
      return "decays";
    case SetKind::bins:
      return "bins";
    case SetKind::prefixes:
      break;
  }
  return "prefixes";
}

const View* keys_of(const Options& options) {
  if (const auto* windows = std::get_if<WindowsByKey>(&options.domain)) return &windows->keys;
  const auto* decay = std::get_if<Decay>(&options.domain);
  return decay != nullptr && decay->keys ? &*decay->keys : nullptr;
}

Reach::Reach(std::int64_t size, bool center, std::int64_t length) {
  const std::int64_t ahead = center ? (size - 1) / 2 : 0;
  const std::int64_t farthest = std::max<std::int64_t>(length - 1, 0);
  before = std::min(size - 1 - ahead, farthest);
  after = std::min(ahead, farthest);
}

void check_within(const OpRow& row, const Dims& shape, const Axes& axes, const Options& options) {
  if (!options.within) return;
  const auto& domain = options.domain;
  const auto* prefixes = std::get_if<Prefixes>(&domain);
  const bool has_one_for_each = prefixes != nullptr
                                    ? !prefixes->include_initial
                                    : row.epilogue != Epilogue::none ||
                                          std::holds_alternative<Windows>(domain) ||
                                          std::holds_alternative<WindowsByKey>(domain) ||
                                          std::holds_alternative<Decay>(domain);
  if (!has_one_for_each || options.carry != nullptr) {
    fail(ErrorCode::invalid_argument,
         "groups go with prefixes, decays, normalisations and windows along one axis, but not with "
         "a box, a carry or include_initial");
  }
  if (const int count = std::popcount(axes.mask(shape.size())); count != 1)
    fail(ErrorCode::invalid_argument, "the groups must lie along one axis, not {}", count);
  const Groups groups = {options.within->labels, options.within->size};
  static_cast<void>(Series(shape, axes, {.domain = groups}));
}

const View* labels_of(const Options& options) {
  if (options.within) return &options.within->labels;
  if (const auto* groups = std::get_if<Groups>(&options.domain)) return &groups->labels;
  const auto* segments = std::get_if<Segments>(&options.domain);
  return segments != nullptr ? &segments->offsets : nullptr;
}

Series::Series(const Dims& shape, const Axes& axes, const Options& options)
    : least_count(options.fill_value ? 1 : 0),
      fill(options.fill_value.value_or(
          options.marks_missing ? 0 : std::numeric_limits<double>::quiet_NaN())),
      carries(options.carry != nullptr),
      has_fill_value(options.fill_value.has_value()),
      is_within_groups(options.within.has_value()) {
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
  } else if (const auto* by_key = std::get_if<WindowsByKey>(&options.domain)) {
    add(*by_key);
  } else if (const auto* boxes = std::get_if<Boxes>(&options.domain)) {
    add(*boxes, shape, reduced);
  } else if (const auto* blocks = std::get_if<Blocks>(&options.domain)) {
    add(*blocks, shape, reduced);
  } else if (const auto* decay = std::get_if<Decay>(&options.domain)) {
    add(*decay);
  } else {
    kind = SetKind::prefixes;
    // An empty prefix has its op's own value, so the fill value is only for elements in no group.
    if (is_within_groups) least_count = 0;
    prefixes = std::get<Prefixes>(options.domain);
    if (__builtin_add_overflow(length, prefixes.include_initial ? 1 : 0, &sets))
      fail(ErrorCode::limit_exceeded, "the axis is too long to have one more result");
  }
  const bool takes_several =
      kind == SetKind::groups || kind == SetKind::boxes || kind == SetKind::blocks;
  if (named.empty() || (named.size() > 1 && !takes_several)) {
    fail(ErrorCode::invalid_argument, "{} lie along one axis{}, not {}", name_of(kind),
         takes_several ? " or more" : "", named.size());
  }
  if (const View* keys = keys_of(options)) check_keys(*keys);
  if (carries && (keeps_axes() || halflife != 0))
    fail(ErrorCode::invalid_argument, "boxes, blocks and decays with keys take no carry");
  results[axis] = sets;
  element_count(results);
}

void Series::shorten(std::size_t new_axis, std::int64_t new_length) {
  axis = new_axis;
  sets = length = new_length;
  before = std::min(before, length - 1);
  after = std::min(after, length - 1);
}

void Series::check_keys(const View& keys) const {
  size_of(keys.dtype);  // Refuses a value that is no dtype.
  if (keys.shape != Dims{length}) {
    fail(ErrorCode::shape_mismatch, "the keys have shape {}, but their axis has {} places",
         to_string(keys.shape), length);
  }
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
  add_quorum(windows.min_count, windows.size);
  sets = length;
  const Reach reach(windows.size, windows.center, length);
  before = reach.before;
  after = reach.after;
}

void Series::add_quorum(std::optional<std::int64_t> min_count, std::int64_t size) {
  least_count = min_count.value_or(size);
  if (least_count < 0 || least_count > size) {
    fail(ErrorCode::invalid_argument, "min_count is {}, but must be from 0 to the window, {}",
         least_count, size);
  }
}

void Series::add(const WindowsByKey& windows) {
  kind = SetKind::windows;
  if (const double real = nearest_real(windows.width); !(real > 0))
    fail(ErrorCode::invalid_argument, "the window is {}, but must be more than 0", real);
  if (windows.closed < Closed::right || windows.closed > Closed::neither) {
    fail(ErrorCode::invalid_argument, "{} is not the code of a window's closed ends",
         static_cast<int>(windows.closed));
  }
  add_min_count(windows.min_count);
  sets = length;
  before = std::max<std::int64_t>(length - 1, 0);
  width = windows.width;
  closed = windows.closed;
  center = windows.center;
}

void Series::add_sizes(const Dims& given, const Dims& shape, std::uint32_t named) {
  if (const int count = std::popcount(named); std::cmp_not_equal(given.size(), count)) {
    fail(ErrorCode::invalid_argument, "the {} have the sizes {}, but lie along {} of the axes",
         name_of(kind), to_string(given), count);
  }
  if (std::ranges::any_of(given, [](std::int64_t size) { return size < 1; })) {
    fail(ErrorCode::invalid_argument, "the {} have the sizes {}, but each must be at least 1",
         name_of(kind), to_string(given));
  }
  for (std::size_t each = 0, next = 0; each < shape.size(); ++each)
    sizes.push_back((named >> each & 1U) != 0 ? given[next++] : 1);
  extents = shape;
}

void Series::add(const Boxes& boxes, const Dims& shape, std::uint32_t named) {
  kind = SetKind::boxes;
  add_sizes(boxes.sizes, shape, named);
  std::int64_t volume = 1;
  for (const std::int64_t size : sizes) {
    if (__builtin_mul_overflow(volume, size, &volume))
      fail(ErrorCode::limit_exceeded, "a box of {} has too many places", to_string(boxes.sizes));
  }
  add_quorum(boxes.min_count, volume);
  sets = length;
  before = std::max<std::int64_t>(std::min(volume, length) - 1, 0);
  center = boxes.center;
}

void Series::add(const Blocks& blocks, const Dims& shape, std::uint32_t named) {
  kind = SetKind::blocks;
  add_sizes(blocks.sizes, shape, named);
  if (blocks.boundary < Boundary::exact || blocks.boundary > Boundary::pad) {
    fail(ErrorCode::invalid_argument, "{} is not the code of a boundary",
         static_cast<int>(blocks.boundary));
  }
  add_min_count(blocks.min_count);
  sets = 1;
  for (std::size_t each = 0; each < shape.size(); ++each) {
    const bool is_ragged = shape[each] % sizes[each] != 0;
    if (is_ragged && blocks.boundary == Boundary::exact) {
      fail(ErrorCode::shape_mismatch,
           "blocks of {} do not divide the {} places of axis {}: set the boundary to trim or pad",
           sizes[each], shape[each], each);
    }
    extents[each] =
        shape[each] / sizes[each] + (is_ragged && blocks.boundary == Boundary::pad ? 1 : 0);
    if ((named >> each & 1U) != 0) sets *= extents[each];
  }
}

void Series::add(const Decay& decay) {
  kind = SetKind::decays;
  if (decay.keys ? decay.alpha != 0 : decay.halflife != 0)
    fail(ErrorCode::invalid_argument, "a decay has either alpha, or keys and a halflife");
  if (decay.keys && !(decay.halflife > 0 && std::isfinite(decay.halflife))) {
    fail(ErrorCode::invalid_argument, "the halflife is {}, but must be finite and more than 0",
         decay.halflife);
  }
  if (!decay.keys && !(decay.alpha > 0 && decay.alpha <= 1))
    fail(ErrorCode::invalid_argument, "alpha is {}, but must lie in (0, 1]", decay.alpha);
  add_min_count(decay.min_count);
  sets = length;
  alpha = decay.alpha;
  halflife = decay.halflife;
  adjust = decay.adjust;
  ignore_na = decay.ignore_na;
}

bool Series::fills_with_nan() const {
  const auto* real = std::get_if<double>(&fill);
  return (least_count > 0 || (is_within_groups && has_fill_value)) && real != nullptr &&
         std::isnan(*real);
}

void Series::check_op(const OpRow& row) const {
  if (!row.domains.has(kind)) {
    fail(ErrorCode::unsupported_op, "{} does not work over {}, which take {}", row.name,
         name_of(kind), joined(ops_over(kind)));
  }
  if (!adjust && row.result == ResultRule::wide_integer)
    fail(ErrorCode::invalid_argument, "the weights of a sum do not add to 1, so it needs adjust");
  if (carries && selects(row))
    fail(ErrorCode::invalid_argument, "{} has no state to carry from chunk to chunk", row.name);
}

void Series::check_dtype(const OpRow& row, DType element, DType usual, DType result) const {
  if (result != usual && result != DType::float64) check_result_dtype(row, element, result);
  if (is_float(result)) return;
  if (row.finisher != Finisher::identity || kind == SetKind::decays) {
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
