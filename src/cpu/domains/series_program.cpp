#include "cpu/domains/series_program.hpp"

#include <bit>
#include <cmath>

#include "algebra/empty_sets.hpp"
#include "core/fail.hpp"
#include "core/float_mode.hpp"
#include "cpu/domains/carry.hpp"
#include "cpu/domains/drivers.hpp"
#include "cpu/domains/key_bounds.hpp"
#include "cpu/instruction_sets.hpp"

namespace tenfold::cpu {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr std::int64_t kLastPlace = std::int64_t{1} << 62U;

bool fills_tables(const SeriesProgram& program) {
  const SetKind kind = program.series.kind;
  return (kind == SetKind::groups || kind == SetKind::bins) && !program.schedule.by_lanes &&
         !program.call.selection;
}

std::int64_t longest_chain(const SeriesProgram& program, bool takes_care) {
  const Series& series = program.series;
  if (series.kind == SetKind::windows) return series.window();
  if (series.kind == SetKind::boxes) return longest_chain_of_boxes(program);
  if (series.carries || program.call.yield == Yield::state)
    return std::numeric_limits<std::int64_t>::max();
  if (series.scans()) return longest_chain_of_prefixes(program);
  if (program.schedule.by_row_tables) return longest_chain_of_row_tables(program);
  return fills_tables(program) ? longest_chain_of_tables(program, takes_care)
                               : longest_chain_of_runs(program);
}

/// An element as the loops hold it: in 8 bytes.
std::uint64_t widened(const KernelTable& table, const Element& element, DType from, DType to) {
  Element wide;
  table.converter(from, widest_like(to))(element.data(), 1, wide.data());
  return std::bit_cast<std::uint64_t>(wide);
}

/// The first pass is as fast as it can be, and is right for ordinary elements. If they were not, a
/// careful one finds floats again, and a verifying one looks for an integer that does not fit.
enum class Pass : std::uint8_t { first, careful, verifying };

/// The dtype in which an output is found. The floats hold every result of narrow integers.
DType found_as(const Call& call, std::size_t output) {
  const OpRow& row = *call.statistics[output];
  const bool may_round = row.result == ResultRule::wide_integer ||
                         (row.result == ResultRule::input && size_of(call.input.dtype) == 8);
  return may_round && call.has_integers_as_floats(output) ? result_dtype(row.op, call.element(row))
                                                          : call.outputs[output].dtype;
}

bool is_exact(const SeriesProgram& program, std::size_t output) {
  const Call& call = program.call;
  return FoldRequest{.row = call.statistics[output],
                     .output = found_as(call, output),
                     .slides = program.series.slides()}
      .is_exact();
}

/// Has the loops of an integer result tell when it may not fit.
void watch_integers(const SeriesProgram& program, std::size_t output, Pass pass, FoldLoops& loops) {
  const Call& call = program.call;
  const Series& series = program.series;
  const OpRow& row = *call.statistics[output];
  FoldConstants& constants = loops.constants;
  const bool is_float64 = is_float(call.outputs[output].dtype);
  if (is_float64) constants.result = DType::float64;
  if (call.wraps) return;
  const bool is_watched = is_float64 || loops.tells_misfits;
  if (row.result == ResultRule::wide_integer && !loops.tells_misfits) {
    constants.limit = limit_for_sums(row.map, call.input.dtype,
                                     series.has_windows() ? series.window() : series.length,
                                     found_as(call, output));
  }
  constants.misfits = pass == Pass::verifying ? Misfits::written
                      : is_watched            ? Misfits::flagged
                                              : Misfits::ignored;
  loops.may_leave_range = is_watched || constants.limit.excess != 0;
}

void add_initial(const Call& call, const KernelTable& table, std::size_t output,
                 FoldConstants& constants) {
  const OpRow& row = *call.statistics[output];
  const DType dtype = found_as(call, output);
  if (call.initial_term) {
    constants.has_initial_term = true;
    constants.initial =
        std::bit_cast<std::uint64_t>(to_element(*call.initial_term, widest_like(dtype)));
  } else if (call.initial && row.is_extreme) {
    constants.initial = widened(table, *call.initial, call.input.element(), dtype);
  } else if (row.accumulator == AccumulatorKind::minimum ||
             row.accumulator == AccumulatorKind::maximum) {
    const auto neutral = std::bit_cast<Element>(neutral_element(row, dtype, false));
    constants.initial =
        widened(table, neutral, dtype, dtype) + static_cast<std::uint64_t>(constants.key_offset);
  }
}

/// Decides which sets get a fill value in place of what the fold would give.
void add_fill(const SeriesProgram& program, const KernelTable& table, std::size_t output,
              FoldConstants& constants) {
  const Call& call = program.call;
  const OpRow& row = *call.statistics[output];
  const DType stored = call.outputs[output].dtype;
  auto least_count = static_cast<double>(program.series.least_count);
  Scalar fill = program.series.fill;
  if (tells_presence(row)) {
    // Co-moments set their weight against the correction, and not their count.
    const double correction = row.accumulator == AccumulatorKind::co_moments ? 0 : call.correction;
    least_count = std::max(least_count, std::floor(std::max(correction, 0.0)) + 1);
    fill = std::int64_t{0};
  } else if (least_count > 0 && gives_index(row) && program.series.defers_places) {
    fill = kFilledPlace;
  } else if (least_count == 0 && row.needs != Needs::nothing && !call.has_initial(row)) {
    const bool is_nan = gives_ticks(row, call.ticks) || (row.is_extreme && constants.skips_nan);
    if (is_nan || gives_index(row) || (call.marks_missing && !is_float(stored))) least_count = 1;
    fill = is_nan ? Scalar(kNaN) : Scalar(std::int64_t{gives_index(row) ? -1 : 0});
  }
  constants.least_count = least_count;
  if (least_count > 0) constants.fill = widened(table, call.filling(output, fill), stored, stored);
}

FoldLoops loops_for(const SeriesProgram& program, const KernelTable& table, std::size_t output,
                    Pass pass, Splitting splitting = {}) {
  const Call& call = program.call;
  const OpRow& row = *call.statistics[output];
  const DType dtype = found_as(call, output);
  // A carry cannot be wound back, so its fold must stay in range the first time. The fast fold of
  // integers looks only at the elements, so it cannot answer for `initial` or for a stream.
  const bool takes_care = pass != Pass::first ||
                          (program.series.carries && !is_exact(program, output) &&
                           (program.series.kind != SetKind::windows || !is_float(dtype))) ||
                          (!is_float(dtype) && (call.initial_term || call.yield == Yield::state));
  const Series& series = program.series;
  const bool decays = series.kind == SetKind::decays && !tells_presence(row);
  FoldLoops loops = table.fold_loops(
      {&row, call.element(row), dtype, longest_chain(program, takes_care), takes_care, call.ticks,
       program.series.slides(), splitting.is_spread, call.input.element(),
       call.other ? std::optional(call.other->element()) : std::nullopt,
       call.weight ? std::optional(call.weight->element()) : std::nullopt, decays});
  if (loops.reads_places != row.order_matters)
    fail(ErrorCode::internal, "the row and the fold of {} disagree about order", row.name);
  FoldConstants& constants = loops.constants;
  constants.correction = call.correction;
  constants.last = call.last;
  constants.operands_exchanged = call.operands_exchanged;
  if (decays) {
    constants.alpha = series.alpha;
    constants.renormalizes = !series.adjust;
    constants.ignores_gaps = series.ignore_na;
  } else {
    constants.split_scale = splitting.scale;
    constants.split_unit = 1 / splitting.scale;
  }
  constants.unbiased = call.unbiased;
  constants.pearson = call.pearson;
  constants.spare_slot = as_size(program.series.sets);
  if (call.yield == Yield::state) return loops;
  if (!is_float(dtype) && !tells_presence(row)) watch_integers(program, output, pass, loops);
  add_initial(call, table, output, constants);
  add_fill(program, table, output, constants);
  return loops;
}

/// Returns whether another pass must follow.
bool fold(const SeriesProgram& program, const SeriesJob& shared,
          const std::optional<Members>& members, Pass pass, Carry* carry, Splitting splitting = {},
          const FoldLoops* careful = nullptr) {
  // Wide vectors do not help a table whose cells are merged one at a time, or a few.
  const plan::SeriesSchedule& schedule = program.schedule;
  const bool is_narrow =
      fills_tables(program) ||
      (schedule.by_row_tables && as_size(2 * schedule.lanes.extent) <= kFoldLanes);
  const KernelTable& table = is_narrow ? with_narrower_vectors(program.table) : program.table;
  FoldJob job = {shared, loops_for(program, table, shared.output, pass, splitting)};
  job.careful = careful;
  job.verifies = pass == Pass::verifying;
  if (carry != nullptr) {
    job.first_place = carry->first_index;
    job.skips_results = carry->skips_results;
    if (program.series.kind != SetKind::windows) job.carry = states_of(*carry, job);
  }
  job.loops.constants.end_of_series = job.first_place + program.series.length;
  if (members) {
    fold_runs(job, *members);
  } else if (schedule.by_row_tables) {
    fold_into_row_tables(job);
  } else if (program.series.scans()) {
    fold_prefixes(job);
  } else if (program.series.width) {
    fold_windows_by_key(job);
  } else if (program.series.kind == SetKind::boxes) {
    fold_boxes(job);
  } else {
    program.series.kind == SetKind::windows ? fold_windows(job) : fold_into_tables(job);
  }
  return job.needs_care;
}

/// The fast fold is tried if a sample gives it a scale, and the careful one follows if need be.
/// What either leaves in doubt is then read again.
void find_exact_sums(const SeriesProgram& program, const SeriesJob& job,
                     const std::optional<Members>& members) {
  const FoldJob careful = {job, loops_for(program, program.table, job.output, Pass::careful)};
  std::optional<ExactCarry> carry;
  if (Carry* given = job.addresses.inputs.carry) carry.emplace(*given, careful);
  bool flagged = false;
  const auto succeeds = [&](Pass pass, Splitting splitting) {
    bool needs_care = false;
    flagged = FloatFlags::may_raise(FloatFlags::kOverflow, [&] {
      needs_care = fold(program, job, members, pass, carry ? &carry->for_a_pass() : nullptr,
                        splitting, carry ? &careful.loops : nullptr);
    });
    return !needs_care;
  };
  const std::optional<Splitting> splitting = splitting_for(job);
  if (!splitting || !succeeds(Pass::first, *splitting)) succeeds(Pass::careful, {});
  if (carry) return carry->settle(flagged);
  if (flagged) SumResults(job).settle();
}

void find_output(const SeriesProgram& program, const SeriesJob& job,
                 const std::optional<Members>& members) {
  if (is_exact(program, job.output)) return find_exact_sums(program, job, members);
  Carry* carry = job.addresses.inputs.carry;
  if (is_float(found_as(program.call, job.output)) ||
      tells_presence(*program.call.statistics[job.output])) {
    if (fold(program, job, members, Pass::first, carry))
      fold(program, job, members, Pass::careful, carry);
    return;
  }
  std::optional<Carry> as_given;
  if (carry != nullptr && !program.call.wraps && !carry->skips_results) as_given = *carry;
  if (fold(program, job, members, Pass::first, carry))
    fold(program, job, members, Pass::verifying, as_given ? &*as_given : nullptr);
}

/// Whether one pass gives this output and the next. A scan writes just one.
bool fills_pair(const SeriesProgram& program, std::size_t output) {
  const Call& call = program.call;
  return call.starts_a_pair(output) &&
         call.statistics[output]->accumulator == AccumulatorKind::co_moments &&
         !program.series.slides() && call.outputs[output].dtype == call.outputs[output + 1].dtype;
}

/// It runs as a call without keys, whose weights are the factors by which it fades at each place.
void decay_by_keys(const SeriesJob& job) {
  const Buffer<double> factors(as_size(job.series.length));
  find_decay_factors(job, factors.row());
  Call call = job.call;
  call.keys.reset();
  View view = {factors.row(), DType::float64, call.space.shape};
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis)
    view.shape[axis] = axis == job.series.axis ? job.series.length : 1;
  call.weight.emplace(view, call.space.shape, "factors", call.device);
  Addresses addresses = job.addresses;
  addresses.inputs.weight = view.data;
  SeriesProgram(call, job.table)
      .execute(addresses, job.threads != nullptr ? job.threads : &serial_executor());
}

}  // namespace

SeriesProgram::SeriesProgram(const Call& call, const KernelTable& table)
    : call(call),
      series(call.series.value_or(Series(call.space.set_size))),
      table(table),
      schedule(call, series) {
  if (series.kind == SetKind::bins && call.labels) {
    if (series.sets == 0 && call.edges.empty() && !call.mask &&
        call.space.set_size * call.space.set_count > 0)
      fail(ErrorCode::invalid_argument, "bincount has elements, but no bins");
    if (series.sets > 0) bins = std::make_shared<BinFinder>(call, *call.labels, series.sets, table);
  }
  // An arg op of an empty axis is refused at once.
  if (!call.series) too_few_by_size(call);
  if (series.carries && call.statistics.size() > 1)
    fail(ErrorCode::invalid_argument, "a carry holds the states of one op with one result");
}

Outcome SeriesProgram::execute(const Addresses& addresses, Executor* executor) const {
  if (const Carry* carry = addresses.inputs.carry;
      carry != nullptr &&
      (carry->first_index < 0 || carry->first_index > kLastPlace - series.length))
    fail(ErrorCode::invalid_argument, "the carry's first index, {}, is out of range",
         carry->first_index);
  if (const Carry* carry = addresses.inputs.carry;
      carry != nullptr && !call.labels && (carry->skips_results || !carry->parts.empty()))
    fail(ErrorCode::invalid_argument, "only groups and segments have parts, or skip their results");
  const DefaultFloatMode mode;
  std::atomic<std::uint32_t> too_few = 0;
  SeriesJob job = {call, series, schedule, table, addresses, nullptr, too_few};
  job.bins = bins.get();
  if (schedule.series_count == 0 || series.sets == 0) {
    check_members(job);
    if (call.keys) KeyReader(job).check_all();
    return {};
  }
  with_threads(job.work(), executor, [&](Executor* threads) {
    job.threads = threads;
    if (bins && call.statistics[0]->result == ResultRule::count) return count_in_bins(job);
    if (series.kind == SetKind::decays && call.keys && !tells_presence(*call.statistics[0]))
      return decay_by_keys(job);
    if (call.weight && !call.selection && series.kind != SetKind::decays)
      check_weights(job, *call.weight);
    std::optional<Members> members;
    const bool has_runs = call.labels && !fills_tables(*this) && !schedule.by_row_tables;
    if (has_runs || series.kind == SetKind::whole) members.emplace(job);
    if (call.selection) {
      if (call.selection->results == 0) return;
      return members ? select_in_runs(job, *call.selection, *members)
                     : select_in_windows(job, *call.selection);
    }
    for (job.output = 0; job.output < call.statistics.size();
         job.output += job.fills_pair ? 2 : 1) {
      job.fills_pair = fills_pair(*this, job.output);
      find_output(*this, job, members);
    }
  });
  return {too_few};
}

std::string SeriesProgram::explain() const {
  return schedule.explain(call, series) + formatted("  runs on: {}\n", table.name);
}

}  // namespace tenfold::cpu
