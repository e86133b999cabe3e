// Quantiles of sets that are too long to hold: by bands where those serve, and otherwise by digits.

#include "cpu/select/bands.hpp"
#include "cpu/select/descent.hpp"
#include "cpu/select/routes.hpp"
#include "cpu/select/weighted_keys.hpp"
#include "plan/selection_tuning.hpp"

namespace tenfold::cpu {
namespace {

/// Descends until each set's quantiles are known, or few enough elements remain to select from.
template <class Key>
class DigitSelection {
 public:
  DigitSelection(const SelectionJob<Key>& job, const plan::AxisBox& tile, Executor* threads)
      : job_(job),
        tile_(tile),
        threads_(threads),
        plan_(job.call, job.selection,
              static_cast<std::size_t>(
                  std::min(tuning::kDigitCounters / tile.size, job.call.space.set_size / 2))),
        descents_(static_cast<std::size_t>(tile.size), Descent(plan_)) {}

  /// The tile's sets are the writer's from `first_set` on.
  void run(QuantileWriter<Key>& writer, std::size_t first_set) {
    // An element takes twice its key, for the partitions.
    const std::int64_t each_bytes = job_.call.weight ? sizeof(WeightedKey) : 2 * sizeof(Key);
    const std::int64_t most = job_.schedule.held_bytes / 2 / each_bytes / tile_.size;
    while (std::ranges::any_of(
        descents_, [&](const Descent& own) { return !own.is_done() && own.remaining() > most; }))
      descend();
    std::size_t room = 0;
    for (std::size_t set = 0; set < descents_.size(); ++set) {
      const Descent& own = descents_[set];
      own.is_done() ? own.give(writer, first_set + set)
                    : void(room = std::max(room, static_cast<std::size_t>(own.remaining())));
    }
    if (room == 0) return;
    job_.call.weight ? finish<WeightedKey>(room, writer, first_set)
                     : finish<Key>(room, writer, first_set);
  }

 private:
  void descend() {
    const Buffer<std::uint64_t> words(plan_.tally_words, descents_.size());
    std::fill_n(words.row(), words.pitch() * descents_.size(), 0);
    std::vector<const Descent*> descents;
    std::vector<std::uint64_t*> tallies;
    for (const Descent& own : descents_) {
      tallies.push_back(words.row(descents.size()));
      descents.push_back(&own);
    }
    count_tile(job_, tile_, descents, tallies, plan_.tally_words, threads_);
    for (std::size_t set = 0; set < descents_.size(); ++set) descents_[set].narrow(tallies[set]);
  }

  template <class Held>
  void collect(Range chunks, const Buffer<Held>& held,
               std::span<std::atomic<std::size_t>> filled) const {
    constexpr bool kWeighted = std::is_same_v<Held, WeightedKey>;
    KeyReader<Key> reader(job_);
    const Buffer<double> weights(job_.chunk_size, kWeighted ? descents_.size() : 0);
    for (std::int64_t number = chunks.first; number < chunks.end; ++number) {
      const plan::AxisBox chunk = job_.chunk(number);
      reader.read(tile_, chunk);
      if constexpr (kWeighted) reader.read_weights(tile_, chunk, weights);
      for (std::size_t set = 0; set < descents_.size(); ++set) {
        const Descent& own = descents_[set];
        if (own.is_done()) continue;
        Key* keys = reader.keys(set);
        const std::size_t count =
            own.keep_remaining(job_.loops, std::span(keys, static_cast<std::size_t>(chunk.size)),
                               kWeighted ? weights.row(set) : nullptr);
        const std::size_t first = filled[set].fetch_add(count, std::memory_order_relaxed);
        if (first + count > static_cast<std::size_t>(own.remaining())) continue;
        for (std::size_t i = 0; i < count; ++i) {
          if constexpr (kWeighted) {
            held.row(set)[first + i] = {keys[i], own.mass_scale()(weights.row(set)[i])};
          } else {
            held.row(set)[first + i] = keys[i];
          }
        }
      }
    }
  }

  template <class Held>
  void finish(std::size_t room, QuantileWriter<Key>& writer, std::size_t first_set) const {
    const Buffer<Held> held(room, descents_.size());
    std::vector<std::atomic<std::size_t>> filled(descents_.size());
    share(threads_, job_.schedule.chunks, job_.work_of(tile_),
          [&](Range chunks) { collect(chunks, held, filled); });
    std::vector<Key> found(2 * job_.results);
    for (std::size_t set = 0; set < descents_.size(); ++set) {
      const Descent& own = descents_[set];
      if (own.is_done()) continue;
      const std::size_t count = filled[set];
      if (count != static_cast<std::size_t>(own.remaining())) fail_for_changed_input();
      if constexpr (std::is_same_v<Held, WeightedKey>) {
        select_by_mass({held.row(set), count}, own.targets().ranks, found.data());
      } else {
        job_.loops.select(held.row(set), count, Buffer<Key>(room).row(), own.targets().ranks,
                          found.data());
      }
      writer.set(first_set + set, own.targets(), found.data());
    }
  }

  const SelectionJob<Key>& job_;
  const plan::AxisBox& tile_;
  Executor* threads_;
  DigitPlan plan_;
  std::vector<Descent> descents_;
};

/// With centres, it selects among the gaps from them.
template <class Key>
void select_tile(const SelectionJob<Key>& given, const plan::AxisBox& tile, Centres<Key> centres,
                 QuantileWriter<Key>& writer, Executor* threads) {
  SelectionJob<Key> job(given.selector, given.addresses);
  job.centres = centres;
  if (job.schedule.route == plan::Route::digits)
    return DigitSelection<Key>(job, tile, threads).run(writer, 0);
  for (const std::size_t set : select_in_bands(job, tile, writer, threads)) {
    if (centres.lower != nullptr) job.centres = centres.from(set);
    DigitSelection<Key>(job, job.set_of(tile, set), threads).run(writer, set);
  }
}

}  // namespace

template <class Key>
void quantiles_of_long_sets(const SelectionJob<Key>& job, Range tiles, Executor* threads) {
  QuantileWriter<Key> writer(job);
  for (std::int64_t number = tiles.first; number < tiles.end; ++number) {
    const plan::AxisBox tile = job.tile(number);
    select_tile(job, tile, {}, writer, threads);
    if (job.selection.is_deviation) {
      select_tile(job, tile, writer.keep_centres(0, static_cast<std::size_t>(tile.size)), writer,
                  threads);
    }
    writer.write(tile);
  }
}

template void quantiles_of_long_sets(const SelectionJob<std::int32_t>&, Range, Executor*);
template void quantiles_of_long_sets(const SelectionJob<std::int64_t>&, Range, Executor*);

}  // namespace tenfold::cpu
