// A histogram's states are those of a sum, with one for each bin of each set.

#include "cpu/domains/carry.hpp"
#include "cpu/domains/series_program.hpp"
#include "cpu/instruction_sets.hpp"
#include "stream/state.hpp"
#include "tenfold/results.hpp"

namespace tenfold::stream {

void count_into(SetStates& states, const OpRow& row, const View& chunk, const Axes& axes,
                Options options, DType result) {
  if (states.count() == 0 && !options.edges.empty()) return;
  // A sum of floats is taken from the carry, which has all its bits.
  Carry carry = {.skips_results = true};
  if (states.is_exact()) options.carry = &carry;
  const DType dtype = widest_like(result);
  std::vector<std::uint64_t> totals(states.count());
  void* const address = totals.data();
  const Call call(row.op, chunk, axes,
                  MutableView{address, dtype, describe_results(row.op, chunk, axes, options).shape},
                  options);
  Addresses addresses = {inputs_of(chunk, options), {&address, 1}};
  call.arrange(addresses.inputs);
  call.check(addresses);
  cpu::SeriesProgram(call, cpu::active_table()).execute(addresses, options.executor);
  if (states.count() == 0) return;
  if (states.is_exact()) {
    states.clear();
    cpu::add_carried_sums(carry, states.count(), states.spills(),
                          [&](std::size_t set) { return states.pair(set); });
    return;
  }
  reduce_into(states, Op::sum, View{address, dtype, {std::ssize(totals)}}, Axes::none(),
              {.executor = options.executor});
  states.lift(states.count());
}

}  // namespace tenfold::stream
