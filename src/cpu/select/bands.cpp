#include "cpu/select/bands.hpp"

#include <cstring>
#include <mutex>

namespace tenfold::cpu {
namespace {

template <class Key>
struct Band {
  Key low = std::numeric_limits<Key>::lowest();
  Key high = kHiddenKey<Key>;
};

/// How many keys lie under a band, at its ends, and strictly between them.
struct Census {
  Census& operator+=(const Census& more) {
    below += more.below;
    at_low += more.at_low;
    between += more.between;
    at_high += more.at_high;
    return *this;
  }

  std::size_t below = 0;
  std::size_t at_low = 0;
  std::size_t between = 0;
  std::size_t at_high = 0;
};

/// One tile's selection. What it has for each band is in the order of sets, and then of quantiles.
template <class Key>
class BandSelection {
 public:
  BandSelection(const SelectionJob<Key>& job, const plan::AxisBox& tile, Executor* threads)
      : job_(job),
        tile_(tile),
        threads_(threads),
        sets_(static_cast<std::size_t>(tile.size)),
        room_(static_cast<std::size_t>(job.schedule.band_size)),
        bands_(sets_ * job.results),
        censuses_(bands_.size()),
        filled_(bands_.size()),
        absent_(sets_) {}

  std::vector<std::size_t> run(QuantileWriter<Key>& writer) {
    sample();
    const Buffer<Key> kept(room_, bands_.size());
    share(threads_, job_.schedule.chunks, job_.work_of(tile_),
          [&](Range chunks) { read(chunks, kept); });
    std::vector<std::size_t> missed;
    share(threads_, tile_.size,
          job_.selector.work_of(static_cast<std::int64_t>(room_ * bands_.size())), [&](Range sets) {
            for (auto set = static_cast<std::size_t>(sets.first);
                 set < static_cast<std::size_t>(sets.end); ++set) {
              if (finish(set, kept, writer)) continue;
              const std::scoped_lock lock(mutex_);
              missed.push_back(set);
            }
          });
    return missed;
  }

 private:
  void sample() {
    constexpr auto kAtOnce = static_cast<std::int64_t>(KeyReader<Key>::kSamplesAtOnce);
    const std::int64_t samples = job_.schedule.samples;
    const Buffer<Key> rows(static_cast<std::size_t>(samples), sets_);
    std::vector<Absent> absent(sets_);
    share(
        threads_, plan::divide_up(samples, kAtOnce), samples * 2 * tuning::kLineBytes,
        [&](Range batches) {
          KeyReader<Key> reader(job_);
          reader.read_samples(
              tile_, {batches.first * kAtOnce, std::min(batches.end * kAtOnce, samples)}, rows);
          const std::scoped_lock lock(mutex_);
          for (std::size_t set = 0; set < sets_; ++set) absent[set] += reader.absent()[set];
        },
        1);
    const Buffer<Key> spare(static_cast<std::size_t>(samples));
    for (std::size_t set = 0; set < sets_; ++set)
      choose_bands(set, rows.row(set), absent[set].values_among(samples), spare.row());
  }

  /// A band that would reach past the sample's elements that count takes all on that side.
  void choose_bands(std::size_t set, Key* sample, std::int64_t count, Key* spare) {
    std::vector<std::pair<Mass, Key*>> ends;
    for (std::size_t q = 0; q < job_.results; ++q) {
      Band<Key>& band = bands_[set * job_.results + q];
      if (is_float(job_.call.input.dtype)) band.high = kNaNKey<Key> - 1;
      const double quantile = job_.selection.quantiles[q];
      const double centre = quantile * static_cast<double>(count - 1);
      const double reach = plan::band_reach(quantile, count);
      if (centre - reach >= 0) ends.emplace_back(static_cast<Mass>(centre - reach), &band.low);
      if (centre + reach < static_cast<double>(count - 1))
        ends.emplace_back(static_cast<Mass>(centre + reach + 1), &band.high);
    }
    if (ends.empty()) return;
    std::ranges::sort(ends, {}, &std::pair<Mass, Key*>::first);
    std::vector<Mass> ranks(ends.size());
    std::ranges::transform(ends, ranks.begin(), &std::pair<Mass, Key*>::first);
    std::vector<Key> found(ends.size());
    job_.loops.select(sample, static_cast<std::size_t>(job_.schedule.samples), spare, ranks,
                      found.data());
    for (std::size_t i = 0; i < ends.size(); ++i) *ends[i].second = found[i];
  }

  /// Leaves the keys that lie strictly between the band's ends in `room`.
  Census sift(const Band<Key>& band, const Key* keys, std::size_t count, Key* room) const {
    const auto [below, within] = job_.loops.keep_between(keys, count, band.low, band.high, room);
    if (band.low == band.high || within == 0) return {below, within};
    const auto [at_low, between] =
        job_.loops.keep_between(room, within, band.low + 1, band.high - 1, room);
    return {below, at_low, between, within - at_low - between};
  }

  void read(Range chunks, const Buffer<Key>& kept) {
    KeyReader<Key> reader(job_);
    const Buffer<Key> sifted(job_.chunk_size);
    std::vector<Census> censuses(bands_.size());
    for (std::int64_t number = chunks.first; number < chunks.end; ++number) {
      const plan::AxisBox chunk = job_.chunk(number);
      reader.read(tile_, chunk);
      for (std::size_t set = 0, band = 0; set < sets_; ++set) {
        for (std::size_t q = 0; q < job_.results; ++q, ++band) {
          const Census census = sift(bands_[band], reader.keys(set),
                                     static_cast<std::size_t>(chunk.size), sifted.row());
          censuses[band] += census;
          if (census.between == 0) continue;
          const std::size_t first =
              filled_[band].fetch_add(census.between, std::memory_order_relaxed);
          if (first + census.between <= room_)
            std::memcpy(kept.row(band) + first, sifted.row(), census.between * sizeof(Key));
        }
      }
    }
    const std::scoped_lock lock(mutex_);
    for (std::size_t band = 0; band < bands_.size(); ++band) censuses_[band] += censuses[band];
    for (std::size_t set = 0; set < sets_; ++set) absent_[set] += reader.absent()[set];
  }

  /// Finds the keys of one or two adjacent ranks. Returns false if the band does not hold them.
  bool find(std::size_t band, Key* keys, std::span<const Mass> ranks, Key* found) const {
    const Census& census = censuses_[band];
    const Mass first = census.below + census.at_low;
    const Mass end = first + census.between;
    if (ranks[0] < census.below || ranks[1] >= end + census.at_high || census.between > room_)
      return false;
    std::array<Mass, 2> inner = {};
    if (census.between > 0) {
      for (std::size_t side = 0; side < 2; ++side)
        inner[side] = std::clamp(ranks[side], first, end - 1) - first;
      job_.loops.select(keys, census.between, Buffer<Key>(room_).row(), inner, found);
    }
    for (std::size_t side = 0; side < 2; ++side) {
      if (ranks[side] < first) found[side] = bands_[band].low;
      if (ranks[side] >= end) found[side] = bands_[band].high;
    }
    return true;
  }

  bool finish(std::size_t set, const Buffer<Key>& kept, QuantileWriter<Key>& writer) const {
    if (!has_quantiles(job_.call, absent_[set])) {
      writer.set_missing(set, absent_[set].nans > 0);
      return true;
    }
    for (std::size_t q = 0, band = set * job_.results; q < job_.results; ++q, ++band) {
      const Position position = position_of(job_.selection.method, job_.selection.quantiles[q],
                                            absent_[set].values_among(job_.call.space.set_size));
      const auto rank = static_cast<Mass>(position.rank);
      Key found[2] = {};
      if (!find(band, kept.row(band), std::array{rank, rank + (position.fraction > 0 ? 1 : 0)},
                found))
        return false;
      writer.set(set, q, found[0], found[1], position.fraction);
    }
    return true;
  }

  const SelectionJob<Key>& job_;
  const plan::AxisBox& tile_;
  Executor* threads_;
  std::size_t sets_;
  std::size_t room_;
  std::vector<Band<Key>> bands_;
  std::vector<Census> censuses_;
  /// Threads add to a band in any order, which cannot change the key of a rank.
  std::vector<std::atomic<std::size_t>> filled_;
  std::vector<Absent> absent_;
  std::mutex mutex_;
};

}  // namespace

template <class Key>
std::vector<std::size_t> select_in_bands(const SelectionJob<Key>& job, const plan::AxisBox& tile,
                                         QuantileWriter<Key>& writer, Executor* threads) {
  return BandSelection<Key>(job, tile, threads).run(writer);
}

template std::vector<std::size_t> select_in_bands(const SelectionJob<std::int32_t>&,
                                                  const plan::AxisBox&,
                                                  QuantileWriter<std::int32_t>&, Executor*);
template std::vector<std::size_t> select_in_bands(const SelectionJob<std::int64_t>&,
                                                  const plan::AxisBox&,
                                                  QuantileWriter<std::int64_t>&, Executor*);

}  // namespace tenfold::cpu
