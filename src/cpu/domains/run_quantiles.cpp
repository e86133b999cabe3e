// Quantiles of groups and segments.

#include "cpu/domains/drivers.hpp"
#include "cpu/domains/keys.hpp"
#include "cpu/select/selector.hpp"

namespace tenfold::cpu {
namespace {

/// A longer segment is not copied, but given to a selector where it lies.
constexpr std::int64_t kLongestHeldSegment = 32768;

/// Copies the keys of a few sets at a time. It passes over a set that is longer than its capacity.
template <class Key>
class RunSelector {
 public:
  RunSelector(const SeriesJob& job, const Selection& selection, const Members& members,
              std::int64_t capacity)
      : job_(job),
        selection_(selection),
        members_(members),
        capacity_(capacity),
        line_(job, capacity),
        values_(job, selection),
        held_(as_size(capacity), 2),
        weighted_keys_(job.call.weight ? as_size(capacity) : 0),
        found_(2 * as_size(selection.results)) {}

  void select(const SeriesOffsets& at, Range sets) {
    const std::int64_t* starts = members_.starts();
    for (std::int64_t first = sets.first, end = 0; first < sets.end; first = end) {
      end = members_.end_of_batch({first, std::min(first + values_.batch, sets.end)}, capacity_);
      if (end == first) {
        ++end;
        continue;
      }
      line_.read(at, {starts[first], starts[end]}, members_.list());
      for (std::int64_t set = first; set < end; ++set)
        select_one(set - first, {starts[set] - starts[first], starts[set + 1] - starts[first]});
      values_.write(at, first, end - first);
    }
  }

 private:
  void select_one(std::int64_t set, Range range) {
    const std::int64_t values = line_.values_in(range);
    if (values_.settle(set, values, line_.nans_in(range))) return;
    const std::span<const Key> keys(line_.keys() + range.first, as_size(range.end - range.first));
    if (job_.call.weight) {
      if (!select_weighted<Key>(selection_, keys, line_.weights() + range.first,
                                weighted_keys_.row(), targets_, found_.data()))
        return void(values_.settle(set, 0, 0));
    } else {
      if (values != aimed_count_) targets_.aim_by_count(selection_, aimed_count_ = values);
      // Selection may write past its keys, where those of the next set lie.
      std::ranges::copy(keys, held_.row(0));
      line_.loops.select(held_.row(0), keys.size(), held_.row(1), targets_.ranks, found_.data());
    }
    if (selection_.is_deviation) {
      values_.set(as_size(set), targets_, found_.data());
      std::ranges::copy(keys, held_.row(0));
      line_.loops.to_gaps(held_.row(0), keys.size(), values_.keep_centres(as_size(set), 1), false,
                          job_.call.input.dtype);
      line_.loops.select(held_.row(0), keys.size(), held_.row(1), targets_.ranks, found_.data());
    }
    values_.set(as_size(set), targets_, found_.data());
  }

  const SeriesJob& job_;
  const Selection& selection_;
  const Members& members_;
  std::int64_t capacity_;
  KeyLine<Key> line_;
  SetQuantiles<Key> values_;
  Buffer<Key> held_;
  Buffer<WeightedKey> weighted_keys_;
  std::vector<Key> found_;
  Targets targets_;
  std::int64_t aimed_count_ = 0;
};

/// One segment of one series, as a call of its own.
void select_in_place(const SeriesJob& job, const Selection& selection, const SeriesOffsets& at,
                     Range places, std::int64_t set) {
  const Call& call = job.call;
  const auto view_of = [&](const Operand& operand, const void* data, Along::Role role) -> View {
    const std::int64_t stride = job.schedule.steps[0].strides[role];
    return {static_cast<const std::byte*>(data) + at[role] + places.first * stride,
            operand.dtype,
            {places.end - places.first},
            {stride},
            {},
            operand.swapped};
  };
  const Inputs& data = job.addresses.inputs;
  const View input = view_of(call.input, data.first, Along::input);
  Options options = {.q = selection.quantiles, .method = selection.method, .ticks = call.ticks};
  if (call.mask) options.mask = view_of(*call.mask, data.mask, Along::mask);
  if (call.weight) options.weight = view_of(*call.weight, data.weight, Along::weights);
  const Storage& storage = call.outputs[0];
  const std::size_t size = size_of(storage.dtype);
  const Buffer<std::byte> results(as_size(selection.results) * size);
  void* const address = results.row();
  Call own(call.passes_over_nan() ? Op::nanquantile : Op::quantile, input, Axes::all(),
           MutableView{address, storage.dtype, {selection.results}}, options);
  // It differs from the call's own selection only in where its results go.
  own.selection = selection;
  own.selection->result_stride = static_cast<std::int64_t>(size);
  bool is_empty = false;
  try {
    is_empty = Selector(own, job.table)
                   .execute({inputs_of(input, options), {&address, 1}},
                            job.threads != nullptr ? job.threads : &serial_executor())
                   .too_few != 0;
  } catch (const Error& error) {
    // A fill value may stand for a NaN that an output of integers lacks.
    if (error.code() != ErrorCode::empty_reduction || job.series.least_count == 0) throw;
    is_empty = true;
  }
  for (std::size_t q = 0; q < as_size(selection.results) && is_empty && job.series.least_count > 0;
       ++q)
    std::memcpy(results.row() + q * size, call.filling(0, job.series.fill).data(), size);
  Sink(job, storage.dtype, 0)
      .commit_line(results.row(), at[Along::output] + set * job.series.set_stride,
                   selection.result_stride, selection.results);
}

template <class Key>
void select_held(const SeriesJob& job, const Selection& selection, const Members& members,
                 std::int64_t capacity) {
  // A task's memory follows the largest set that it has, so all together hold no more than a
  // series.
  const std::int64_t series = job.schedule.series_count;
  const std::int64_t parts = job.parts_for(series);
  share(job.threads, series * parts, job.work(), [&](Range numbers) {
    std::int64_t largest = std::min(tuning::kPanelElements, job.series.length);
    for (std::int64_t n = numbers.first; n < std::min(numbers.end, numbers.first + parts); ++n) {
      const Range sets = members.share_of(n % parts, parts);
      for (std::int64_t set = sets.first; set < sets.end; ++set)
        largest = std::max(largest, std::min(members.size_of(set), capacity));
    }
    RunSelector<Key> selector(job, selection, members, largest);
    for (std::int64_t number = numbers.first; number < numbers.end; ++number)
      selector.select(job.schedule.start_of(number / parts),
                      members.share_of(number % parts, parts));
  });
}

}  // namespace

void select_in_runs(const SeriesJob& job, const Selection& selection, const Members& members) {
  const std::int64_t capacity =
      job.series.kind == SetKind::segments ? kLongestHeldSegment : job.series.length;
  (plan::key_bytes(job.call.input.dtype) == 8
       ? select_held<std::int64_t>
       : select_held<std::int32_t>)(job, selection, members, capacity);
  for (std::int64_t set = 0; set < job.series.sets; ++set) {
    for (std::int64_t n = 0; n < job.schedule.series_count && members.size_of(set) > capacity;
         ++n) {
      select_in_place(job, selection, job.schedule.start_of(n),
                      {members.starts()[set], members.starts()[set + 1]}, set);
    }
  }
}

}  // namespace tenfold::cpu
