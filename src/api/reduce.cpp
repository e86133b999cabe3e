#include "tenfold/reduce.hpp"

#include "api/calls.hpp"
#include "core/fail.hpp"
#include "cpu/execute.hpp"
#include "cuda/runtime.hpp"

namespace tenfold {
namespace {

Op checked(Op op, bool has_second_output) {
  const OpRow& row = row_of(op);
  if (has_second_output ? row.form != Form::two_results : !is_simple(row)) {
    fail(ErrorCode::invalid_argument, "{} has {}", row.name,
         has_second_output ? "no second result"
                           : "a function of its own, since it is no plain reduction");
  }
  return op;
}

bool run(const cpu::Program& program, const cpu::Tensors& tensors, Executor* executor) {
  const bool starved = cpu::execute(program, tensors, executor);
  if (starved && program.problem.row->result == ResultRule::index)
    fail(ErrorCode::empty_reduction, "All-NaN slice encountered");
  return starved;
}

}  // namespace

bool api::reduce_one(Op op, const View& input, const Axes& axes, const MutableView& output,
                     const MutableView* second, const Options& options,
                     const cpu::KernelTable& table) {
  checked(op, second != nullptr);
  if (input.device.type == DeviceType::cuda) {
    const cuda::Program program(op, input, axes, output, options);
    cuda::enqueue(program, input.data, output.data, options.stream);
    return program.starves();
  }
  const cpu::Program program(op, input, axes, output, options, table, {.second_output = second});
  if (second != nullptr && second->data == output.data && program.problem.output_count > 0) {
    fail(ErrorCode::invalid_argument, "the two outputs of {} are the same memory", name_of(op));
  }
  return run(program,
             {input.data,
              {output.data, second != nullptr ? second->data : nullptr},
              options.mask ? options.mask->data : nullptr},
             options.executor);
}

void reduce(Op op, const View& input, const Axes& axes, const MutableView& output,
            const Options& options) {
  api::reduce_one(op, input, axes, output, nullptr, options);
}

struct Plan::Prepared {
  std::variant<cpu::Program, cuda::Program> program;
  Executor* executor;
  void* stream;
};

Plan::Plan(Op op, const View& input, const Axes& axes, const MutableView& output,
           const Options& options) {
  using Program = decltype(Prepared::program);
  checked(op, false);
  // NOLINTNEXTLINE(modernize-make-shared): it would move the program, which is large.
  prepared_.reset(new Prepared{
      input.device.type == DeviceType::cuda
          ? Program(std::in_place_type<cuda::Program>, op, input, axes, output, options)
          : Program(std::in_place_type<cpu::Program>, op, input, axes, output, options,
                    cpu::active_table()),
      options.executor, options.stream});
}

void Plan::execute(const void* input, void* output, const void* mask) const {
  if (const auto* program = std::get_if<cuda::Program>(&prepared_->program))
    return cuda::enqueue(*program, input, output, prepared_->stream);
  run(std::get<cpu::Program>(prepared_->program), {input, {output}, mask}, prepared_->executor);
}

std::string Plan::explain() const {
  if (const auto* program = std::get_if<cuda::Program>(&prepared_->program))
    return program->explain();
  return cpu::explain(std::get<cpu::Program>(prepared_->program), prepared_->executor);
}

}  // namespace tenfold
