#include "cpu/select/quantile_writer.hpp"

#include <cstring>

namespace tenfold::cpu {

template <class Key>
QuantileWriter<Key>::QuantileWriter(const SelectionJob<Key>& job)
    : QuantileValues<Key>(job.call, job.selection, job.selector.table,
                          job.schedule.by_lanes() ? (job.tile_size + job.loops.lanes - 1) /
                                                        job.loops.lanes * job.loops.lanes
                                                  : job.tile_size),
      job_(job),
      offsets_(job.tile_size) {}

template <class Key>
void QuantileWriter<Key>::set_missing(std::size_t set, bool has_nan) {
  this->set_nan(set);
  if (!has_nan || job_.call.passes_over_nan()) job_.has_empty_set = true;
}

template <class Key>
void QuantileWriter<Key>::write(const plan::AxisBox& tile) {
  const Storage& output = job_.call.outputs[0];
  const auto sets = static_cast<std::size_t>(tile.size);
  std::byte* results = this->finish(sets);
  const std::size_t size = size_of(output.dtype);
  const Movers& movers = job_.selector.table.movers(size);
  if (output.swapped) movers.swap_bytes(results, this->place_of(job_.results - 1, sets));
  const plan::SelectionSchedule& schedule = job_.schedule;
  std::byte* to = static_cast<std::byte*>(job_.addresses.outputs[0]) +
                  schedule.start[plan::kOutput] + tile.offsets[plan::kOutput];
  const bool is_adjacent =
      tile.size == tile.extents[0] &&
      schedule.kept[0].strides[plan::kOutput] == static_cast<std::int64_t>(size);
  std::int64_t* offsets = offsets_.row();
  if (!is_adjacent) tile.tabulate(schedule.kept, plan::kOutput, offsets);
  for (std::size_t q = 0; q < job_.results; ++q) {
    const std::byte* from = results + this->place_of(q, 0) * size;
    std::byte* own = to + static_cast<std::int64_t>(q) * job_.selection.result_stride;
    if (is_adjacent) {
      std::memcpy(own, from, sets * size);
    } else {
      movers.scatter(from, offsets, sets, own);
    }
  }
}

template class QuantileWriter<std::int32_t>;
template class QuantileWriter<std::int64_t>;

}  // namespace tenfold::cpu
