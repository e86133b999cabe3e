#include "cuda/program.hpp"

#include "core/fail.hpp"
#include "cuda/dispatch.hpp"

namespace tenfold::cuda {
namespace {

Op checked(Op op, const Options& options) {
  const OpRow& row = row_of(op);
  if (row.form != Form::plain || row.result == ResultRule::count || options.mask) {
    fail(ErrorCode::unsupported_op, "{}{} runs only on the CPU", row.name,
         options.mask ? " with a mask" : "");
  }
  return op;
}

std::uint64_t bits_of(const Scalar& value, DType dtype) {
  return std::bit_cast<std::uint64_t>(to_element(value, dtype));
}

std::uint64_t start_of(const Problem& problem) {
  if (problem.initial) return std::bit_cast<std::uint64_t>(*problem.initial);
  const AccumulatorKind kind = problem.row->accumulator;
  const DType dtype = problem.input_dtype;
  if (!takes_initial(*problem.row)) return kind == AccumulatorKind::all ? 1 : 0;
  if (is_float(dtype))
    return bits_of(kind == AccumulatorKind::minimum ? kInfinity : -kInfinity, dtype);
  return kind == AccumulatorKind::minimum ? integer_range(dtype).highest
                                          : static_cast<std::uint64_t>(integer_range(dtype).lowest);
}

Parameters parameters_of(const Problem& problem) {
  const DType input = problem.input_dtype;
  const DType output = problem.output_dtype;
  return {.map = problem.row->map,
          .accumulator = problem.row->accumulator,
          .finisher = problem.row->finisher,
          .set_size = problem.set_size,
          .correction = problem.correction,
          .last = problem.last,
          .input = input,
          .sign_bit = is_float(input) || is_signed_integer(input)
                          ? std::uint64_t{1} << (8 * size_of(input) - 1)
                          : 0,
          .infinity = is_float(input) ? bits_of(kInfinity, input) : 0,
          .start = start_of(problem),
          .output = output,
          .output_bytes = static_cast<int>(size_of(output)),
          .output_range = is_float(output) ? IntegerRange{} : integer_range(output),
          .output_swapped = problem.output_swapped};
}

}  // namespace

Program::Program(Op op, const View& input, const Axes& axes, const MutableView& output,
                 const Options& options)
    : device(input.device.index),
      problem(checked(op, options), input, axes, output, options, {.device = input.device}),
      layout(problem),
      sizes(visit_accumulator(
          problem, []<class Accumulator, class T>() { return sizes_of<Accumulator, T>(); })),
      parameters(parameters_of(problem)) {}

Stages Program::stages_for(const void* input, const void* output) const {
  if (problem.output_count > 0 && (output == nullptr || (input == nullptr && problem.set_size > 0)))
    fail(ErrorCode::invalid_argument, "the data of the input or the output is null");
  return {problem, layout, sizes, overlap(input, problem.input_span, output, problem.output_span)};
}

Jobs Program::jobs(const Stages& stages, const void* input, void* output, void* scratch) const {
  auto alignment = reinterpret_cast<std::uintptr_t>(input);
  for (const plan::LoopList* loops : {&layout.kept, &layout.reduced}) {
    for (const plan::Loop& loop : *loops) alignment |= static_cast<std::uintptr_t>(loop.stride);
  }
  const bool bytewise =
      problem.input_swapped || alignment % static_cast<unsigned>(sizes.element_bytes) != 0;
  std::byte* results = static_cast<std::byte*>(output) + layout.output_offset;
  auto* states = static_cast<std::byte*>(scratch);
  Jobs all = {{stages.first, parameters, static_cast<const std::byte*>(input) + layout.input_offset,
               stages.second ? states : results, bytewise, problem.input_swapped}};
  if (stages.second) all.second = {*stages.second, parameters, states, results, false, false};
  return all;
}

bool Program::starves() const {
  return takes_correction(*problem.row) && problem.output_count > 0 &&
         (problem.set_size == 0 || static_cast<double>(problem.set_size) <= problem.correction);
}

std::string Program::explain() const {
  const Stages stages(problem, layout, sizes, false);
  const Launch& launch = stages.first;
  return formatted(
      "{} of {} {} on CUDA device {}\nkernel: {}, with {} threads for each {}\ngrid: {} tiles by "
      "{} slices{}\n",
      problem.row->name, name_of(problem.input_dtype), to_string(problem.shape), device,
      launch.folds > 1 ? "narrow columns"
      : launch.across  ? "columns"
                       : "rows",
      launch.lanes, launch.across ? "pack of columns" : "row", launch.tiles, launch.slices,
      stages.second
          ? formatted(", and a second launch over {} bytes of states", stages.scratch_bytes)
          : "");
}

}  // namespace tenfold::cuda
