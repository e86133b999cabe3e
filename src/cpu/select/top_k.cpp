// `top_k`. Its keys put the best element first. Both routes find only indices, and the values are
// then fetched from the input, which keeps the sign of a zero and the payload of a NaN.

#include <map>
#include <mutex>

#include "cpu/select/best.hpp"
#include "cpu/select/key_reader.hpp"
#include "cpu/select/routes.hpp"
#include "plan/selection_tuning.hpp"

namespace tenfold::cpu {
namespace {

/// Takes a set from its indices to the outputs.
class TopWriter {
 public:
  TopWriter(const Selector& selector, const Addresses& addresses)
      : selector_(selector),
        addresses_(addresses),
        along_(selector.schedule.reduced[0]),
        size_(size_of(selector.call.outputs[0].dtype)),
        k_(static_cast<std::size_t>(selector.selection.results)) {}

  /// `indices` has room for k, and holds `count`: best first, unless no order was asked for.
  void write(const plan::AxisOffsets& set, std::int64_t* indices, std::size_t count) const {
    const plan::AxisOffsets at = plan::advanced(selector_.schedule.start, set);
    if (count < k_) add_worst(at, indices, count);
    if (!selector_.selection.sorted && !std::is_sorted(indices, indices + k_))
      std::sort(indices, indices + k_);
    if (size_ == 4) return write<std::uint32_t>(at, indices);
    if (size_ == 8) return write<std::uint64_t>(at, indices);
    size_ == 2 ? write<std::uint16_t>(at, indices) : write<std::uint8_t>(at, indices);
  }

 private:
  /// The worst value of a wide integer has the key of a hidden element, and so was never taken. All
  /// that count and were not taken have that value.
  void add_worst(const plan::AxisOffsets& at, std::int64_t* indices, std::size_t count) const {
    std::vector<std::int64_t> taken(indices, indices + count);
    std::ranges::sort(taken);
    const auto* mask = static_cast<const std::byte*>(addresses_.inputs.mask);
    for (std::int64_t i = 0; count < k_; ++i) {
      if (i == along_.extent)
        fail(ErrorCode::empty_reduction,
             "k is {}, but the mask keeps only {} of some set's elements", k_, count);
      const bool is_hidden =
          selector_.call.mask &&
          mask[at[plan::kMask] + i * along_.strides[plan::kMask]] == std::byte{0};
      if (!is_hidden && !std::ranges::binary_search(taken, i)) indices[count++] = i;
    }
  }

  template <class T>
  void write(const plan::AxisOffsets& at, const std::int64_t* indices) const {
    const Call& call = selector_.call;
    constexpr std::int64_t kWider = sizeof(std::int64_t) / sizeof(T);
    const auto* input = static_cast<const std::byte*>(addresses_.inputs.first) + at[plan::kInput];
    auto* values = static_cast<std::byte*>(addresses_.outputs[0]) + at[plan::kOutput];
    auto* places = static_cast<std::byte*>(addresses_.outputs[1]) + at[plan::kOutput] * kWider;
    const std::int64_t stride = along_.strides[plan::kInput];
    const std::int64_t step = selector_.selection.result_stride;
    const auto k = static_cast<std::int64_t>(k_);
    const DType stored = call.input.dtype;
    for (std::int64_t i = 0; i < k; ++i) {
      const std::byte* element = input + indices[i] * stride;
      if (sizeof(T) == sizeof(float) && is_float8(stored)) {
        write_element(float8_to_float(read_element<std::uint8_t>(element), stored),
                      values + i * step);
      } else {
        write_element(read_element<T>(element), values + i * step);
      }
      write_element(indices[i], places + i * step * kWider);
    }
    const bool swaps_values = call.input.swapped != call.outputs[0].swapped;
    if (!swaps_values && !call.outputs[1].swapped && call.input.dtype != DType::boolean) return;
    for (std::int64_t i = 0; i < k; ++i, values += step, places += step * kWider) {
      if (call.input.dtype == DType::boolean) write_element(*values != std::byte{0}, values);
      if (swaps_values) std::reverse(values, values + sizeof(T));
      if (call.outputs[1].swapped) std::reverse(places, places + sizeof(std::int64_t));
    }
  }

  const Selector& selector_;
  const Addresses& addresses_;
  const plan::AxisLoop& along_;
  std::size_t size_;
  std::size_t k_;
};

/// Calls `visit(set, offsets)` for each set of a tile.
template <class Visitor>
void for_each_set(const plan::AxisNest& loops, const plan::AxisBox& tile, const Visitor& visit) {
  for (std::int64_t set = 0; set < tile.size;) {
    plan::AxisOffsets at = tile.offsets_of(loops, set);
    for (const std::int64_t end = set + tile.extents[0]; set < end;
         ++set, at = plan::advanced(at, loops[0].strides))
      visit(static_cast<std::size_t>(set), at);
  }
}

/// The candidates of some sets, and their memory.
template <class Key>
struct Candidates {
  Candidates(const SelectionJob<Key>& job, std::size_t sets)
      : keys(Best<Key>::room_for(job), sets),
        indices(Best<Key>::room_for(job) + job.loops.lanes, sets),
        work(Best<Key>::room_for(job), 2) {
    for (std::size_t set = 0; set < sets; ++set)
      best.emplace_back(job, keys.row(set), indices.row(set), work);
  }

  Buffer<Key> keys;
  Buffer<std::int64_t> indices;
  Buffer<Key> work;
  std::vector<Best<Key>> best;
};

template <class Key>
void deliver(const SelectionJob<Key>& job, Best<Key>& best, const TopWriter& writer,
             const plan::AxisOffsets& set) {
  best.trim();
  if (job.selection.sorted) best.sort();
  writer.write(set, best.indices().data(), best.indices().size());
}

/// A key that nearly always has k or more at or below it. Without one, each element of a set whose
/// best come last would be a candidate.
template <class Key>
std::vector<Key> limits_from_samples(const SelectionJob<Key>& job, const plan::AxisBox& tile,
                                     KeyReader<Key>& reader) {
  const std::int64_t samples = job.schedule.samples;
  const double share =
      static_cast<double>(job.results) / static_cast<double>(job.call.space.set_size);
  const double place = share * static_cast<double>(samples) + plan::band_reach(share, samples) - 2;
  std::vector<Key> limits(static_cast<std::size_t>(tile.size), Best<Key>::kNoLimit);
  if (place >= static_cast<double>(samples)) return limits;
  const Buffer<Key> rows(static_cast<std::size_t>(samples), limits.size() + 1);
  reader.read_samples(tile, {0, samples}, rows);
  const auto rank = static_cast<Mass>(place);
  for (std::size_t set = 0; set < limits.size(); ++set) {
    job.loops.select(rows.row(set), static_cast<std::size_t>(samples), rows.row(limits.size()),
                     {&rank, 1}, &limits[set]);
    limits[set] = std::min(limits[set], Best<Key>::kNoLimit);
  }
  return limits;
}

template <class Key>
void offer_chunks(const SelectionJob<Key>& job, const plan::AxisBox& tile, Range chunks,
                  std::span<const Key> limits, KeyReader<Key>& reader, std::span<Best<Key>> best) {
  for (std::size_t set = 0; set < limits.size(); ++set) best[set].restart(limits[set]);
  for (std::int64_t number = chunks.first; number < chunks.end; ++number) {
    const plan::AxisBox chunk = job.chunk(number);
    reader.read(tile, chunk);
    for (std::size_t set = 0; set < limits.size(); ++set)
      best[set].offer(reader.keys(set), static_cast<std::size_t>(chunk.size),
                      chunk.offsets[plan::kIndex]);
  }
}

/// The first part of the chunks goes to `best`. Other threads keep their own candidates, which then
/// join it in the order of their indices.
template <class Key>
void offer_tile(const SelectionJob<Key>& job, const plan::AxisBox& tile,
                std::span<const Key> limits, KeyReader<Key>& reader, std::span<Best<Key>> best,
                Executor* threads) {
  using Found = std::pair<std::vector<Key>, std::vector<std::int64_t>>;
  std::map<std::int64_t, std::vector<Found>> later;
  std::mutex mutex;
  const auto offer_part = [&](Range chunks) {
    if (chunks.first == 0) return offer_chunks(job, tile, chunks, limits, reader, best);
    KeyReader<Key> own_reader(job);
    Candidates<Key> own(job, limits.size());
    offer_chunks<Key>(job, tile, chunks, limits, own_reader, own.best);
    std::vector<Found> found;
    for (Best<Key>& each : own.best) {
      each.trim();
      found.push_back({{each.keys().begin(), each.keys().end()},
                       {each.indices().begin(), each.indices().end()}});
    }
    const std::scoped_lock lock(mutex);
    later.emplace(chunks.first, std::move(found));
  };
  share(threads, job.schedule.chunks, job.work_of(tile), offer_part, 1);
  for (const auto& [first, found] : later) {
    for (std::size_t set = 0; set < found.size(); ++set)
      best[set].offer(found[set].first, found[set].second.data());
  }
}

}  // namespace

template <class Key>
void top_k_by_insertion(const SelectionJob<Key>& job, Range tiles) {
  KeyReader<Key> reader(job);
  const TopWriter writer(job.selector, job.addresses);
  const std::size_t lanes = job.loops.lanes;
  const Buffer<Key> best(2 * tuning::kMostInserted * lanes, (job.tile_size - 1) / lanes + 1);
  for (std::int64_t number = tiles.first; number < tiles.end; ++number) {
    const plan::AxisBox tile = job.tile(number);
    const std::size_t strips = (static_cast<std::size_t>(tile.size) - 1) / lanes + 1;
    for (std::int64_t chunk_number = 0; chunk_number < job.schedule.chunks; ++chunk_number) {
      const plan::AxisBox chunk = job.chunk(chunk_number);
      reader.read(tile, chunk);
      for (std::size_t strip = 0; strip < strips; ++strip) {
        job.loops.insert_in_lanes(reader.keys(strip), static_cast<std::size_t>(chunk.size),
                                  static_cast<Key>(chunk.offsets[plan::kIndex]), job.results,
                                  best.row(strip));
      }
    }
    const auto shift = static_cast<unsigned>(std::countr_zero(lanes));
    for_each_set(job.schedule.kept, tile, [&](std::size_t set, const plan::AxisOffsets& at) {
      const Key* own = best.row(set >> shift) + (set & (lanes - 1));
      std::int64_t indices[tuning::kMostInserted];
      std::size_t count = 0;
      for (; count < job.results && own[0] != kHiddenKey<Key>; own += 2 * lanes)
        indices[count++] = own[lanes];
      writer.write(at, indices, count);
    });
  }
}

template <class Key>
void top_k_by_threshold(const SelectionJob<Key>& job, Range tiles, Executor* threads) {
  KeyReader<Key> reader(job);
  const TopWriter writer(job.selector, job.addresses);
  const bool is_held = job.schedule.chunks == 1;
  Candidates<Key> candidates(job, is_held ? 1 : job.tile_size);
  const std::span<Best<Key>> best = candidates.best;
  for (std::int64_t number = tiles.first; number < tiles.end; ++number) {
    const plan::AxisBox tile = job.tile(number);
    if (is_held) {
      reader.read(tile, job.chunk(0));
    } else {
      offer_tile<Key>(job, tile, limits_from_samples(job, tile, reader), reader, best, threads);
    }
    for_each_set(job.schedule.kept, tile, [&](std::size_t set, const plan::AxisOffsets& at) {
      Best<Key>& own = best[is_held ? 0 : set];
      if (is_held) {
        own.restart();
        own.offer(reader.keys(set), job.chunk_size, 0);
      } else if (own.keys().size() < job.results) {
        // The sample may have set the limit too low.
        offer_tile<Key>(job, job.set_of(tile, set), {&Best<Key>::kNoLimit, 1}, reader, {&own, 1},
                        threads);
      }
      deliver(job, own, writer, at);
    });
  }
}

template void top_k_by_insertion(const SelectionJob<std::int32_t>&, Range);
template void top_k_by_insertion(const SelectionJob<std::int64_t>&, Range);
template void top_k_by_threshold(const SelectionJob<std::int32_t>&, Range, Executor*);
template void top_k_by_threshold(const SelectionJob<std::int64_t>&, Range, Executor*);

}  // namespace tenfold::cpu
