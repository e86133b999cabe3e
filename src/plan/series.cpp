#include "plan/series.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "plan/series_tuning.hpp"

namespace tenfold::plan {
namespace {

SeriesOffsets offsets_in(const SeriesNest& loops, std::int64_t number) {
  SeriesOffsets at = {};
  for (const SeriesLoop& loop : loops) {
    if (number < loop.extent) return advanced(at, loop.strides, number);
    at = advanced(at, loop.strides, number % loop.extent);
    number /= loop.extent;
  }
  return at;
}

}  // namespace

SeriesOffsets strides_along(const Call& call, std::size_t axis) {
  SeriesOffsets strides = {call.input.strides[axis], call.output_strides[axis],
                           stride_along(call.other, axis), stride_along(call.weight, axis),
                           stride_along(call.mask, axis)};
  strides[Along::bias] = stride_along(call.bias, axis);
  return strides;
}

SeriesSchedule::SeriesSchedule(const Call& call, const Series& series) {
  const Space& space = call.space;
  series_count = space.set_count;
  const bool has_bins = series.kind == SetKind::bins;
  const bool has_labels = series.kind == SetKind::groups || has_bins;
  // A place counts through the named axes in row-major order, so they must be read in it.
  const bool keeps_order = call.order_matters();
  std::int64_t carry_stride = !series.carries ? 0 : series.scans() ? 1 : series.sets;
  for (std::size_t axis = space.shape.size(); axis-- > 0;) {
    SeriesOffsets strides = strides_along(call, axis);
    if (has_labels) strides[Along::labels] = stride_along(call.labels, axis);
    // The elements of a histogram decide the order of the loops, and not their weights.
    if (has_bins) std::swap(strides[Along::input], strides[Along::labels]);
    const std::int64_t extent = std::max<std::int64_t>(space.shape[axis], 1);
    if (!space.reduces(axis)) {
      strides[Along::carry] = std::exchange(carry_stride, carry_stride * space.shape[axis]);
      kept.insert(extent, strides);
    } else if (keeps_order) {
      steps.append(extent, strides);
    } else {
      steps.insert(extent, strides);
    }
  }
  kept.merge();
  steps.merge();
  for (SeriesNest* loops : {&kept, &steps}) {
    for (SeriesLoop& loop : std::span(*loops).first(has_bins ? loops->size() : 0))
      std::swap(loop.strides[Along::input], loop.strides[Along::labels]);
  }

  const auto is_wide = [](const SeriesLoop& loop) {
    return loop.extent >= tuning::kLeastSeriesInLanes;
  };
  const SeriesLoop* chosen = std::ranges::find_if(kept, is_wide);
  if (chosen == kept.end()) chosen = std::ranges::max_element(kept, {}, &SeriesLoop::extent);
  lanes = *chosen;
  for (const SeriesLoop& loop : kept) {
    if (&loop != chosen) outer.push_back(loop);
  }
  if (call.selection || has_bins || series.width || series.keeps_axes()) return;
  const bool are_interleaved = lanes.depth() < steps[0].depth();
  if (series.slides()) {
    const bool is_narrow = !is_wide(kept[0]) && kept[0].depth() < steps[0].depth();
    if (is_narrow && series.length >= tuning::kLeastBundledSeries) bundle = kept[0];
    by_lanes =
        bundle.extent == 1 && (is_wide(lanes) || series.length < tuning::kShortSeries ||
                               (are_interleaved && 2 * lanes.extent > tuning::kLeastSeriesInLanes));
  } else {
    const std::int64_t width =
        std::min(round_up(lanes.extent, tuning::kLeastSeriesInLanes), tuning::kRowTableWidth);
    const DType dtype = call.input.dtype;
    const bool suits_lists = lanes.extent >= tuning::kLeastListedRow &&
                             lanes.depth() + 1 == size_of(dtype) &&
                             (dtype == DType::float32 || size_of(dtype) == 8);
    by_row_tables = has_labels && !suits_lists &&
                    (is_wide(lanes) || (are_interleaved && lanes.extent > 1)) &&
                    steps[0].extent == series.length && series.length >= 4 * series.sets &&
                    series.sets < tuning::kRowTableStates / width;
    by_lanes = by_row_tables ||
               (is_wide(lanes) && (are_interleaved || series.length < tuning::kShortGroupedSeries));
  }
}

SeriesOffsets SeriesSchedule::start_of(std::int64_t number) const {
  return offsets_in(kept, number);
}

SeriesOffsets SeriesSchedule::start_of_outer(std::int64_t number) const {
  return offsets_in(outer, number);
}

std::int64_t SeriesSchedule::offset_of(std::int64_t place, Along::Role role) const {
  return place < steps[0].extent ? place * steps[0].strides[role] : offsets_in(steps, place)[role];
}

std::string SeriesSchedule::explain(const Call& call, const Series& series) const {
  return formatted(
      "{} of {} {}\n  {} each of {} series of {} elements\n  lanes: {}\n", call.name,
      name_of(call.input.dtype), to_string(call.space.shape),
      series.kind == SetKind::whole
          ? "fold: the whole of"
          : formatted("domain: {} {} in", series.sets, name_of(series.kind)),
      series_count, series.length,
      by_lanes ? formatted("{} series, {} bytes apart", lanes.extent, lanes.strides[Along::input])
               : "parts of one series");
}

}  // namespace tenfold::plan
