// Quantiles of sets that are short enough to hold whole.

#include "cpu/select/quantile_writer.hpp"
#include "cpu/select/routes.hpp"
#include "cpu/select/weighted_keys.hpp"

namespace tenfold::cpu {

template <class Key>
void quantiles_by_networks(const SelectionJob<Key>& job, Range tiles) {
  KeyReader<Key> reader(job);
  QuantileWriter<Key> writer(job);
  const plan::AxisBox whole = job.chunk(0);
  const std::size_t lanes = job.loops.lanes;
  Targets targets;
  targets.aim_by_count(job.selection, whole.size);
  for (std::int64_t number = tiles.first; number < tiles.end; ++number) {
    const plan::AxisBox tile = job.tile(number);
    const auto sets = static_cast<std::size_t>(tile.size);
    reader.forget_absent();
    reader.read(tile, whole);
    for (std::size_t strip = 0, first = 0; first < sets; ++strip, first += lanes) {
      Key* keys = reader.keys(strip);
      const auto select = [&] {
        job.loops.sort_lanes(keys, job.chunk_size);
        writer.set_lanes(first, targets, keys);
        for (std::size_t lane = 0; reader.has_absent() && lane < std::min(lanes, sets - first);
             ++lane) {
          const Absent& absent = reader.absent()[first + lane];
          if (!has_quantiles(job.call, absent)) {
            writer.set_missing(first + lane, absent.nans > 0);
          } else if (absent.values_among(whole.size) < whole.size) {
            writer.set_lane(first, lane, absent.values_among(whole.size), keys);
          }
        }
      };
      select();
      if (!job.selection.is_deviation) continue;
      job.loops.to_gaps(keys, job.chunk_size * lanes, writer.keep_centres(first, lanes), true,
                        job.call.input.dtype);
      select();
    }
    writer.write(tile);
  }
}

template <class Key>
void quantiles_by_partitions(const SelectionJob<Key>& job, Range tiles) {
  KeyReader<Key> reader(job);
  QuantileWriter<Key> writer(job);
  const bool is_weighted = job.call.weight.has_value();
  const std::int64_t length = job.call.space.set_size;
  const Buffer<Key> spare(job.chunk_size, job.selection.is_deviation ? 2 : 1);
  const Buffer<double> weights(job.chunk_size, is_weighted ? job.tile_size : 0);
  const Buffer<WeightedKey> weighted_keys(job.chunk_size, is_weighted ? 1 : 0);
  std::vector<Key> found(2 * job.results);
  const plan::AxisBox whole = job.chunk(0);
  Targets targets;
  std::int64_t aimed_count = 0;
  for (std::int64_t number = tiles.first; number < tiles.end; ++number) {
    const plan::AxisBox tile = job.tile(number);
    reader.forget_absent();
    if (length > 0) reader.read(tile, whole);
    if (length > 0 && is_weighted) reader.read_weights(tile, whole, weights);
    for (std::size_t set = 0; set < static_cast<std::size_t>(tile.size); ++set) {
      const Absent& absent = reader.absent()[set];
      if (!has_quantiles(job.call, absent)) {
        writer.set_missing(set, absent.nans > 0);
        continue;
      }
      if (is_weighted) {
        if (!select_weighted<Key>(job.selection, {reader.keys(set), job.chunk_size},
                                  weights.row(set), weighted_keys.row(), targets, found.data())) {
          writer.set_missing(set, false);
          continue;
        }
      } else {
        if (absent.values_among(length) != aimed_count)
          targets.aim_by_count(job.selection, aimed_count = absent.values_among(length));
        if (job.selection.is_deviation) {
          std::copy_n(reader.keys(set), job.chunk_size, spare.row(1));
          job.loops.select(spare.row(1), job.chunk_size, spare.row(), targets.ranks, found.data());
          writer.set(set, targets, found.data());
          job.loops.to_gaps(reader.keys(set), job.chunk_size, writer.keep_centres(set, 1), false,
                            job.call.input.dtype);
        }
        job.loops.select(reader.keys(set), job.chunk_size, spare.row(), targets.ranks,
                         found.data());
      }
      writer.set(set, targets, found.data());
    }
    writer.write(tile);
  }
}

template void quantiles_by_networks(const SelectionJob<std::int32_t>&, Range);
template void quantiles_by_networks(const SelectionJob<std::int64_t>&, Range);
template void quantiles_by_partitions(const SelectionJob<std::int32_t>&, Range);
template void quantiles_by_partitions(const SelectionJob<std::int64_t>&, Range);

}  // namespace tenfold::cpu
