#include "cuda/program.hpp"

#include "algebra/empty_sets.hpp"
#include "core/fail.hpp"
#include "cuda/dispatch.hpp"

namespace tenfold::cuda {
namespace {

/// Whether the dtypes and the sets' size alone show that every result fits.
bool results_must_fit(const Call& call) {
  const OpRow& row = *call.statistics[0];
  const DType input = call.input.dtype;
  const DType output = call.outputs[0].dtype;
  if (!lets_caller_choose_dtype(row) || !is_integer(output)) return true;
  if (row.accumulator == AccumulatorKind::product) return input == DType::boolean;
  if (row.finisher == Finisher::divide_by_count) return input == output;
  return row.result == ResultRule::wide_integer &&
         limit_for_sums(row.map, input, call.space.set_size, output).excess == 0;
}

/// The kernels have one statistic of one operand, with no filter and no epilogue.
Call checked(const Call& call) {
  if (call.series)
    fail(ErrorCode::unsupported_op, "{} run only on the CPU", name_of(call.series->kind));
  if (call.within) fail(ErrorCode::unsupported_op, "groups run only on the CPU");
  if (is_float8(call.input.dtype))
    fail(ErrorCode::unsupported_dtype, "{} is read only on the CPU", name_of(call.input.dtype));
  const OpRow& row = *call.statistics[0];
  const bool has_reader =
      row.streams_by_reader && !call.needs_fold(row) && call.ticks == Ticks::none &&
      (row.map == Map::identity ||
       (row.accumulator == AccumulatorKind::sum && row.result != ResultRule::count));
  if (call.statistics.size() > 1 || !reduces_to_one_result(row) || row.elements != Elements::all ||
      !has_reader || call.mask) {
    fail(ErrorCode::unsupported_op, "{}{} runs only on the CPU", call.name,
         call.mask           ? " with a mask"
         : call.initial_term ? " with an initial value"
                             : "");
  }
  // The kernels wrap or saturate, and the call does not wait to learn whether they did.
  if (!call.wraps && !results_must_fit(call)) {
    fail(ErrorCode::unsupported_op,
         "only the CPU can tell whether {} of {} fits {}: ask for a float dtype, or let it wrap by "
         "naming an integer dtype (in C++ and C, with the option wrap)",
         call.name, name_of(call.input.dtype), name_of(call.outputs[0].dtype));
  }
  return call;
}

Parameters parameters_of(const Call& call) {
  const OpRow& row = *call.statistics[0];
  const DType input = call.input.dtype;
  const DType output = call.outputs[0].dtype;
  const bool compares_truths = output == DType::boolean || input == DType::boolean;
  Settings settings = settings_of(row, input, output);
  settings.set_size = call.space.set_size;
  settings.correction = call.correction;
  if (!lets_caller_choose_dtype(row)) {
    settings.order_flip = order_flip_for(seeks_least(row), compares_truths ? DType::int8 : input);
  } else if (row.map == Map::identity && is_signed_integer(input)) {
    // This is the bias of a `WideTotal`.
    settings.order_flip = std::uint64_t{1} << 63U;
  }
  return {.settings = settings,
          .map = row.map,
          .multiplies = row.accumulator == AccumulatorKind::product,
          .compares_truths = compares_truths,
          .last = call.last,
          .input = input,
          .sign_bit = is_float(input) || is_signed_integer(input)
                          ? std::uint64_t{1} << (8 * size_of(input) - 1)
                          : 0,
          .infinity = is_float(input) ? bits_of_infinity(input) : 0,
          .start = call.initial ? std::bit_cast<std::uint64_t>(*call.initial)
                                : neutral_element(row, input, false),
          .output = output,
          .output_bytes = static_cast<int>(size_of(output)),
          .output_swapped = call.outputs[0].swapped};
}

}  // namespace

Program::Program(const Call& call)
    : device(call.device.index),
      call(checked(call)),
      too_few(too_few_by_size(call)),
      layout(call),
      sizes(visit_accumulator(
          call, []<class Accumulator, class T>() { return sizes_of<Accumulator, T>(); })),
      parameters(parameters_of(call)) {}

Stages Program::stages_for(const void* input, const void* output) const {
  return {call, layout, sizes, overlap(input, call.input.span, output, call.outputs[0].span)};
}

Jobs Program::jobs(const Stages& stages, const void* input, void* output, void* scratch) const {
  auto alignment = reinterpret_cast<std::uintptr_t>(input);
  for (const plan::AxisNest* loops : {&layout.kept, &layout.reduced}) {
    for (const plan::AxisLoop& loop : *loops)
      alignment |= static_cast<std::uintptr_t>(loop.strides[plan::kInput]);
  }
  const bool bytewise =
      call.input.swapped || alignment % static_cast<unsigned>(sizes.element_bytes) != 0;
  std::byte* results = static_cast<std::byte*>(output) + layout.start[plan::kOutput];
  auto* states = static_cast<std::byte*>(scratch);
  Jobs all = {{stages.first, parameters,
               static_cast<const std::byte*>(input) + layout.start[plan::kInput],
               stages.second ? states : results, bytewise, call.input.swapped}};
  if (stages.second) all.second = {*stages.second, parameters, states, results, false, false};
  return all;
}

std::string Program::explain() const {
  const Stages stages(call, layout, sizes, false);
  const Launch& launch = stages.first;
  return formatted(
      "{} of {} {} on CUDA device {}\nkernel: {}, with {} threads for each {}\ngrid: {} tiles by "
      "{} slices{}\n",
      call.name, name_of(call.input.dtype), to_string(call.space.shape), device,
      launch.abreast > 1 ? "narrow columns"
      : launch.across    ? "columns"
                         : "rows",
      launch.lanes, launch.across ? "pack of columns" : "row", launch.tiles, launch.slices,
      stages.second
          ? formatted(", and a second launch over {} bytes of states", stages.scratch_bytes)
          : "");
}

}  // namespace tenfold::cuda
