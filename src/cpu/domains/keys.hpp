#pragma once

// What the two drivers of order statistics share. Both take one series at a time.

#include <vector>

#include "cpu/domains/transfer.hpp"
#include "cpu/select/quantile_values.hpp"
#include "cpu/select/weighted_keys.hpp"

namespace tenfold::cpu {

/// Some elements of a series as keys, with running counts of those that have no value.
template <class Key>
class KeyLine {
 public:
  KeyLine(const SeriesJob& job, std::int64_t capacity)
      : loops(selection_loops_of<Key>(job.table)),
        job_(job),
        piece_(std::clamp<std::int64_t>(capacity, 1, tuning::kPanelElements)),
        elements_(job, job.call.input, job.addresses.inputs.first, Along::input,
                  job.call.input.dtype, as_size(piece_)),
        offsets_(as_size(piece_)),
        keys_(as_size(capacity) + loops.lanes),
        counts_(as_size(capacity + 1), 2),
        weights_(job.call.weight ? as_size(capacity) : 0) {
    const Inputs& data = job.addresses.inputs;
    if (job.call.mask)
      mask_.emplace(job, *job.call.mask, data.mask, Along::mask, DType::boolean, as_size(piece_));
    if (job.call.weight) {
      weight_.emplace(job, *job.call.weight, data.weight, Along::weights, DType::float64,
                      as_size(piece_));
    }
  }

  /// Reads these places, or with a list the places that it has there. Those outside the series are
  /// hidden.
  void read(const SeriesOffsets& at, Range places, const std::int64_t* list = nullptr) {
    const std::int64_t first = std::clamp<std::int64_t>(0, places.first, places.end);
    const std::int64_t end = std::clamp(job_.series.length, first, places.end);
    is_complete_ = true;
    hide({0, first - places.first});
    for (std::int64_t next = first; next < end; next += piece_) {
      check_interrupt();
      read_piece(at, {next, std::min(next + piece_, end)}, list, next - places.first);
    }
    hide({end - places.first, places.end - places.first});
  }

  [[nodiscard]] Key* keys() const { return keys_.row(); }
  /// They are 0 for the elements without a value.
  [[nodiscard]] const double* weights() const { return weights_.row(); }
  /// How many of these elements have a value, and how many are NaN.
  [[nodiscard]] std::int64_t values_in(Range range) const {
    return range.end - range.first - count_in(kAbsent, range);
  }
  [[nodiscard]] std::int64_t nans_in(Range range) const { return count_in(kNaNs, range); }

  SelectionLoops<Key> loops;

 private:
  enum Row : std::uint8_t { kAbsent, kNaNs };

  [[nodiscard]] std::int64_t count_in(Row row, Range range) const {
    return is_complete_ ? 0 : counts_.row(row)[range.end] - counts_.row(row)[range.first];
  }

  /// The counts are kept only from the first element that has no value.
  void start_counting(std::int64_t done) {
    if (!std::exchange(is_complete_, false)) return;
    for (const Row row : {kAbsent, kNaNs}) std::fill_n(counts_.row(row), done + 1, 0);
  }

  void hide(Range range) {
    if (range.first < range.end) start_counting(range.first);
    for (std::int64_t i = range.first; i < range.end; ++i) {
      keys()[i] = kHiddenKey<Key>;
      counts_.row(kAbsent)[i + 1] = counts_.row(kAbsent)[i] + 1;
      counts_.row(kNaNs)[i + 1] = counts_.row(kNaNs)[i];
    }
  }

  void read_piece(const SeriesOffsets& at, Range places, const std::int64_t* list,
                  std::int64_t done) {
    const std::int64_t count = places.end - places.first;
    const auto lines_of = [&](Source& source, std::int64_t size) -> Lines {
      const std::byte* data = list != nullptr
                                  ? source.listed(at, list + places.first, count, offsets_.row())
                                  : source.line(at, places.first, count);
      return {data, 1, 0, as_size(count), size, data + count * size};
    };
    const DType dtype = job_.call.input.dtype;
    const Lines mask = mask_ ? lines_of(*mask_, 1) : Lines{};
    const Coding coding = {.dtype = dtype, .has_ticks = job_.call.ticks != Ticks::none};
    Key* own = keys() + done;
    const bool has_nan =
        loops.encode(lines_of(elements_, static_cast<std::int64_t>(size_of(dtype))),
                     mask_ ? &mask : nullptr, coding, {own, 0, loops.lanes});
    if (has_nan || mask_) start_counting(done);
    if (!is_complete_) {
      std::int64_t* absent = counts_.row(kAbsent) + done;
      std::int64_t* nans = counts_.row(kNaNs) + done;
      for (std::int64_t i = 0, absent_so_far = *absent, nans_so_far = *nans; i < count; ++i) {
        const std::int64_t is_hidden = mask.data != nullptr && mask.data[i] == std::byte{0} ? 1 : 0;
        const std::int64_t is_nan = has_nan && own[i] == coding.nan_key<Key>() ? 1 - is_hidden : 0;
        nans[i + 1] = nans_so_far += is_nan;
        absent[i + 1] = absent_so_far += is_nan + is_hidden;
      }
    }
    if (!weight_) return;
    const std::byte* given = lines_of(*weight_, sizeof(double)).data;
    for (std::int64_t i = 0; i < count; ++i) {
      weights_.row()[done + i] = checked_weight(read_element<double>(given + 8 * i),
                                                values_in({done + i, done + i + 1}) > 0);
    }
  }

  const SeriesJob& job_;
  std::int64_t piece_;
  Source elements_;
  Buffer<std::int64_t> offsets_;
  Buffer<Key> keys_;
  /// Entry i counts among the first i elements.
  Buffer<std::int64_t> counts_;
  Buffer<double> weights_;
  // Scratch memory is given back in the reverse order of its borrowing, so these come last.
  std::optional<Source> mask_;
  std::optional<Source> weight_;
  /// Every element has a value, so the counts are not kept.
  bool is_complete_ = true;
};

/// Collects the quantiles of adjacent sets of a series, and writes them.
template <class Key>
class SetQuantiles : public QuantileValues<Key> {
 public:
  SetQuantiles(const SeriesJob& job, const Selection& selection)
      : QuantileValues<Key>(job.call, selection, job.table, as_size(batch_of(job, selection))),
        batch(batch_of(job, selection)),
        job_(job),
        selection_(selection),
        sink_(job, job.call.outputs[0].dtype, 0) {}

  /// Returns whether a set with so many values and NaNs needs no selection, and has its result.
  bool settle(std::int64_t set, std::int64_t values, std::int64_t nans) {
    if (values + (job_.call.passes_over_nan() ? 0 : nans) < job_.series.least_count) {
      filled_.push_back(as_size(set));
      for (std::size_t q = 0; q < as_size(selection_.results); ++q)
        this->set(as_size(set), q, 0, 0, 0);
      return true;
    }
    if (has_quantiles(job_.call, values, nans > 0)) return false;
    this->set_nan(as_size(set));
    return true;
  }

  void write(const SeriesOffsets& at, std::int64_t first_set, std::int64_t count) {
    const DType dtype = job_.call.outputs[0].dtype;
    const std::size_t size = size_of(dtype);
    const Element fill = filled_.empty() ? Element{} : job_.call.filling(0, job_.series.fill);
    std::byte* results = this->finish(as_size(count));
    const std::int64_t step = job_.series.set_stride;
    for (std::int64_t q = 0; q < selection_.results; ++q) {
      std::byte* own = results + this->place_of(as_size(q), 0) * size;
      for (const std::size_t set : filled_) std::memcpy(own + set * size, fill.data(), size);
      sink_.commit_line(own, at[Along::output] + q * selection_.result_stride + first_set * step,
                        step, count);
    }
    filled_.clear();
  }

  /// How many sets it holds. It is a whole number of vectors.
  std::int64_t batch;

 private:
  static std::int64_t batch_of(const SeriesJob& job, const Selection& selection) {
    constexpr std::int64_t kMostResults = 512;
    return plan::round_up(std::clamp<std::int64_t>(kMostResults / selection.results, 1,
                                                   std::max<std::int64_t>(job.series.sets, 1)),
                          kMaxVectorBytes / sizeof(Key));
  }

  const SeriesJob& job_;
  const Selection& selection_;
  Sink sink_;
  std::vector<std::size_t> filled_;
};

}  // namespace tenfold::cpu
