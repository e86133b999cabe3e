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

/// The state of the `initial` element alone, for each of `count` sets.
SetStates initial_states(const cpu::StreamKernels& kernels, const Scalar& initial, DType input,
                         std::size_t count) {
  SetStates states(kernels, count);
  Element wide = {};
  cpu::active_table().converter(input, kernels.chunk_dtypes[0])(to_element(initial, input).data(),
                                                                1, wide.data());
  for (std::size_t plane = 0; plane < kernels.chunk_planes; ++plane) {
    for (std::size_t set = 0; set < count; ++set)
      std::memcpy(states.address(plane, set), wide.data(), wide.size());
  }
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
  std::vector<std::byte> finished(2 * std::min(states.count(), kSetsAtOnce) * sizeof(Element));
  std::byte* converted = finished.data() + finished.size() / 2;
  bool complete = true;
  for (std::int64_t number = 0; number < loops.boxes(); ++number) {
    check_interrupt();
    const plan::Box<2> box(loops, number);
    const auto count = static_cast<std::size_t>(box.size);
    const auto length = static_cast<std::size_t>(box.extents[0]);
    SetStates some(states.kernels(), count);
    some.assign(0, states, static_cast<std::size_t>(box.offsets[0]), count);
    if (initial) some.merge(0, *initial, 0, count);
    if (some.has_overflow()) refuse_overflow(statistic.name, output.dtype);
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
  if (outputs.size() != row->results) {
    fail(ErrorCode::invalid_argument, "{} has {}", row->name,
         row->results == 1 ? "one result" : "two results");
  }
  const DefaultFloatMode mode;
  if (row->result == ResultRule::index && all.has_too_few(*row))
    refuse_missing_index(*row, row->name,
                         skips_nan(*row, input_dtype()) ? Emptied::somehow : Emptied::by_shape);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const MutableView& view = outputs[i];
    const DType wanted = i == 0 ? first_dtype : second_dtype(*row, first_dtype);
    const Dims expected = result_shape(shape, axes, view.shape.size() == shape.size());
    if (view.dtype != wanted || view.shape != expected ||
        (view.data == nullptr && all.count() > 0)) {
      fail(view.dtype != wanted ? ErrorCode::unsupported_dtype : ErrorCode::shape_mismatch,
           "the output must have data, of {} {}, but is {} {}", name_of(wanted),
           to_string(expected), name_of(view.dtype), to_string(view.shape));
    }
    checked_strides(view, "output");
  }

  std::optional<SetStates> initial;
  if (options.initial) {
    initial = initial_states(all.kernels(), *options.initial, read_as(input_dtype()),
                             std::min(all.count(), kSetsAtOnce));
  }
  bool complete = true;
  for (std::size_t i = 0; i < outputs.size() && all.count() > 0; ++i)
    complete = write_result(all, initial, i, row_of(row->parts[i]), outputs[i]) && complete;
  return complete;
}

}  // namespace tenfold::stream
