#include "cpu/select/quantile_writer.hpp"

#include <cmath>
#include <cstring>

namespace tenfold::cpu {

template <class Key>
QuantileWriter<Key>::QuantileWriter(const SelectionJob<Key>& job)
    : job_(job),
      pitch_(job.schedule.by_lane()
                 ? (job.tile_size + job.loops.lanes - 1) / job.loops.lanes * job.loops.lanes
                 : job.tile_size),
      neighbours_(job.results * pitch_, 2),
      work_(job.results * pitch_, kRows) {
  // A tile may have fewer sets than the pitch, and the loops take whole vectors.
  std::fill_n(neighbours_.row(), 2 * neighbours_.pitch(), 0);
  std::fill_n(work_.row(), kValues * work_.pitch(), 0);
}

template <class Key>
void QuantileWriter<Key>::set(std::size_t set, const Targets& targets, const Key* found) {
  for (const std::size_t slot : targets.slots)
    neighbours_.row(slot % 2)[place_of(slot / 2, set)] = *found++;
  for (std::size_t q = 0; q < job_.results; ++q)
    work_.row(kFractions)[place_of(q, set)] = targets.fractions[q];
}

template <class Key>
void QuantileWriter<Key>::set_lanes(std::size_t first_set, const Targets& targets,
                                    const Key* strip) {
  const std::size_t lanes = job_.loops.lanes;
  constexpr std::size_t kLeastLanes = 16 / sizeof(Key);
  for (std::size_t i = 0; i < targets.slots.size(); ++i) {
    const std::size_t slot = targets.slots[i];
    const std::size_t place = place_of(slot / 2, first_set);
    const Key* from = strip + static_cast<std::size_t>(targets.ranks[i]) * lanes;
    for (std::size_t lane = 0; lane < lanes; lane += kLeastLanes) {
      std::memcpy(neighbours_.row(slot % 2) + place + lane, from + lane, kLeastLanes * sizeof(Key));
      if (slot % 2 == 0)
        std::fill_n(work_.row(kFractions) + place + lane, kLeastLanes, targets.fractions[slot / 2]);
    }
  }
}

template <class Key>
void QuantileWriter<Key>::set_lane(std::size_t first_set, std::size_t lane, std::int64_t count,
                                   const Key* strip) {
  for (std::size_t q = 0; q < job_.results; ++q) {
    const Position position =
        position_of(job_.selection.method, job_.selection.quantiles[q], count);
    const Key* lower = strip + static_cast<std::size_t>(position.rank) * job_.loops.lanes + lane;
    set(first_set + lane, q, *lower, lower[position.fraction > 0 ? job_.loops.lanes : 0],
        position.fraction);
  }
}

template <class Key>
void QuantileWriter<Key>::set_missing(std::size_t set, bool has_nan) {
  const Call& call = job_.call;
  if (!is_float(call.outputs[0].dtype)) {
    fail(ErrorCode::empty_reduction,
         "{} of a set in which nothing counts is NaN, which {} lacks; ask for a float type",
         call.name, name_of(call.outputs[0].dtype));
  }
  if (!has_nan || call.statistics[0]->elements == Elements::not_nan) job_.has_empty_set = true;
  const double fraction = is_float(call.input.dtype) ? 0 : std::nan("");
  for (std::size_t q = 0; q < job_.results; ++q)
    this->set(set, q, kNaNKey<Key>, kNaNKey<Key>, fraction);
}

/// Turns the lower neighbours, or the upper, into doubles.
template <class Key>
void QuantileWriter<Key>::widen(std::size_t side, std::size_t count) const {
  const DType dtype = job_.call.input.dtype;
  auto* elements = reinterpret_cast<std::byte*>(work_.row(kElements));
  double* high = work_.row(kHigh + side);
  job_.loops.decode(neighbours_.row(side), count, dtype, elements);
  job_.selector.table.converter(dtype, DType::float64)(elements, count,
                                                       reinterpret_cast<std::byte*>(high));
  for (std::size_t i = 0; i < count && is_integer(dtype) && sizeof(Key) == 8; ++i) {
    // Modulo 2^64 both kinds of integer agree, and half of any such double fits an int64.
    const auto rounded = std::abs(high[i]) < 0x1p63
                             ? static_cast<std::uint64_t>(static_cast<std::int64_t>(high[i]))
                             : 2 * static_cast<std::uint64_t>(static_cast<std::int64_t>(
                                       high[i] / 2 - (high[i] > 0 ? 0x1p63 : 0)));
    work_.row(kLow + side)[i] = static_cast<double>(
        static_cast<std::int64_t>(read_element<std::uint64_t>(elements + i * 8) - rounded));
  }
}

template <class Key>
void QuantileWriter<Key>::interpolate(std::size_t count) const {
  widen(0, count);
  widen(1, count);
  const bool to_odd = job_.call.outputs[0].dtype != DType::float64;
  const bool has_low = is_integer(job_.call.input.dtype) && sizeof(Key) == 8;
  const auto low = [&](std::size_t side) { return has_low ? work_.row(kLow + side) : nullptr; };
  double* values = work_.row(kValues);
  const double* fractions = work_.row(kFractions);
  if (!job_.loops.interpolate(
          {{work_.row(kHigh), low(0)}, {work_.row(kHigh + 1), low(1)}, fractions, count}, to_odd,
          values))
    return;
  for (std::size_t i = 0; i < count; ++i) {
    if (std::bit_cast<std::uint64_t>(values[i]) != kUncertain) continue;
    const auto exact = [&](std::size_t side) {
      return Real{work_.row(kHigh + side)[i]} + work_.row(kLow + side)[i];
    };
    values[i] = exactly_interpolated(exact(0), exact(1), fractions[i], to_odd);
  }
}

template <class Key>
void QuantileWriter<Key>::write(const plan::AxisBox& tile) {
  const Storage& output = job_.call.outputs[0];
  const auto sets = static_cast<std::size_t>(tile.size);
  const std::size_t count = place_of(job_.results - 1, sets);
  auto* results = reinterpret_cast<std::byte*>(work_.row(kElements));
  std::uint64_t any_fraction = 0;
  for (std::size_t i = 0; i < count; ++i)
    any_fraction |= std::bit_cast<std::uint64_t>(work_.row(kFractions)[i]);
  if (any_fraction == 0 && output.dtype == job_.call.input.dtype) {
    job_.loops.decode(neighbours_.row(0), count, output.dtype, results);
  } else {
    interpolate(count);
    job_.selector.table.converter(DType::float64, output.dtype)(
        reinterpret_cast<std::byte*>(work_.row(kValues)), count, results);
  }

  const std::size_t size = size_of(output.dtype);
  const Movers& movers = job_.selector.table.movers(size);
  if (output.swapped) movers.swap_bytes(results, count);
  const plan::SelectionSchedule& schedule = job_.schedule;
  std::byte* to = static_cast<std::byte*>(job_.addresses.outputs[0]) +
                  schedule.start[plan::kOutput] + tile.offsets[plan::kOutput];
  const bool is_adjacent =
      tile.size == tile.extents[0] &&
      schedule.kept[0].strides[plan::kOutput] == static_cast<std::int64_t>(size);
  auto* offsets = reinterpret_cast<std::int64_t*>(work_.row(kOffsets));
  if (!is_adjacent) tile.tabulate(schedule.kept, plan::kOutput, offsets);
  for (std::size_t q = 0; q < job_.results; ++q) {
    const std::byte* from = results + place_of(q, 0) * size;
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
