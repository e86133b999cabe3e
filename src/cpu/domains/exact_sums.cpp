#include "cpu/domains/exact_sums.hpp"

#include <cmath>
#include <mutex>
#include <numeric>
#include <span>

#include "core/real.hpp"
#include "cpu/axes/execute.hpp"
#include "cpu/domains/members.hpp"

namespace tenfold::cpu {
namespace {

constexpr std::int64_t kSeriesAtOnce = Condensed::kWidth;
constexpr std::int64_t kRowsAtOnce = Condensed::kRows;
constexpr std::int64_t kBlock = kSeriesAtOnce * kRowsAtOnce;

/// Some neighbouring series, and the lanes of those that are in doubt.
struct Batch {
  [[nodiscard]] SeriesOffsets series(std::size_t i) const {
    return plan::advanced(tile.at, tile.lane_strides, lanes[i]);
  }

  Tile tile;
  std::span<const std::uint8_t> lanes;
};

/// One thread's means to add elements exactly.
class ExactAdder {
 public:
  ExactAdder(const SeriesJob& job, const Members& members)
      : job_(job),
        members_(members),
        dtype_(is_wide_integer(job.call.input.dtype) ? job.call.input.dtype : DType::float64),
        elements_(job, job.call.input, job.addresses.inputs.first, Along::input, dtype_, kBlock),
        memory_(sizeof(Room)),
        room_(*new(memory_.data()) Room) {
    const OpRow& row = *job.call.statistics[job.output];
    settings_.skips_nan = job.call.skips_some(row);
    if (row.map == Map::absolute) settings_.value_bits >>= 1U;
    if (const auto& mask = job.call.mask)
      mask_.emplace(job, *mask, job.addresses.inputs.mask, Along::mask, DType::boolean, kBlock);
  }

  /// The sums of these members of each series in doubt. They last until the next call.
  std::span<ExactSum> sums_of(const Batch& batch, Range members) {
    const std::span sums = std::span(room_.sums).first(batch.lanes.size());
    for (ExactSum& sum : sums) {
      sum.total.clear();
      sum.count = 0;
    }
    const plan::SeriesSchedule& schedule = job_.schedule;
    const bool by_lanes = dtype_ == DType::float64 &&
                          std::ssize(sums) * 4 > std::max<std::int64_t>(batch.tile.width, 12) &&
                          (schedule.kept[0].depth() < schedule.steps[0].depth() ||
                           members.end - members.first <= kRowsAtOnce);
    const std::int64_t step = by_lanes ? kRowsAtOnce : kBlock;
    for (std::int64_t first = members.first; first < members.end; first += step) {
      if (++blocks_ % 16 == 0) check_interrupt();
      const std::int64_t count = std::min(step, members.end - first);
      if (by_lanes) add_rows(batch, first, count);
      for (std::size_t i = 0; i < sums.size() && !by_lanes; ++i) {
        if (!std::isnan(sums[i].total.not_finite()) || sums[i].count < job_.series.least_count)
          add_line(batch.series(i), first, count, sums[i]);
      }
    }
    return sums;
  }

 private:
  /// It is too large for the stack of a host's thread.
  struct Room {
    Condensed found;
    std::array<ExactSum, kSeriesAtOnce> sums;
    std::array<std::int64_t, kBlock> places;
  };

  void add_rows(const Batch& batch, std::int64_t first, std::int64_t count) {
    const std::int64_t* list = members_.list();
    const bool are_even = list == nullptr && job_.schedule.steps[0].extent == job_.series.length;
    for (std::int64_t i = 0; !are_even && i < count + tuning::kListedRowsAhead; ++i) {
      const std::int64_t member = first + std::min(i, count - 1);
      room_.places[as_size(i)] = list != nullptr ? list[member] : member;
    }
    const auto read = [&](Source& source) {
      return are_even ? source.rows(batch.tile, {first, count})
                      : source.listed_rows(batch.tile, room_.places.data(), count);
    };
    const Panel panel = {as_size(count), as_size(batch.tile.width), read(elements_),
                         mask_ ? read(*mask_) : Strip()};
    job_.table.condense(panel, settings_, room_.found);
    for (std::size_t i = 0; i < batch.lanes.size(); ++i) {
      const std::size_t lane = batch.lanes[i];
      room_.sums[i].count += static_cast<std::int64_t>(room_.found.counts[lane]);
      room_.sums[i].total.add(terms_from(room_.found.first, lane),
                              room_.found.end - room_.found.first, sizeof room_.found.terms[0]);
    }
  }

  void add_line(const SeriesOffsets& at, std::int64_t first, std::int64_t count, ExactSum& sum) {
    const std::int64_t* list = members_.list();
    const auto read = [&](Source& source) {
      return list != nullptr ? source.listed(at, list + first, count, room_.places.data())
                             : source.line(at, first, count);
    };
    const std::byte* elements = read(elements_);
    const std::byte* mask = mask_ ? read(*mask_) : nullptr;
    if (dtype_ != DType::float64) return add_integers(elements, mask, count, sum);
    // The line is taken as whole rows, and then a short one.
    for (std::int64_t done = 0; done < count;) {
      const std::int64_t width = std::min(kSeriesAtOnce, count - done);
      const std::int64_t rows = (count - done) / width;
      job_.table.condense({as_size(rows),
                           as_size(width),
                           {elements + 8 * done, 8 * width},
                           {mask != nullptr ? mask + done : nullptr, width}},
                          settings_, room_.found);
      for (std::size_t row = room_.found.first; row < room_.found.end; ++row)
        sum.total.add(terms_from(row, 0), as_size(width));
      sum.count += static_cast<std::int64_t>(
          std::accumulate(room_.found.counts, room_.found.counts + width, 0.0));
      done += rows * width;
    }
  }

  void add_integers(const std::byte* elements, const std::byte* mask, std::int64_t count,
                    ExactSum& sum) const {
    const bool is_absolute = job_.call.statistics[job_.output]->map == Map::absolute;
    for (std::int64_t i = 0; i < count; ++i, elements += 8) {
      if (mask != nullptr && mask[i] == std::byte{0}) continue;
      Int128 x = read_element<std::uint64_t>(elements);
      if (dtype_ == DType::int64) x = read_element<std::int64_t>(elements);
      if (is_absolute && x < 0) x = -x;
      sum.total.add(static_cast<double>(static_cast<std::int64_t>(x >> 32)) * 0x1p32);
      sum.total.add(static_cast<std::uint32_t>(x));
      ++sum.count;
    }
  }

  [[nodiscard]] const std::byte* terms_from(std::size_t row, std::size_t lane) const {
    return reinterpret_cast<const std::byte*>(&room_.found.terms[row][lane]);
  }

  const SeriesJob& job_;
  const Members& members_;
  FoldSettings settings_;
  DType dtype_;
  Source elements_;
  Scratch memory_;
  Room& room_;
  std::optional<Source> mask_;
  std::size_t blocks_ = 0;
};

/// Finds the sets that are in doubt. An *item* is one set of a few neighbouring series.
class DoubtSearch {
 public:
  DoubtSearch(const SeriesJob& job, const std::function<bool(const SetPlace&)>& is_doubtful)
      : job_(job),
        is_doubtful_(is_doubtful),
        lanes_(job.schedule.kept[0]),
        batches_in_a_line_(plan::divide_up(lanes_.extent, kSeriesAtOnce)) {}

  [[nodiscard]] std::int64_t items() const {
    return job_.schedule.series_count / lanes_.extent * batches_in_a_line_ * job_.series.sets;
  }

  /// Calls `visit(set, batch)` for each item that has some.
  template <class Visitor>
  void for_each(Range items, const Visitor& visit) const {
    const std::int64_t sets = job_.series.sets;
    for (std::int64_t number = items.first / sets; number * sets < items.end; ++number) {
      const std::int64_t first = number % batches_in_a_line_ * kSeriesAtOnce;
      const Tile tile = {
          job_.schedule.start_of(number / batches_in_a_line_ * lanes_.extent + first),
          lanes_.strides, std::min(kSeriesAtOnce, lanes_.extent - first)};
      const std::int64_t end = std::min(sets, items.end - number * sets);
      for (std::int64_t set = std::max<std::int64_t>(items.first - number * sets, 0); set < end;
           ++set) {
        if ((number + set) % 4096 == 4095) check_interrupt();
        std::uint8_t lanes[kSeriesAtOnce];
        std::size_t found = 0;
        for (std::int64_t lane = 0; lane < tile.width; ++lane) {
          lanes[found] = static_cast<std::uint8_t>(lane);
          found += is_doubtful_({plan::advanced(tile.at, tile.lane_strides, lane), set}) ? 1 : 0;
        }
        if (found > 0) visit(set, Batch{tile, {lanes, found}});
      }
    }
  }

 private:
  const SeriesJob& job_;
  const std::function<bool(const SetPlace&)>& is_doubtful_;
  const plan::SeriesLoop& lanes_;
  std::int64_t batches_in_a_line_;
};

/// Shares the members of one item among the threads, and adds what they find to `sums`.
void add_by_parts(const SeriesJob& job, const Members& members, const Batch& batch, Range whole,
                  std::span<ExactSum> sums) {
  std::mutex turns;
  const std::int64_t count = whole.end - whole.first;
  share(job.threads, count, count * std::ssize(sums) * 32, [&](Range part) {
    ExactAdder adder(job, members);
    const std::span own = adder.sums_of(batch, {whole.first + part.first, whole.first + part.end});
    const std::scoped_lock turn(turns);
    for (std::size_t i = 0; i < own.size(); ++i) {
      sums[i].total.add(own[i].total);
      sums[i].count += own[i].count;
    }
  });
}

/// Each series has members of its own in each bin.
void sum_bins_again(const SeriesJob& job, const std::function<bool(const SetPlace&)>& is_doubtful,
                    const std::function<void(const SetPlace&, ExactSum&)>& settle) {
  share(job.threads, job.schedule.series_count, job.work(), [&](Range numbers) {
    std::vector<std::uint8_t> is_wanted(as_size(job.series.sets));
    for (std::int64_t number = numbers.first; number < numbers.end; ++number) {
      check_interrupt();
      const SeriesOffsets series = job.schedule.start_of(number);
      for (std::int64_t bin = 0; bin < job.series.sets; ++bin)
        is_wanted[as_size(bin)] = is_doubtful({series, bin}) ? 1 : 0;
      if (std::ranges::count(is_wanted, 1) == 0) continue;
      const Members members(job, is_wanted, series);
      ExactAdder adder(job, members);
      constexpr std::uint8_t kOnlyLane[] = {0};
      for (std::int64_t bin = 0; bin < job.series.sets; ++bin) {
        if (is_wanted[as_size(bin)] == 0) continue;
        const Range own = {members.starts()[bin], members.starts()[bin + 1]};
        settle({series, bin}, adder.sums_of({{series, {}, 1}, kOnlyLane}, own)[0]);
      }
    }
  });
}

std::uint64_t exponent_bits_of(const Storage& tensor) {
  auto bits = std::bit_cast<Element>(bits_of_infinity(tensor.dtype));
  if (tensor.swapped) std::reverse(bits.begin(), bits.begin() + size_of(tensor.dtype));
  return std::bit_cast<std::uint64_t>(bits);
}

}  // namespace

void sum_again(const SeriesJob& job, const std::function<bool(const SetPlace&)>& is_doubtful,
               const std::function<void(const SetPlace&, ExactSum&)>& settle) {
  if (job.series.kind == SetKind::bins) return sum_bins_again(job, is_doubtful, settle);
  const DoubtSearch search(job, is_doubtful);
  const bool has_groups = job.series.kind == SetKind::groups;
  std::vector<std::uint8_t> is_wanted(has_groups ? as_size(job.series.sets) : 0);
  if (has_groups) {
    search.for_each({0, search.items()},
                    [&](std::int64_t set, const Batch&) { is_wanted[as_size(set)] = 1; });
    if (std::ranges::count(is_wanted, 1) == 0) return;
  }
  const Members members = has_groups ? Members(job, is_wanted, {}) : Members(job);
  const bool are_many = search.items() >= 4 * job.concurrency();
  share(are_many ? job.threads : nullptr, search.items(), job.work(), [&](Range items) {
    std::optional<ExactAdder> adder;
    search.for_each(items, [&](std::int64_t set, const Batch& batch) {
      const Range own = {members.starts()[set], members.starts()[set + 1]};
      if (!adder) adder.emplace(job, members);
      const std::span sums = adder->sums_of(batch, are_many ? own : Range{0, 0});
      if (!are_many) add_by_parts(job, members, batch, own, sums);
      for (std::size_t i = 0; i < sums.size(); ++i) settle({batch.series(i), set}, sums[i]);
    });
  });
}

SumResults::SumResults(const SeriesJob& job)
    : job_(job),
      tensor_(job.call.outputs[job.output]),
      data_(static_cast<std::byte*>(job.addresses.outputs[job.output])),
      exponent_bits_(exponent_bits_of(tensor_)) {}

std::int64_t SumResults::offset_of(const SetPlace& place) const {
  return job_.call.offset_in_output(
      job_.output, place.series[Along::output] + place.set * job_.series.set_stride);
}

bool SumResults::is_finite(const SetPlace& place) const {
  const std::byte* at = data_ + offset_of(place);
  const std::size_t size = size_of(tensor_.dtype);
  const std::uint64_t bits = size == 8   ? read_element<std::uint64_t>(at)
                             : size == 4 ? read_element<std::uint32_t>(at)
                                         : read_element<std::uint16_t>(at);
  return (bits & exponent_bits_) != exponent_bits_;
}

void SumResults::write(const SetPlace& place, ExactSum& sum) const {
  const Call& call = job_.call;
  const bool is_mean = call.statistics[job_.output]->finisher == Finisher::divide_by_count;
  if (sum.count < std::max<std::int64_t>(job_.series.least_count, is_mean ? 1 : 0)) return;
  if (call.initial_term) sum.total.add(to_element(*call.initial_term, DType::float64).data(), 1);
  const double result = sum.total.rounded(is_mean ? static_cast<std::uint64_t>(sum.count) : 1,
                                          tensor_.dtype != DType::float64);
  if (tensor_.dtype == DType::float64 && !tensor_.swapped)
    return write_element(result, data_ + offset_of(place));
  store_real(result, tensor_.dtype, tensor_.swapped, data_ + offset_of(place));
}

void SumResults::settle() const {
  sum_again(
      job_, [this](const SetPlace& place) { return !is_finite(place); },
      [this](const SetPlace& place, ExactSum& sum) { write(place, sum); });
}

Outcome execute_and_settle(const Program& program, const Addresses& addresses, Executor* executor,
                           const StateSink& take_state) {
  Outcome outcome;
  const auto run = [&] { outcome = execute(program, addresses, executor); };
  if (!FloatFlags::may_raise(FloatFlags::kOverflow, run) || program.call.space.set_count == 0)
    return outcome;
  const SeriesProgram whole(program.call, *program.table);
  std::atomic<std::uint32_t> unused = 0;
  SeriesJob job = {whole.call, whole.series, whole.schedule, whole.table,
                   addresses,  nullptr,      unused};
  with_threads(job.work(), executor, [&](Executor* threads) {
    job.threads = threads;
    for (const Stage& stage : program.stages()) {
      if (!stage.kernels.may_doubt) continue;
      job.output = stage.destinations[0].output;
      const SumResults results(job);
      if (!take_state) {
        results.settle();
        continue;
      }
      sum_again(
          job, [&](const SetPlace& place) { return !results.is_finite(place); },
          [&](const SetPlace& place, ExactSum& sum) { take_state(results.offset_of(place), sum); });
    }
  });
  return outcome;
}

std::optional<Splitting> splitting_for(const SeriesJob& job) {
  const Call& call = job.call;
  const std::int64_t length = job.series.length;
  const std::int64_t elements = job.schedule.series_count * length;
  if (elements < tuning::kElementsForEachSample) return std::nullopt;
  const std::int64_t samples = std::clamp(elements / tuning::kElementsForEachSample,
                                          tuning::kLeastSamples, tuning::kMostSamples);
  double least = std::numeric_limits<double>::infinity();
  double greatest = 0;
  for (std::uint64_t i = 1; i <= as_size(samples); ++i) {
    // Multiples of the golden ratio fall in step with no period of the data.
    const auto chosen =
        static_cast<std::int64_t>(UInt128{i * 0x9E3779B97F4A7C15U} * as_size(elements) >> 64U);
    const SeriesOffsets series = job.schedule.start_of(chosen / length);
    const auto address = [&](const void* data, Along::Role role) {
      return static_cast<const std::byte*>(data) + series[role] +
             job.schedule.offset_of(chosen % length, role);
    };
    if (call.mask && *address(job.addresses.inputs.mask, Along::mask) == std::byte{0}) continue;
    const double size = std::abs(load_real<double>(
        address(job.addresses.inputs.first, Along::input), call.input.dtype, call.input.swapped));
    if (size == 0 || !std::isfinite(size)) continue;
    least = std::min(least, size);
    greatest = std::max(greatest, size);
  }
  if (greatest == 0) least = greatest = 1;
  // The whole parts then have room for 2^25 such elements. Three parts hold every bit of a float64
  // that is 2^-59 times as large, or of a float32 2^-88; and two parts those of a float32 2^-46.
  // The limits leave some room for what the sample missed.
  const int exponent = std::ilogb(greatest);
  const int span = exponent - std::ilogb(least);
  if (span > (fits_float32(call.input.dtype) ? 76 : 44) ||
      std::abs(exponent) > (is_float(call.input.dtype) ? 800 : 52))
    return std::nullopt;
  return Splitting{std::ldexp(1.0, 27 - exponent), span > 30};
}

}  // namespace tenfold::cpu
