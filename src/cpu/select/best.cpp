#include "cpu/select/best.hpp"

#include <cstring>

#include "cpu/select/radix_sort.hpp"

namespace tenfold::cpu {
namespace {

template <class Key>
struct IndexedKeys {
  [[nodiscard]] Key key(std::size_t i) const { return keys[i]; }
  void take(std::size_t place, const IndexedKeys& other, std::size_t i) const {
    keys[place] = other.keys[i];
    indices[place] = other.indices[i];
  }

  Key* keys;
  std::int64_t* indices;
};

}  // namespace

template <class Key>
Key Best<Key>::kth_of(const Key* keys, std::size_t count) const {
  std::memcpy(work_->row(0), keys, count * sizeof(Key));
  const Mass rank = job_->results - 1;
  Key found = 0;
  job_->loops.select(work_->row(0), count, work_->row(1), {&rank, 1}, &found);
  return found;
}

template <class Key>
void Best<Key>::offer(const Key* keys, std::size_t count, std::int64_t first) {
  const auto piles = static_cast<std::size_t>(
      plan::piles_for(job_->selection.results, static_cast<std::int64_t>(count),
                      static_cast<std::int64_t>(job_->loops.lanes)));
  if (piles > 0) {
    Key* least = work_->row(1);
    job_->loops.least_of_piles(keys, count, piles, least);
    const std::size_t passing =
        job_->loops.keep_between(least, piles, std::numeric_limits<Key>::lowest(), limit_, least)
            .within;
    if (passing == 0) return;
    if (passing > job_->results) limit_ = kth_of(least, passing);
  } else if (limit_ == kNoLimit && count > job_->results) {
    limit_ = std::min(limit_, kth_of(keys, count));
  }
  // Many keys may equal the limit. The first steps are short, so that a trim soon shuts those out.
  for (std::size_t done = 0; done < count && !is_settled_;) {
    const std::size_t step = std::min(
        count - done, 2 * most_untrimmed(*job_) + 3 * (static_cast<std::size_t>(first) + done));
    count_ +=
        job_->loops.keep_up_to(keys + done, step, limit_, first + static_cast<std::int64_t>(done),
                               keys_ + count_, indices_ + count_);
    if (count_ > most_untrimmed(*job_)) trim();
    done += step;
  }
}

template <class Key>
void Best<Key>::offer(std::span<const Key> keys, const std::int64_t* indices) {
  std::ranges::copy(keys, keys_ + count_);
  std::copy_n(indices, keys.size(), indices_ + count_);
  count_ += keys.size();
  trim();
}

template <class Key>
void Best<Key>::trim() {
  if (count_ <= job_->results) return;
  const Key last = kth_of(keys_, count_);
  Key* spare = work_->row(0);
  std::size_t ties =
      job_->results - job_->loops.keep_between(keys_, count_, last, last, spare).below;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < count_; ++i) {
    const Key key = keys_[i];
    keys_[kept] = key;
    indices_[kept] = indices_[i];
    const auto takes_tie =
        static_cast<std::size_t>(key == last) & static_cast<std::size_t>(ties > 0);
    ties -= takes_tie;
    kept += static_cast<std::size_t>(key < last) + takes_tie;
  }
  count_ = kept;
  // A later key that equals the last would lose the tie.
  is_settled_ = last == std::numeric_limits<Key>::lowest();
  if (!is_settled_) limit_ = last - 1;
}

template <class Key>
void Best<Key>::sort_by_bytes() {
  const Buffer<std::int64_t> spare_indices(count_);
  const auto sorted =
      radix_sort<IndexedKeys<Key>>({keys_, indices_}, {work_->row(0), spare_indices.row()}, count_);
  if (sorted.indices != indices_) std::copy_n(sorted.indices, count_, indices_);
}

template <class Key>
void Best<Key>::sort() {
  // Up to this many, comparing all pairs in vectors is the faster.
  constexpr std::size_t kMostCompared = 128;
  if (count_ > kMostCompared) return sort_by_bytes();
  Key* places = work_->row(0);
  job_->loops.find_places(keys_, count_, places);
  std::int64_t unsorted[kMostCompared];
  std::copy_n(indices_, count_, unsorted);
  for (std::size_t i = 0; i < count_; ++i) indices_[places[i]] = unsorted[i];
}

template class Best<std::int32_t>;
template class Best<std::int64_t>;

}  // namespace tenfold::cpu
