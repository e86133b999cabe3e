// Turns an accumulator's states into its results.

#include <cstring>

#include "algebra/empty_sets.hpp"
#include "core/fail.hpp"
#include "core/float_mode.hpp"
#include "core/interrupt.hpp"
#include "cpu/instruction_sets.hpp"
#include "plan/nest.hpp"
#include "stream/state.hpp"

namespace tenfold::stream {
namespace {

/// States are finished this many at a time, which stay in the cache.
constexpr std::size_t kSetsAtOnce = 1024;

/// The state of the `initial` element alone, for each of `count` sets. It is read in the widest
/// dtype of its kind, whose state begins with the planes of any narrower one's.
SetStates initial_states(const State& state, const Scalar& initial, std::size_t count) {
  const DType own = state.row->is_extreme ? read_as(state.input_dtype()) : state.result_dtype();
  const DType wide = widest_like(own);
  Element element = to_element(initial, wide);
  if (state.row->is_extreme)
    cpu::active_table().converter(own, wide)(to_element(initial, own).data(), 1, element.data());
  SetStates states(StateKind(*state.row, wide, wide, state.options), count);
  const View copies = {element.data(), wide, {static_cast<std::int64_t>(count)}, {0}};
  reduce_into(states, state.row->op, copies, Axes::none(), {.executor = &serial_executor()});
  states.lift(count);
  return states;
}

/// Returns false if some set had too few elements.
bool write_result(const SetStates& states, const std::optional<SetStates>& initial,
                  std::size_t result, const OpRow& statistic, const MutableView& output) {
  const Dims strides = checked_strides(output, "output");
  plan::Nest<2> loops;
  std::int64_t step = 1;
  for (std::size_t axis = strides.size(); axis-- > 0; step *= output.shape[axis])
    loops.append(output.shape[axis], {step, strides[axis]});
  loops.merge();
  loops[0].set_block(kSetsAtOnce);
  loops[1].set_block(std::int64_t{kSetsAtOnce} / loops[0].extent);

  const cpu::KernelTable& table = cpu::active_table();
  const std::size_t size = size_of(output.dtype);
  const auto convert = table.converter(states.kernels().results[result].dtype, output.dtype);
  std::vector<std::byte> finished(
      2 * (std::min(states.count(), kSetsAtOnce) * sizeof(Element) + cpu::kMaxVectorBytes));
  std::byte* converted = finished.data() + finished.size() / 2;
  bool complete = true;
  for (std::int64_t number = 0; number < loops.boxes(); ++number) {
    check_interrupt();
    const plan::Box<2> box(loops, number);
    const auto count = static_cast<std::size_t>(box.size);
    const auto length = static_cast<std::size_t>(box.extents[0]);
    SetStates some(states.kind(), count);
    some.assign(0, states, static_cast<std::size_t>(box.offsets[0]), count);
    if (initial) some.merge(0, *initial, 0, count);
    if (some.has_misfit()) {
      if (statistic.result == ResultRule::input) refuse_missing_integer(statistic, false);
      refuse_overflow(statistic.name, output.dtype);
    }
    complete = complete && !some.has_too_few(statistic);
    some.finish(result, count, finished.data());
    convert(finished.data(), count, converted);
    if (output.byte_swapped) table.movers(size).swap_bytes(converted, count);
    table.movers(size).unpack(
        converted, length * size,
        {static_cast<std::byte*>(output.data) + box.offsets[1], count / length, loops[1].strides[1],
         length, loops[0].strides[1], nullptr});
  }
  return complete;
}

}  // namespace

bool State::write(List<MutableView> outputs) const {
  const SetStates& all = started_states();
  const DType first_dtype = result_dtype();
  const bool returns_weight = is_weighted(*row) && outputs.size() == 2;
  if (outputs.size() != row->results && !returns_weight) {
    fail(ErrorCode::invalid_argument, "{} has {}", row->name,
         row->results == 1 ? "one result" : "two results");
  }
  const DefaultFloatMode mode;
  if (gives_index(*row) && all.has_too_few(*row))
    refuse_missing_index(*row, row->name,
                         skips_nan(*row, input_dtype()) ? Emptied::somehow : Emptied::by_shape);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const MutableView& view = outputs[i];
    const DType wanted = i == 0 ? first_dtype : second_dtype(*row, first_dtype);
    const Dims expected =
        result_shape(shape, view.shape.size() == result_shape(shape, true).size());
    if (view.dtype != wanted || view.shape != expected ||
        (view.data == nullptr && all.count() > 0)) {
      fail(view.dtype != wanted ? ErrorCode::unsupported_dtype : ErrorCode::shape_mismatch,
           "the output must have data, of {} {}, but is {} {}", name_of(wanted),
           to_string(expected), name_of(view.dtype), to_string(view.shape));
    }
    checked_strides(view, "output");
  }

  std::optional<SetStates> initial;
  if (options.initial && all.count() > 0) {
    initial = initial_states(*this, *options.initial, std::min(all.count(), kSetsAtOnce));
  }
  bool complete = true;
  for (std::size_t i = 0; i < outputs.size() && all.count() > 0; ++i) {
    const OpRow& part = i < row->results ? row_of(row->parts[i]) : total_weight_of(*row);
    complete = write_result(all, initial, i, part, outputs[i]) && complete;
  }
  return complete;
}

}  // namespace tenfold::stream
