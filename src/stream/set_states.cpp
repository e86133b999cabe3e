#include "stream/set_states.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <new>
#include <vector>

#include "algebra/empty_sets.hpp"
#include "core/interrupt.hpp"
#include "cpu/instruction_sets.hpp"

#include "core/huge_pages.hpp"

namespace tenfold::stream {
namespace {

constexpr std::size_t kVectorSets = cpu::kMaxVectorBytes / SetStates::kLaneBytes;

}  // namespace

StateKind::StateKind(const OpRow& row, DType input, DType result,
                     const AccumulatorOptions& options) {
  const cpu::KernelTable& table = cpu::active_table();
  input = read_as(input);
  if (row.streams_by_reader) {
    const std::array<cpu::Wanted, 2> wanted = {
        {{&row_of(row.parts[0]), result}, {&row_of(row.parts[1]), second_dtype(row, result)}}};
    kernels = table.stream_kernels(
        {.row = &row,
         .wanted = std::span(wanted).first(row.results),
         .yield = Yield::results,
         .input = input,
         .other = input,
         .last = options.last,
         .correction = options.correction,
         .overflow = options.wrap ? cpu::Overflow::wraps : cpu::Overflow::is_found});
    return;
  }
  const DType wide = widest_like(result);
  fold = table.fold_loops({&row, input, is_float(result) ? wide : result,
                           std::numeric_limits<std::int64_t>::max(), true});
  fold->constants.correction = kernels.constants.correction = options.correction;
  fold->constants.unbiased = options.unbiased;
  fold->constants.pearson = options.pearson;
  fold->tells_misfits = fold->tells_misfits && !options.wrap;
  kernels.chunk_planes = fold->planes;
  kernels.chunk_dtypes = {wide, wide};
  kernels.add_result(wide, nullptr);
  if (is_weighted(row) || row.results == 2) kernels.add_result(wide, nullptr);
  finishers = {row_of(row.parts[0]).finisher,
               row.results == 2 ? row_of(row.parts[1]).finisher : Finisher::weight};
}

SetStates::SetStates(const StateKind& kind, std::size_t count)
    : kind_(kind), count_(count), plane_bytes_((count + kVectorSets) * kLaneBytes) {
  if (count > std::size_t{1} << 56U) throw std::bad_alloc();
  memory_ = std::make_unique_for_overwrite<std::byte[]>(planes() * plane_bytes_);
  ask_for_huge_pages(memory_.get(), planes() * plane_bytes_);
}

SetStates::SetStates(const SetStates& other) : SetStates(other.kind_, other.count_) {
  assign(0, other, 0, count_);
}

void SetStates::hold(std::size_t set, LongTotal& total) {
  for (std::byte* part : {address(0, set), address(1, set)}) write_element(0.0, part);
  spills_.add(set, pair(set), total);
}

void SetStates::clear() {
  spills_ = {};
  in_steps(count_, [this](std::size_t first, std::size_t count) {
    (kind_.fold ? kind_.fold->clear : kernels().state->clear)(states_from(first), count);
  });
}

void SetStates::lift(std::size_t count) {
  if (kernels().lift == nullptr) return;
  in_steps(count, [this](std::size_t first, std::size_t some) {
    kernels().lift(states_from(first), some, kernels().constants);
  });
}

void SetStates::assign(std::size_t place, const SetStates& from, std::size_t first,
                       std::size_t count) {
  for (std::size_t plane = 0; plane < planes(); ++plane)
    copy_in_steps(address(plane, place), from.address(plane, first), count * kLaneBytes);
  spills_.assign(place, from.spills_, first, count);
}

void SetStates::merge_exactly(std::size_t place, const SetStates& from, std::size_t first,
                              std::size_t count) {
  constexpr std::size_t kAtOnce = 1024;
  // They are copied first, since the other states may be these.
  Spills theirs;
  theirs.assign(place, from.spills_, first, count);
  for (std::size_t done = 0; done < count; done += kAtOnce) {
    if (done % (64 * kAtOnce) == 63 * kAtOnce) check_interrupt();
    std::uint32_t left[kAtOnce];
    const std::size_t found =
        kernels().merge_pairs(states_from(place + done), from.states_from(first + done),
                              std::min(kAtOnce, count - done), left);
    for (const std::size_t i : std::span(left, found)) {
      const PairPlace other = from.pair(first + done + i);
      spills_.add(place + done + i, pair(place + done + i), read_element<double>(other.high),
                  read_element<double>(other.low));
    }
  }
  for (const auto& [set, spill] : theirs.among(place, count)) {
    LongTotal total;
    total.add(spill);
    spills_.add(set, pair(set), total);
  }
}

void SetStates::merge(std::size_t place, const SetStates& from, std::size_t first,
                      std::size_t count) {
  // The kernel writes whole vectors, so the states just past the end are saved and put back.
  std::byte beyond[cpu::kMaxPlanes][cpu::kMaxVectorBytes];
  for (std::size_t plane = 0; plane < planes(); ++plane)
    std::memcpy(beyond[plane], address(plane, place + count), cpu::kMaxVectorBytes);
  if (is_exact()) merge_exactly(place, from, first, count);
  in_steps(is_exact() ? 0 : count, [&](std::size_t done, std::size_t some) {
    (kind_.fold ? kind_.fold->merge : kernels().state->merge)(states_from(place + done),
                                                              from.states_from(first + done), some);
  });
  for (std::size_t plane = 0; plane < planes(); ++plane)
    std::memcpy(address(plane, place + count), beyond[plane], cpu::kMaxVectorBytes);
}

bool SetStates::has_too_few(const Statistic& statistic) const {
  const double most = highest_lacking_count(statistic, kernels().constants.correction);
  bool found = false;
  in_steps(most >= 0 ? count_ : 0, [&](std::size_t first, std::size_t count) {
    const auto& fold = kind_.fold;
    found = found || (fold ? fold->any_too_few(states_from(first), count, fold->constants, most)
                           : kernels().any_too_few(states_from(first), count, most));
  });
  return found;
}

bool SetStates::has_infinity() const {
  for (std::size_t plane = 0; plane < planes(); ++plane) {
    for (std::size_t set = 0; set < count_; ++set) {
      if (std::isinf(read_element<double>(address(plane, set)))) return true;
    }
  }
  return false;
}

bool SetStates::has_misfit() const {
  if (!kind_.fold) {
    return kernels().any_overflow != nullptr &&
           kernels().any_overflow(states_from(0), count_, kernels().constants);
  }
  if (!kind_.fold->tells_misfits) return false;
  cpu::FoldConstants constants = kind_.fold->constants;
  constants.misfits = cpu::Misfits::written;
  std::vector<std::uint64_t> misfits(count_ + kVectorSets);
  kind_.fold->finish(states_from(0), count_, constants,
                     reinterpret_cast<std::byte*>(misfits.data()));
  return std::ranges::any_of(std::span(misfits).first(count_), std::identity());
}

void SetStates::finish(std::size_t result, std::size_t count, std::byte* to) const {
  if (!kind_.fold) {
    const cpu::Constants& constants = kernels().constants;
    kernels().results[result].finish(states_from(0), count, constants, to);
    for (const auto& [set, spill] : spills_.among(0, count)) {
      LongTotal total;
      spills_.read(set, pair(set), total);
      const bool is_mean = constants.finisher == Finisher::divide_by_count;
      write_element(total.rounded(divisor_of(is_mean ? read_element<double>(address(2, set)) : 1),
                                  constants.result_bytes < 8),
                    to + set * sizeof(double));
    }
    return;
  }
  cpu::FoldConstants constants = kind_.fold->constants;
  constants.finisher = kind_.finishers[result];
  kind_.fold->finish(states_from(0), count, constants, to);
}

}  // namespace tenfold::stream
