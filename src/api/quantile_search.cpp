// A descent for each set, which the caller's chunks are counted into.

#include "core/float_mode.hpp"
#include "cpu/instruction_sets.hpp"
#include "cpu/select/descent.hpp"
#include "tenfold/order.hpp"

namespace tenfold {
namespace {

const OpRow& quantile_row(Op op) {
  const OpRow& row = row_of(op);
  if (!selects(row) || row.results > 1 || row.ranks == Ranks::middle_twice)
    fail(ErrorCode::invalid_argument, "a search is for medians and quantiles, not {}", row.name);
  return row;
}

/// Calls `visit(job)` with a job of the selector's size of key.
template <class Visitor>
auto visit_job(const cpu::Selector& selector, const Addresses& addresses, const Visitor& visit) {
  selector.call.check(addresses);
  if (selector.has_wide_keys()) return visit(cpu::SelectionJob<std::int64_t>(selector, addresses));
  return visit(cpu::SelectionJob<std::int32_t>(selector, addresses));
}

}  // namespace

struct QuantileSearch::Progress {
  Progress(Op op, const View& like, const Axes& axes, const Options& given, std::size_t counters)
      : op(quantile_row(op).op),
        axes(axes),
        options{.weight = given.weight ? std::optional(View{this, DType::boolean}) : std::nullopt,
                .q = given.q,
                .method = given.method},
        sets{this, like.dtype, result_shape(like.shape, axes, true)},
        call(op, sets, axes, dense_output(), options),
        selector(call, cpu::active_table(), true),
        plan(call, selector.selection, counters),
        descents(
            selector.selection.results > 0 ? static_cast<std::size_t>(call.space.set_count) : 0,
            cpu::Descent(plan)) {
    if (has_domain(given))
      fail(ErrorCode::invalid_argument, "a search reduces whole axes, and takes no domain");
    if (given.ticks != Ticks::none || given.marks_missing)
      fail(ErrorCode::invalid_argument, "a search takes no ticks, and marks no missing results");
  }

  /// An output in which a set's offset tells its number.
  [[nodiscard]] MutableView dense_output() const {
    Dims shape = {row_of(op).ranks == Ranks::middle ? 1 : std::ssize(options.q)};
    for (const std::int64_t extent : result_shape(sets.shape, axes)) shape.push_back(extent);
    return {nullptr, DType::float64, shape};
  }

  /// The number of one of a tile's sets, given a tensor that is dense and has one element for each.
  static std::size_t number_of(const plan::SelectionSchedule& schedule, const plan::AxisBox& tile,
                               std::int64_t set, plan::Role role, DType dtype) {
    return static_cast<std::size_t>(schedule.start[role] +
                                    tile.offsets_of(schedule.kept, set)[role]) /
           size_of(dtype);
  }

  void check(std::size_t tally_size) const {
    if (readings_done == plan.readings)
      fail(ErrorCode::invalid_argument, "the search has had all its readings");
    if (tally_size != descents.size() * plan.tally_words) {
      fail(ErrorCode::shape_mismatch, "the tally has {} entries, but must have {}", tally_size,
           descents.size() * plan.tally_words);
    }
  }

  template <class Key>
  void count(const cpu::SelectionJob<Key>& job, std::uint64_t* tally, Executor* threads) const {
    for (std::int64_t number = 0; number < job.schedule.tiles; ++number) {
      const plan::AxisBox tile = job.tile(number);
      std::vector<const cpu::Descent*> own;
      std::vector<std::uint64_t*> tallies;
      for (std::int64_t set = 0; set < tile.size; ++set) {
        const std::size_t index = number_of(job.schedule, tile, set, plan::kOutput, DType::float64);
        own.push_back(&descents[index]);
        tallies.push_back(tally + index * plan.tally_words);
      }
      cpu::count_tile(job, tile, own, tallies, plan.tally_words, threads);
    }
  }

  template <class Key>
  Outcome write(const cpu::SelectionJob<Key>& job) const {
    cpu::QuantileWriter<Key> writer(job);
    for (std::int64_t number = 0; number < job.schedule.tiles; ++number) {
      const plan::AxisBox tile = job.tile(number);
      for (std::int64_t set = 0; set < tile.size; ++set)
        descents[number_of(job.schedule, tile, set, plan::kInput, sets.dtype)].give(
            writer, static_cast<std::size_t>(set));
      writer.write(tile);
    }
    return {job.has_empty_set ? 1U : 0U};
  }

  Op op;
  Axes axes;
  /// Its weight and `sets` only have the right shapes. They are never read.
  Options options;
  /// It has one element for each set.
  View sets;
  Call call;
  cpu::Selector selector;
  cpu::DigitPlan plan;
  std::vector<cpu::Descent> descents;
  int readings_done = 0;
};

QuantileSearch::QuantileSearch(Op op, const View& like, const Axes& axes, const Options& options,
                               std::size_t counters)
    : progress_(std::make_unique<Progress>(op, like, axes, options, counters)) {}
QuantileSearch::QuantileSearch(QuantileSearch&& other) noexcept = default;
QuantileSearch& QuantileSearch::operator=(QuantileSearch&& other) noexcept = default;
QuantileSearch::~QuantileSearch() = default;

int QuantileSearch::readings() const { return progress_->plan.readings; }

std::size_t QuantileSearch::tally_size() const {
  return progress_->descents.size() * progress_->plan.tally_words;
}

void QuantileSearch::count(const View& chunk, std::span<std::uint64_t> tally,
                           const Options& options) const {
  const Progress& own = *progress_;
  own.check(tally.size());
  if (chunk.dtype != own.sets.dtype || chunk.shape.size() != own.sets.shape.size() ||
      result_shape(chunk.shape, own.axes, true) != own.sets.shape) {
    fail(ErrorCode::shape_mismatch,
         "a chunk of {} {} does not fit a search of {} whose sets have the shape {}",
         name_of(chunk.dtype), to_string(chunk.shape), name_of(own.sets.dtype),
         to_string(own.sets.shape));
  }
  if (options.weight.has_value() != own.options.weight.has_value())
    fail(ErrorCode::invalid_argument,
         "each chunk must have weights if the search was made with them, and otherwise none");
  if (chunk.device.type != DeviceType::cpu)
    fail(ErrorCode::unsupported_op, "a search runs only on the CPU");
  const Options all = {.mask = options.mask,
                       .weight = options.weight,
                       .q = own.options.q,
                       .method = own.options.method};
  const Call call(own.op, chunk, own.axes, own.dense_output(), all);
  if (call.space.set_size == 0 || tally.empty()) return;
  const cpu::Selector selector(call, cpu::active_table(), true);
  void* const unused = tally.data();
  cpu::with_threads(selector.work_of(element_count(chunk.shape)), options.executor,
                    [&](Executor* threads) {
                      visit_job(selector, {inputs_of(chunk, all), {&unused, 1}},
                                [&](const auto& job) { own.count(job, tally.data(), threads); });
                    });
}

void QuantileSearch::narrow(std::span<const std::uint64_t> tally) {
  progress_->check(tally.size());
  const DefaultFloatMode mode;
  // Nothing changes unless every set's tally is accepted.
  std::vector<cpu::Descent> descents = progress_->descents;
  for (std::size_t set = 0; set < descents.size(); ++set)
    descents[set].narrow(&tally[set * progress_->plan.tally_words]);
  progress_->descents = std::move(descents);
  ++progress_->readings_done;
}

Outcome QuantileSearch::result(const MutableView& output) const {
  const Progress& own = *progress_;
  if (own.readings_done < own.plan.readings) {
    fail(ErrorCode::invalid_argument, "the search has had {} of its {} readings", own.readings_done,
         own.plan.readings);
  }
  const Call call(own.op, own.sets, own.axes, output, own.options);
  if (own.descents.empty()) return {};
  const DefaultFloatMode mode;
  return visit_job(cpu::Selector(call, cpu::active_table(), true),
                   {inputs_of(own.sets, own.options), {&output.data, 1}},
                   [&](const auto& job) { return own.write(job); });
}

}  // namespace tenfold
