#include "api/prepared_call.hpp"

#include <bit>
#include <cstring>
#include <memory>
#include <new>

#include "algebra/empty_sets.hpp"
#include "core/fail.hpp"
#include "cpu/axes/execute.hpp"
#include "cuda/runtime.hpp"

namespace tenfold::api {
namespace {

template <class Variant>
Variant back_end_for(const Call& call, const cpu::KernelTable& table) {
  if (call.device.type == DeviceType::cuda) return Variant(std::in_place_type<cuda::Program>, call);
  if (call.series) return Variant(std::in_place_type<cpu::SeriesProgram>, call, table);
  if (call.selection) return Variant(std::in_place_type<cpu::Selector>, call, table);
  if (call.epilogue != Epilogue::none)
    return Variant(std::in_place_type<cpu::Normalizer>, call, table);
  return Variant(std::in_place_type<cpu::Program>, call, table);
}

/// Copies an output's elements. The bytes between them are not the output's.
void copy_output(const Call& call, std::size_t output, const std::byte* from, std::byte* to) {
  const auto size = static_cast<std::int64_t>(size_of(call.outputs[output].dtype));
  plan::Nest<1> loops;
  for (std::size_t axis = 0; axis < call.domain.shape.size(); ++axis) {
    if (call.domain.shape[axis] > 1 && call.output_strides[axis] != 0)
      loops.insert(call.domain.shape[axis],
                   {call.offset_in_output(output, call.output_strides[axis])});
  }
  if (call.selection) {
    loops.insert(call.selection->results,
                 {call.offset_in_output(output, call.selection->result_stride)});
  }
  if (call.series)
    loops.insert(call.series->sets, {call.offset_in_output(output, call.series->set_stride)});
  loops.merge();
  const bool is_adjacent = loops[0].strides[0] == size;
  const auto bytes = static_cast<std::size_t>(is_adjacent ? loops[0].extent * size : size);
  plan::for_each_index(loops, is_adjacent ? 1 : 0, {}, [&](const plan::Offsets<1>& at) {
    std::memcpy(to + at[0], from + at[0], bytes);
  });
}

}  // namespace

PreparedCall::PreparedCall(List<Op> ops, List<View> operands, const Axes& axes,
                           List<MutableView> outputs, const Options& options,
                           const cpu::KernelTable& table)
    : call_(ops, operands, axes, outputs, options),
      back_end_(back_end_for<decltype(back_end_)>(call_, table)),
      executor_(options.executor),
      stream_(options.stream) {}

Outcome PreparedCall::run(Addresses addresses, Executor* executor) const {
  if (call_.operands_exchanged) std::swap(addresses.inputs.first, addresses.inputs.second);
  call_.check(addresses);
  if (const auto* program = std::get_if<cuda::Program>(&back_end_)) {
    cuda::enqueue(*program, addresses.inputs.first, addresses.outputs[0], stream_);
    return {program->too_few};
  }
  if (executor == nullptr) executor = executor_;
  Outcome outcome;
  try {
    outcome = call_.overwrites_inputs(addresses) ? run_aside(addresses, executor)
                                                 : run_on_cpu(addresses, executor);
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::out_of_memory, "out of memory for the buffers of {}", call_.name);
  }
  for (std::uint32_t rest = outcome.too_few; rest != 0; rest &= rest - 1) {
    refuse_missing_index(*call_.statistics[std::countr_zero(rest)], call_.name,
                         call_.mask ? Emptied::by_mask : Emptied::by_nan);
  }
  return outcome;
}

Outcome PreparedCall::run_on_cpu(const Addresses& addresses, Executor* executor) const {
  if (const auto* program = std::get_if<cpu::Program>(&back_end_))
    return cpu::execute(*program, addresses, executor);
  if (const auto* selector = std::get_if<cpu::Selector>(&back_end_))
    return selector->execute(addresses, executor);
  if (const auto* program = std::get_if<cpu::SeriesProgram>(&back_end_)) {
    program->execute(addresses, executor);
  } else {
    std::get<cpu::Normalizer>(back_end_).execute(addresses, executor);
  }
  return {};
}

/// Writes the results to buffers laid out like the outputs, and then copies them.
Outcome PreparedCall::run_aside(const Addresses& addresses, Executor* executor) const {
  std::array<std::unique_ptr<std::byte[]>, max_outputs> buffers;
  PerAxis<void*> aside;
  for (const Storage& output : call_.outputs) {
    auto& buffer = buffers[aside.size()] = std::make_unique_for_overwrite<std::byte[]>(
        static_cast<std::size_t>(output.span.end - output.span.begin));
    aside.push_back(buffer.get() - output.span.begin);
  }
  const Outcome outcome = run_on_cpu({addresses.inputs, aside}, executor);
  for (std::size_t i = 0; i < aside.size(); ++i) {
    copy_output(call_, i, static_cast<const std::byte*>(aside[i]),
                static_cast<std::byte*>(addresses.outputs[i]));
  }
  return outcome;
}

std::string PreparedCall::explain() const {
  if (const auto* program = std::get_if<cpu::Program>(&back_end_))
    return cpu::explain(*program, executor_);
  if (const auto* program = std::get_if<cuda::Program>(&back_end_)) return program->explain();
  if (const auto* selector = std::get_if<cpu::Selector>(&back_end_)) return selector->explain();
  if (const auto* program = std::get_if<cpu::SeriesProgram>(&back_end_)) return program->explain();
  return std::get<cpu::Normalizer>(back_end_).explain();
}

Outcome evaluate_on(const cpu::KernelTable& table, List<Op> ops, List<View> operands,
                    const Axes& axes, List<MutableView> outputs, const Options& options) {
  const PreparedCall prepared(ops, operands, axes, outputs, options, table);
  PerAxis<void*> addresses;
  for (const MutableView& output : outputs) addresses.push_back(output.data);
  return prepared.run({inputs_of(operands, options), addresses});
}

}  // namespace tenfold::api
