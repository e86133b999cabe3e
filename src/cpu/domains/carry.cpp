#include "cpu/domains/carry.hpp"

#include <cmath>
#include <cstring>
#include <mutex>

#include "core/fail.hpp"

namespace tenfold::cpu {
namespace {

[[noreturn]] void refuse_carry() {
  fail(ErrorCode::shape_mismatch, "the carry comes from a call with other sets, or another op");
}

[[noreturn]] void refuse_part() {
  fail(ErrorCode::shape_mismatch,
       "a part of the carry must have the states of this op, for some of its groups in order");
}

/// How many states a part must have. Throws unless its groups are some of the job's, in order.
std::size_t states_in(const Carry::Part& part, const FoldJob& job) {
  const auto is_stray = [&](std::int64_t group) { return group < 0 || group >= job.series.sets; };
  if (job.series.scans() || std::ranges::any_of(part.groups, is_stray) ||
      std::ranges::adjacent_find(part.groups, std::greater_equal()) != part.groups.end())
    refuse_part();
  return part.groups.size() * as_size(job.schedule.series_count);
}

Cells cells_in(const std::vector<std::uint64_t>& words, std::size_t planes) {
  return {reinterpret_cast<std::byte*>(const_cast<std::uint64_t*>(words.data())), 8 * planes, 8};
}

void merge_part(const Carry::Part& part, const FoldJob& job, const Cells& into) {
  constexpr std::size_t kAtOnce = 512;
  const FoldLoops& loops = job.loops;
  const std::size_t groups = part.groups.size();
  const std::size_t count = states_in(part, job);
  if (part.states.size() != count * loops.planes) refuse_part();
  const Cells from = cells_in(part.states, loops.planes);
  const StateRows rows(loops, kAtOnce, 2);
  loops.clear(rows.row(), 2 * kAtOnce);
  const Cells own = cells_of(rows.row(0));
  std::size_t cells[kAtOnce];
  for (std::size_t first = 0, series = 0, group = 0; first < count; first += kAtOnce) {
    check_interrupt();
    const std::size_t some = std::min(kAtOnce, count - first);
    for (std::size_t i = 0; i < some; ++i) {
      cells[i] = series * as_size(job.series.sets) + as_size(part.groups[group]);
      series += group + 1 == groups ? 1 : 0;
      group = group + 1 == groups ? 0 : group + 1;
    }
    copy_cells({from.at(first, 0), from.cell_bytes, 8}, cells_of(rows.row(1)), some, loops.planes);
    for (std::size_t plane = 0; plane < loops.planes; ++plane) {
      for (std::size_t i = 0; i < some; ++i)
        std::memcpy(own.at(i, plane), into.at(cells[i], plane), 8);
    }
    loops.merge(rows.row(0), rows.row(1), some);
    for (std::size_t plane = 0; plane < loops.planes; ++plane) {
      for (std::size_t i = 0; i < some; ++i)
        std::memcpy(into.at(cells[i], plane), own.at(i, plane), 8);
    }
  }
}

/// The planes of an exact carry.
enum ExactPlane : std::uint8_t { kHigh, kLow, kSlack, kCount, kExactPlanes };

PairPlace pair_in(const Cells& cells, std::size_t cell) {
  return {cells.at(cell, kHigh), cells.at(cell, kLow)};
}

/// Nothing unless the words are an exact carry of so many states.
std::optional<Spills> spills_in(std::span<const std::uint64_t> words, std::size_t count) {
  if (words.size() <= count * kExactPlanes || words.back() != count) return std::nullopt;
  return Spills::from_words(words.first(words.size() - 1).subspan(count * kExactPlanes), count);
}

std::size_t cell_of(const SetPlace& place) {
  return as_size(place.series[Along::carry] + place.set);
}

}  // namespace

std::byte* states_of(Carry& carry, const FoldJob& job) {
  const std::size_t cells =
      as_size(job.schedule.series_count) * as_size(job.series.scans() ? 1 : job.series.sets);
  const std::size_t planes = job.carried_loops().planes;
  const bool is_first = carry.states.empty();
  if (is_first) carry.states.resize(cells * planes);
  if (carry.states.size() != cells * planes) refuse_carry();
  auto* data = reinterpret_cast<std::byte*>(carry.states.data());
  if (is_first) clear_cells(job.carried_loops(), data, cells);
  for (const Carry::Part& part : std::exchange(carry.parts, {}))
    merge_part(part, job, {data, 8 * planes, 8});
  return data;
}

void add_carried_sums(const Carry& carry, std::size_t count, Spills& into,
                      const std::function<PairPlace(std::size_t)>& pair_of) {
  const std::optional<Spills> spills = spills_in(carry.states, count);
  if (!spills) refuse_carry();
  const Cells cells = cells_in(carry.states, kExactPlanes);
  for (std::size_t i = 0; i < count; ++i) {
    into.add(i, pair_of(i), read_element<double>(cells.at(i, kHigh)),
             read_element<double>(cells.at(i, kLow)));
  }
  for (const auto& [i, spill] : spills->among(0, count)) {
    LongTotal total;
    total.add(spill);
    into.add(i, pair_of(i), total);
  }
}

ExactCarry::ExactCarry(Carry& carry, const FoldJob& job)
    : carry_(carry),
      job_(job),
      count_(as_size(job.schedule.series_count) * as_size(job.series.sets)),
      before_(carry.states),
      working_{.first_index = carry.first_index, .skips_results = carry.skips_results} {
  if (!before_.empty()) {
    std::optional<Spills> spills = spills_in(before_, count_);
    if (!spills) refuse_carry();
    spills_ = std::move(*spills);
  }
  // The state of no elements is all zeros.
  if (!before_.empty() || !carry.parts.empty()) before_.resize(count_ * kExactPlanes);
  for (const Carry::Part& part : carry.parts) merge(part);
}

void ExactCarry::merge(const Carry::Part& part) {
  const std::size_t count = states_in(part, job_);
  if (count == 0 && part.states.empty()) return;
  const std::optional<Spills> theirs = spills_in(part.states, count);
  if (!theirs) refuse_part();
  const Cells from = cells_in(part.states, kExactPlanes);
  const Cells into = cells_in(before_, kExactPlanes);
  const std::size_t groups = part.groups.size();
  const auto own_cell = [&](std::size_t series, std::size_t group) {
    return series * as_size(job_.series.sets) + as_size(part.groups[group]);
  };
  for (std::size_t series = 0, i = 0; i < count; ++series) {
    for (std::size_t group = 0; group < groups; ++group, ++i) {
      if (i % 4096 == 0) check_interrupt();
      const std::size_t cell = own_cell(series, group);
      const auto plane = [&](ExactPlane which) { return read_element<double>(from.at(i, which)); };
      spills_.add(cell, pair_in(into, cell), plane(kHigh), plane(kLow));
      write_element(read_element<double>(into.at(cell, kCount)) + plane(kCount),
                    into.at(cell, kCount));
    }
  }
  for (const auto& [i, spill] : theirs->among(0, count)) {
    const std::size_t cell = own_cell(i / groups, i % groups);
    LongTotal total;
    total.add(spill);
    spills_.add(cell, pair_in(into, cell), total);
  }
}

Carry& ExactCarry::for_a_pass() {
  working_.states.reserve(count_ * kExactPlanes + 2);
  working_.states = before_;
  return working_;
}

void ExactCarry::settle(bool flagged) {
  const Cells cells = cells_in(working_.states, kExactPlanes);
  const auto is_inexact = [&](std::size_t cell) {
    return std::isfinite(read_element<double>(cells.at(cell, kHigh)))
               ? read_element<double>(cells.at(cell, kSlack)) != 0
               : flagged;
  };
  if (std::ranges::any_of(std::views::iota(std::size_t{0}, count_), is_inexact)) {
    before_.resize(count_ * kExactPlanes);
    std::mutex turns;
    sum_again(
        job_, [&](const SetPlace& place) { return is_inexact(cell_of(place)); },
        [&](const SetPlace& place, ExactSum& sum) {
          const std::size_t cell = cell_of(place);
          std::memcpy(cells.at(cell, kHigh), &before_[cell * kExactPlanes], 8 * kCount);
          const std::scoped_lock turn(turns);
          spills_.add(cell, pair_in(cells, cell), sum.total);
        });
  }
  if (!carry_.skips_results && (flagged || !spills_.empty())) mend_results(cells);
  const std::vector<std::uint64_t> words = spills_.words();
  working_.states.insert(working_.states.end(), words.begin(), words.end());
  working_.states.push_back(count_);
  carry_.states = std::move(working_.states);
  carry_.parts.clear();
}

/// The pass saw only the pairs, and may have left some results in doubt.
void ExactCarry::mend_results(const Cells& cells) {
  const SumResults results(job_);
  for (std::int64_t number = 0; number < job_.schedule.series_count; ++number) {
    const SeriesOffsets series = job_.schedule.start_of(number);
    for (std::int64_t set = 0; set < job_.series.sets; ++set) {
      if ((number + set) % 4096 == 0) check_interrupt();
      const std::size_t cell = cell_of({series, set});
      if (!spills_.has(cell) && results.is_finite({series, set})) continue;
      ExactSum sum;
      spills_.read(cell, pair_in(cells, cell), sum.total);
      const auto count = read_element<double>(cells.at(cell, kCount));
      sum.count = count == 0 ? 0 : static_cast<std::int64_t>(divisor_of(count));
      results.write({series, set}, sum);
    }
  }
}

}  // namespace tenfold::cpu
