#include "cpu/select/selector.hpp"

#include "core/text.hpp"
#include "cpu/select/routes.hpp"

namespace tenfold::cpu {
namespace {

const Selection& selection_of(const Call& call) {
  if (!call.selection) fail(ErrorCode::invalid_argument, "{} is no order statistic", call.name);
  return *call.selection;
}

template <class Key>
void take_route(const SelectionJob<Key>& job, Range tiles, Executor* threads) {
  switch (job.schedule.route) {
    case plan::Route::networks:
      return quantiles_by_networks(job, tiles);
    case plan::Route::nothing:
    case plan::Route::partitions:
      return quantiles_by_partitions(job, tiles);
    case plan::Route::bands:
    case plan::Route::digits:
      return quantiles_of_long_sets(job, tiles, threads);
    case plan::Route::insertion:
      return top_k_by_insertion(job, tiles);
    case plan::Route::threshold:
      return top_k_by_threshold(job, tiles, threads);
  }
}

/// Threads take whole tiles, unless those are few and can be shared.
template <class Key>
Outcome run(const Selector& selector, const Addresses& addresses, Executor* threads) {
  const SelectionJob<Key> job(selector, addresses);
  const plan::SelectionSchedule& schedule = selector.schedule;
  const bool shares_tiles = threads != nullptr && schedule.chunks > 1 && !schedule.by_lanes() &&
                            schedule.tiles < std::int64_t{4} * threads->concurrency();
  share(shares_tiles ? nullptr : threads, schedule.tiles,
        selector.work_of(job.call.space.set_count * job.call.space.set_size),
        [&](Range tiles) { take_route(job, tiles, shares_tiles ? threads : nullptr); });
  return {job.has_empty_set ? 1U : 0U};
}

}  // namespace

Selector::Selector(const Call& call, const KernelTable& table, bool by_digits)
    : call(call),
      selection(selection_of(call)),
      table(table),
      schedule(call, selection,
               static_cast<std::int64_t>(has_wide_keys() ? table.wide_selection().lanes
                                                         : table.narrow_selection().lanes),
               by_digits) {}

std::int64_t Selector::work_of(std::int64_t elements) const {
  const std::int64_t cost = schedule.chunks > 1 && !call.weight ? 2 : 6;
  return std::min(elements, std::int64_t{1} << 54U) * plan::key_bytes(call.input.dtype) * cost;
}

Outcome Selector::execute(const Addresses& addresses, Executor* executor) const {
  Outcome outcome;
  if (schedule.tiles == 0) return outcome;
  with_threads(
      work_of(call.space.set_count * call.space.set_size), executor, [&](Executor* threads) {
        outcome =
            (has_wide_keys() ? run<std::int64_t> : run<std::int32_t>)(*this, addresses, threads);
      });
  return outcome;
}

std::string Selector::explain() const {
  return schedule.explain(call) + formatted("  runs on: {}\n", table.name);
}

}  // namespace tenfold::cpu
