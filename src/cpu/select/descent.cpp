#include "cpu/select/descent.hpp"

#include <mutex>

namespace tenfold::cpu {
namespace {

/// A tally begins with the number of elements that count, and that of NaN.
constexpr std::size_t kHeaderWords = 2;
constexpr std::size_t kExponents = 2048;
constexpr std::size_t kFewCells = 8;
constexpr unsigned kMassBits = 21;
constexpr std::uint64_t kSign = std::uint64_t{1} << 63U;

template <class Key>
std::uint64_t ordinal_of(Key key) {
  return static_cast<std::uint64_t>(key) << (64 - 8 * sizeof(Key)) ^ kSign;
}

template <class Key>
Key key_of(std::uint64_t ordinal) {
  return static_cast<Key>((ordinal ^ kSign) >> (64 - 8 * sizeof(Key)));
}

}  // namespace

void fail_for_changed_input() {
  fail(ErrorCode::invalid_argument, "the array has changed between two readings of it");
}

DigitPlan::DigitPlan(const Call& call, const Selection& selection, std::size_t counters)
    : call(call),
      selection(selection),
      key_bits(static_cast<int>(8 * size_of(selection.is_deviation && fits_float32(call.input.dtype)
                                                ? DType::float32
                                                : call.input.dtype))),
      counter_words(call.weight ? 4 : 1) {
  const std::size_t cells = std::max<std::size_t>(selection.quantiles.size(), 1) *
                            (picks_an_element(selection.method) ? 1 : 2);
  const auto bits_for = [&](std::size_t tables) {
    return std::clamp(static_cast<int>(std::bit_width(counters / counter_words / tables)) - 1, 4,
                      std::min(key_bits, 16));
  };
  first_bits = bits_for(1);
  const int rest = key_bits - first_bits;
  const int later_readings = (rest + bits_for(cells) - 1) / bits_for(cells);
  later_bits = rest == 0 ? 0 : (rest + later_readings - 1) / later_readings;
  tally_words =
      kHeaderWords + std::max({counter_words << first_bits, counter_words * cells << later_bits,
                               call.weight ? kExponents : 0});
  readings = (call.weight ? 2 : 1) + later_readings;
}

int Descent::digit_bits() const {
  return known_bits_ == 0 ? plan_->first_bits
                          : std::min(plan_->later_bits, plan_->key_bits - known_bits_);
}

std::size_t Descent::slot_of(std::uint64_t cell) const {
  return static_cast<std::size_t>((cell >> (64 - known_bits_)) * 0x9E3779B97F4A7C15 >> 32U) &
         (directory_.size() - 1);
}

std::uint32_t Descent::find_cell(std::uint64_t ordinal) const {
  const std::uint64_t cell = ordinal >> (64 - known_bits_) << (64 - known_bits_);
  std::size_t slot = slot_of(cell);
  while (directory_[slot] != kNoCell && cells_[directory_[slot]] != cell)
    slot = (slot + 1) & (directory_.size() - 1);
  return directory_[slot];
}

/// A vector loop drops the keys that lie outside all the cells, which for one quantile is most.
template <class Key>
std::size_t Descent::keep_near_cells(const SelectionLoops<Key>& loops, std::span<Key> keys) const {
  return loops
      .keep_between(keys.data(), keys.size(), key_of<Key>(cells_.front()),
                    key_of<Key>(cells_.back() | ~std::uint64_t{0} >> known_bits_), keys.data())
      .within;
}

/// Few cells are taken one at a time by vector loops. Those also find a run of one value, which
/// would otherwise wait on its one counter.
template <class Key>
void Descent::count_by_cell(const SelectionLoops<Key>& loops, std::span<const Key> keys,
                            std::uint64_t* counters) const {
  constexpr std::size_t kAtOnce = 1024;
  const int known = known_bits_;
  const int bits = digit_bits();
  const auto digit_of = [=](Key key) { return ordinal_of(key) << known >> (64 - bits); };
  for (std::size_t first = 0; first < keys.size(); first += kAtOnce) {
    for (std::size_t cell = 0; cell < cells_.size(); ++cell) {
      Key kept[padded<Key>(kAtOnce)];
      const std::size_t count =
          loops
              .keep_between(&keys[first], std::min(kAtOnce, keys.size() - first),
                            key_of<Key>(cells_[cell]),
                            key_of<Key>(cells_[cell] | ~std::uint64_t{0} >> known), kept)
              .within;
      std::uint64_t* own = counters + (cell << bits);
      if (count > 0 && kept[0] == kept[count - 1] && loops.count(kept, count, kept[0]) == count) {
        own[digit_of(kept[0])] += count;
        continue;
      }
      for (std::size_t i = 0; i < count; ++i) ++own[digit_of(kept[i])];
    }
  }
}

template <class Key>
void Descent::count(const SelectionLoops<Key>& loops, std::span<Key> keys, const double* weights,
                    std::uint64_t* tally) const {
  std::uint64_t* counters = tally + kHeaderWords;
  const int known = known_bits_;
  const int bits = digit_bits();
  if (weights != nullptr && readings_done_ == 0) {
    for (std::size_t i = 0; i < keys.size(); ++i)
      counters[std::bit_cast<std::uint64_t>(weights[i]) >> 52U & (kExponents - 1)] +=
          weights[i] > 0 ? 1 : 0;
    return;
  }
  if (weights == nullptr && cells_.size() <= kFewCells)
    return count_by_cell<Key>(loops, keys, counters);
  const std::size_t count = weights == nullptr ? keep_near_cells(loops, keys) : keys.size();
  for (std::size_t i = 0; i < count; ++i) {
    const std::uint64_t ordinal = ordinal_of(keys[i]);
    const std::uint32_t cell = known == 0 ? 0 : find_cell(ordinal);
    if (cell == kNoCell) continue;
    const std::size_t place = (std::size_t{cell} << bits) + (ordinal << known >> (64 - bits));
    if (weights == nullptr) {
      ++counters[place];
      continue;
    }
    std::uint64_t* counter = counters + 4 * place;
    ++counter[0];
    const std::uint64_t mass = mass_for_(weights[i]);
    for (unsigned part = 0; part < 3; ++part)
      counter[1 + part] += mass >> (part * kMassBits) & ((1U << kMassBits) - 1);
  }
}

void Descent::count_absent(const Absent& absent, std::int64_t elements, std::uint64_t* tally) {
  tally[0] += static_cast<std::uint64_t>(absent.values_among(elements));
  tally[1] += static_cast<std::uint64_t>(absent.nans);
}

template <class Key>
std::size_t Descent::keep_remaining(const SelectionLoops<Key>& loops, std::span<Key> keys,
                                    double* weights) const {
  const std::size_t count = weights == nullptr ? keep_near_cells(loops, keys) : keys.size();
  std::size_t kept = 0;
  for (std::size_t i = 0; i < count; ++i) {
    if (find_cell(ordinal_of(keys[i])) == kNoCell) continue;
    if (weights != nullptr) weights[kept] = weights[i];
    keys[kept++] = keys[i];
  }
  return kept;
}

Mass Descent::mass_at(const std::uint64_t* counter) const {
  if (plan_->counter_words == 1) return counter[0];
  return counter[1] + (Mass{counter[2]} << kMassBits) + (Mass{counter[3]} << 2 * kMassBits);
}

void Descent::take_scale(const std::uint64_t* counters) {
  std::uint64_t exponent = kExponents - 2;
  while (exponent > 0 && counters[exponent] == 0) --exponent;
  mass_for_ = MassScale(std::bit_cast<double>(exponent << 52U));
}

void Descent::take_digit(const std::uint64_t* counters) {
  const int bits = digit_bits();
  const std::size_t places = cells_.size() << bits;
  Mass total = 0;
  for (std::size_t place = 0; place < places; ++place)
    total += mass_at(counters + place * plan_->counter_words);
  if (known_bits_ == 0) {
    if (!plan_->call.weight) targets_.aim_by_count(plan_->selection, count_);
    is_missing_ = plan_->call.weight && !targets_.aim_by_mass(plan_->selection, total);
    if (is_missing_) return;
    cell_of_target_.resize(targets_.ranks.size());
  }
  if (known_bits_ > 0 ? total != remaining_mass_
                      : !plan_->call.weight && total < static_cast<Mass>(count_))
    fail_for_changed_input();

  known_bits_ += bits;
  std::vector<std::uint64_t> cells;
  remaining_ = 0;
  remaining_mass_ = 0;
  Mass before = 0;
  for (std::size_t place = 0, target = 0; target < targets_.ranks.size(); ++place) {
    const std::uint64_t* counter = counters + place * plan_->counter_words;
    const Mass mass = mass_at(counter);
    if (targets_.ranks[target] < before + mass) {
      cells.push_back(cells_[place >> bits] | (place & ((std::size_t{1} << bits) - 1))
                                                  << (64 - known_bits_));
      for (; target < targets_.ranks.size() && targets_.ranks[target] < before + mass; ++target) {
        targets_.ranks[target] -= before - remaining_mass_;
        cell_of_target_[target] = cells.back();
      }
      remaining_ += static_cast<std::int64_t>(counter[0]);
      remaining_mass_ += mass;
    }
    before += mass;
  }
  cells_ = std::move(cells);
  // It is kept sparse, so that most keys outside the cells are dismissed by one probe.
  directory_.assign(std::bit_ceil(16 * cells_.size()), kNoCell);
  for (std::uint32_t cell = 0; cell < cells_.size(); ++cell) {
    std::size_t slot = slot_of(cells_[cell]);
    while (directory_[slot] != kNoCell) slot = (slot + 1) & (directory_.size() - 1);
    directory_[slot] = cell;
  }
}

void Descent::narrow(const std::uint64_t* tally) {
  if (is_done()) return;
  const bool is_first = readings_done_++ == 0;
  if (is_first) {
    count_ = static_cast<std::int64_t>(tally[0]);
    has_nan_ = tally[1] > 0;
    is_missing_ = !has_quantiles(plan_->call, count_, has_nan_);
    if (is_missing_) return;
  }
  if (count_ != static_cast<std::int64_t>(tally[0])) fail_for_changed_input();
  is_first && plan_->call.weight ? take_scale(tally + kHeaderWords)
                                 : take_digit(tally + kHeaderWords);
}

template <class Key>
void Descent::give(QuantileWriter<Key>& writer, std::size_t set) const {
  if (is_missing_) return writer.set_missing(set, has_nan_);
  std::vector<Key> found(cell_of_target_.size());
  std::ranges::transform(cell_of_target_, found.begin(), key_of<Key>);
  writer.set(set, targets_, found.data());
}

template <class Key>
void count_tile(const SelectionJob<Key>& job, const plan::AxisBox& tile,
                std::span<const Descent* const> descents, std::span<std::uint64_t* const> tallies,
                std::size_t tally_words, Executor* threads) {
  std::mutex mutex;
  const auto count_chunks = [&](Range chunks) {
    KeyReader<Key> reader(job);
    const bool is_weighted = job.call.weight.has_value();
    const Buffer<double> weights(job.chunk_size, is_weighted ? descents.size() : 0);
    const bool is_alone = chunks.end - chunks.first == job.schedule.chunks;
    const Buffer<std::uint64_t> own(tally_words, is_alone ? 0 : descents.size());
    if (!is_alone) std::fill_n(own.row(), own.pitch() * descents.size(), 0);
    const auto tally_of = [&](std::size_t set) { return is_alone ? tallies[set] : own.row(set); };
    std::int64_t elements = 0;
    for (std::int64_t number = chunks.first; number < chunks.end; ++number) {
      const plan::AxisBox chunk = job.chunk(number);
      elements += chunk.size;
      reader.read(tile, chunk);
      if (is_weighted) reader.read_weights(tile, chunk, weights);
      for (std::size_t set = 0; set < descents.size(); ++set) {
        if (descents[set]->is_done()) continue;
        descents[set]->count(job.loops,
                             std::span(reader.keys(set), static_cast<std::size_t>(chunk.size)),
                             is_weighted ? weights.row(set) : nullptr, tally_of(set));
      }
    }
    const std::scoped_lock lock(mutex);
    for (std::size_t set = 0; set < descents.size(); ++set) {
      Descent::count_absent(reader.absent()[set], elements, tallies[set]);
      for (std::size_t word = 0; word < tally_words && !is_alone; ++word)
        tallies[set][word] += own.row(set)[word];
    }
  };
  share(threads, job.schedule.chunks, job.work_of(tile), count_chunks, 1);
}

template std::size_t Descent::keep_remaining(const SelectionLoops<std::int32_t>&,
                                             std::span<std::int32_t>, double*) const;
template void Descent::give(QuantileWriter<std::int32_t>&, std::size_t) const;
template void count_tile(const SelectionJob<std::int32_t>&, const plan::AxisBox&,
                         std::span<const Descent* const>, std::span<std::uint64_t* const>,
                         std::size_t, Executor*);
template std::size_t Descent::keep_remaining(const SelectionLoops<std::int64_t>&,
                                             std::span<std::int64_t>, double*) const;
template void Descent::give(QuantileWriter<std::int64_t>&, std::size_t) const;
template void count_tile(const SelectionJob<std::int64_t>&, const plan::AxisBox&,
                         std::span<const Descent* const>, std::span<std::uint64_t* const>,
                         std::size_t, Executor*);

}  // namespace tenfold::cpu
