#include "api/prepared_call.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <memory>
#include <new>

#include "algebra/empty_sets.hpp"
#include "core/blocks.hpp"
#include "core/fail.hpp"
#include "cpu/axes/execute.hpp"
#include "cpu/domains/exact_sums.hpp"
#include "cuda/runtime.hpp"

namespace tenfold::api {
namespace {

template <class Variant>
Variant back_end_for(const Call& call, const cpu::KernelTable& table) {
  if (call.device.type == DeviceType::cuda) return Variant(std::in_place_type<cuda::Program>, call);
  if (call.within) return Variant(std::in_place_type<cpu::WithinProgram>, call, table);
  if (call.selection && !call.series)
    return Variant(std::in_place_type<cpu::Selector>, call, table);
  if (call.series || call.needs_fold(*call.statistics[0]))
    return Variant(std::in_place_type<cpu::SeriesProgram>, call, table);
  if (call.epilogue != Epilogue::none)
    return Variant(std::in_place_type<cpu::Normalizer>, call, table);
  return Variant(std::in_place_type<cpu::Program>, call, table);
}

template <class Variant>
Outcome execute(const Variant& back_end, const Addresses& addresses, Executor* executor) {
  if (const auto* program = std::get_if<cpu::Program>(&back_end))
    return program->may_doubt ? cpu::execute_and_settle(*program, addresses, executor)
                              : cpu::execute(*program, addresses, executor);
  if (const auto* selector = std::get_if<cpu::Selector>(&back_end))
    return selector->execute(addresses, executor);
  if (const auto* program = std::get_if<cpu::SeriesProgram>(&back_end))
    return program->execute(addresses, executor);
  if (const auto* program = std::get_if<cpu::WithinProgram>(&back_end))
    return program->execute(addresses, executor);
  std::get<cpu::Normalizer>(back_end).execute(addresses, executor);
  return {};
}

template <class Variant>
std::string explanation_of(const Variant& back_end, Executor* executor) {
  if (const auto* program = std::get_if<cpu::Program>(&back_end))
    return cpu::explain(*program, executor);
  if (const auto* program = std::get_if<cuda::Program>(&back_end)) return program->explain();
  if (const auto* selector = std::get_if<cpu::Selector>(&back_end)) return selector->explain();
  if (const auto* program = std::get_if<cpu::SeriesProgram>(&back_end)) return program->explain();
  if (const auto* program = std::get_if<cpu::WithinProgram>(&back_end)) return program->explain();
  return std::get<cpu::Normalizer>(back_end).explain();
}

/// The loops over an output's sets, without those over the results of a selection.
plan::Nest<1> sets_in(const Call& call, std::size_t output) {
  plan::Nest<1> loops;
  const bool keeps_axes = call.series && call.series->keeps_axes();
  const Dims& shape = keeps_axes ? call.series->extents : call.space.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && call.output_strides[axis] != 0)
      loops.insert(shape[axis], {call.offset_in_output(output, call.output_strides[axis])});
  }
  if (call.series && !keeps_axes)
    loops.insert(call.series->sets, {call.offset_in_output(output, call.series->set_stride)});
  return loops;
}

/// Copies an output's elements. The bytes between them are not the output's.
void copy_output(const Call& call, std::size_t output, const std::byte* from, std::byte* to) {
  const auto size = static_cast<std::int64_t>(size_of(call.outputs[output].dtype));
  plan::Nest<1> loops = sets_in(call, output);
  if (call.selection) {
    loops.insert(call.selection->results,
                 {call.offset_in_output(output, call.selection->result_stride)});
  }
  loops.merge();
  const bool is_adjacent = loops[0].strides[0] == size;
  const auto bytes = static_cast<std::size_t>(is_adjacent ? loops[0].extent * size : size);
  plan::for_each_index(loops, is_adjacent ? 1 : 0, {}, [&](const plan::Offsets<1>& at) {
    std::memcpy(to + at[0], from + at[0], bytes);
  });
}

/// Turns what the part for presence wrote into the marks of missing results, for every quantile.
void mark_missing(const Call& call, std::byte* marks) {
  const std::size_t output = call.outputs.size() - 1;
  plan::Nest<1> loops = sets_in(call, output);
  loops.merge();
  const std::int64_t count = loops[0].extent;
  const std::int64_t step = loops[0].strides[0];
  const bool has_no_gaps = call.series && call.series->has_fill_value;
  // The first quantile's marks are read for all the others, so they change last.
  for (std::int64_t q = call.selection ? call.selection->results : 1; q-- > 0;) {
    const std::int64_t shift =
        call.selection ? q * call.offset_in_output(output, call.selection->result_stride) : 0;
    plan::for_each_index(loops, 1, {}, [=](const plan::Offsets<1>& at) {
      std::byte* first = marks + at[0];
      for (std::int64_t i = 0; i < count; ++i)
        first[shift + i * step] = has_no_gaps ? std::byte{0} : first[i * step] ^ std::byte{1};
    });
  }
}

bool has_elements(const Storage& tensor) { return tensor.span.end > tensor.span.begin; }

}  // namespace

PreparedCall::PreparedCall(List<Op> ops, List<View> operands, const Axes& axes,
                           List<MutableView> outputs, const Options& options,
                           const cpu::KernelTable& table)
    : call_(ops, operands, axes, outputs, options),
      parts_(parts_for(call_, table)),
      back_end_(parts_.empty() ? back_end_for<BackEnd>(call_, table) : BackEnd()),
      executor_(options.executor),
      stream_(options.stream) {
  if (auto part = about_own_mean(call_); part && has_elements(call_.outputs[0]))
    about_own_mean_.emplace(std::move(*part), table);
}

PreparedCall::Part::Part(CallPart part, const cpu::KernelTable& table)
    : CallPart(std::move(part)), back_end(back_end_for<BackEnd>(call, table)) {}

std::list<PreparedCall::Part> PreparedCall::parts_for(const Call& call,
                                                      const cpu::KernelTable& table) {
  std::list<Part> parts;
  if (call.device.type == DeviceType::cuda) return parts;
  for (CallPart& part : parts_of(call)) parts.emplace_back(std::move(part), table);
  return parts;
}

Outcome PreparedCall::run(Addresses addresses, Executor* executor) const {
  call_.arrange(addresses.inputs);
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
  if (call_.marks_missing) return {};
  for (std::uint32_t rest = outcome.too_few; rest != 0; rest &= rest - 1) {
    refuse_missing_index(*call_.statistics[std::countr_zero(rest)], call_.name,
                         call_.mask ? Emptied::by_mask : Emptied::by_nan);
  }
  return outcome;
}

Outcome PreparedCall::run_on_cpu(const Addresses& addresses, Executor* executor) const {
  const Outcome outcome =
      parts_.empty() ? execute(back_end_, addresses, executor) : run_parts(addresses, executor);
  if (about_own_mean_) agree_with(*about_own_mean_, addresses, executor);
  return outcome;
}

/// As in NumPy, a set's own mean gives the same bits whether it is passed or not. Two results this
/// close differ only by their roundings, and either is within the bound.
void PreparedCall::agree_with(const Part& own_mean, const Addresses& addresses,
                              Executor* executor) const {
  constexpr double kRoundings = 0x1p-50;
  const ByteSpan span = call_.outputs[0].span;
  const auto buffer = std::make_unique_for_overwrite<double[]>(
      static_cast<std::size_t>(span.end - span.begin) / 8 + 1);
  void* const own[] = {reinterpret_cast<std::byte*>(buffer.get()) - span.begin};
  execute(own_mean.back_end, {addresses.inputs, own}, executor);
  plan::for_each_index(sets_in(call_, 0), 0, {}, [&](const plan::Offsets<1>& at) {
    std::byte* result = static_cast<std::byte*>(addresses.outputs[0]) + at[0];
    const auto plain = read_element<double>(static_cast<const std::byte*>(own[0]) + at[0]);
    if (std::abs(read_element<double>(result) - plain) < kRoundings * plain)
      std::memcpy(result, &plain, sizeof plain);
  });
}

Outcome PreparedCall::run_parts(const Addresses& addresses, Executor* executor) const {
  Outcome outcome;
  for (const Part& part : parts_) {
    if (call_.selection && call_.selection->results == 0 && !part.call.selection) continue;
    PerAxis<std::uint32_t> bits;
    PerAxis<void*> outputs;
    for (std::size_t i = 0; i < addresses.outputs.size(); ++i) {
      if ((part.outputs >> i & 1U) == 0) continue;
      bits.push_back(1U << i);
      outputs.push_back(static_cast<std::byte*>(addresses.outputs[i]) + part.output_offset);
    }
    const Outcome own =
        execute(part.back_end, {part.inputs_from(addresses.inputs), outputs}, executor);
    for (std::size_t i = 0; i < bits.size() && !call_.series; ++i)
      outcome.too_few |= (own.too_few >> i & 1U) * bits[i];
  }
  const bool has_blocks = call_.series && call_.series->kind == SetKind::blocks;
  for (std::size_t i = 0; has_blocks && i < call_.statistics.size(); ++i) {
    if (gives_index(*call_.statistics[i]))
      renumber_places_in_blocks(call_, i, static_cast<std::byte*>(addresses.outputs[i]));
  }
  if (call_.marks_missing && has_elements(call_.outputs[0]))
    mark_missing(call_, static_cast<std::byte*>(addresses.outputs.back()));
  return outcome;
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
  for (std::size_t i = 0; i < aside.size() && has_elements(call_.outputs[i]); ++i) {
    copy_output(call_, i, static_cast<const std::byte*>(aside[i]),
                static_cast<std::byte*>(addresses.outputs[i]));
  }
  return outcome;
}

std::string PreparedCall::explain() const {
  if (parts_.empty()) return explanation_of(back_end_, executor_);
  std::string text;
  for (const Part& part : parts_) text += explanation_of(part.back_end, executor_);
  return text;
}

Outcome evaluate_on(const cpu::KernelTable& table, List<Op> ops, List<View> operands,
                    const Axes& axes, List<MutableView> outputs, const Options& options) {
  const PreparedCall prepared(ops, operands, axes, outputs, options, table);
  PerAxis<void*> addresses;
  for (const MutableView& output : outputs) addresses.push_back(output.data);
  return prepared.run({inputs_of(operands, options), addresses});
}

}  // namespace tenfold::api
