#pragma once

#include <vector>

#include "cpu/select/job.hpp"

namespace tenfold::cpu {

/// The candidates for a set's k least keys, in the order of their indices. `kHiddenKey` is never
/// one.
template <class Key>
class Best {
 public:
  static constexpr Key kNoLimit = kHiddenKey<Key> - 1;

  /// How many candidates there can be, with chunks of the job's size.
  static std::size_t room_for(const SelectionJob<Key>& job) {
    return std::min(most_untrimmed(job) + std::max(job.chunk_size, job.results),
                    static_cast<std::size_t>(job.call.space.set_size));
  }

  /// Each buffer has that room. The two of `work` may be shared with other sets.
  Best(const SelectionJob<Key>& job, Key* keys, std::int64_t* indices, const Buffer<Key>& work)
      : job_(&job), keys_(keys), indices_(indices), work_(&work) {}

  /// No key over the limit will be taken.
  void restart(Key limit = kNoLimit) {
    count_ = 0;
    limit_ = limit;
    is_settled_ = false;
  }
  /// Takes in keys whose indices count from `first`, which is past all those so far.
  void offer(const Key* keys, std::size_t count, std::int64_t first);
  /// The same for what another found in a later part of the set.
  void offer(std::span<const Key> keys, const std::int64_t* indices);
  /// Keeps at most k.
  void trim();
  /// Puts the indices in the order of their keys. It is stable, and leaves the keys unspecified.
  void sort();

  [[nodiscard]] std::span<const Key> keys() const { return {keys_, count_}; }
  [[nodiscard]] std::span<std::int64_t> indices() const { return {indices_, count_}; }

 private:
  static std::size_t most_untrimmed(const SelectionJob<Key>& job) { return 2 * job.results + 32; }

  [[nodiscard]] Key kth_of(const Key* keys, std::size_t count) const;
  void sort_by_bytes();

  const SelectionJob<Key>* job_;
  Key* keys_;
  std::int64_t* indices_;
  const Buffer<Key>* work_;
  std::size_t count_ = 0;
  Key limit_ = kNoLimit;
  /// All k have the least key that there is.
  bool is_settled_ = false;
};

}  // namespace tenfold::cpu
