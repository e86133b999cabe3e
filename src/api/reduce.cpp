#include "tenfold/reduce.hpp"

#include "cpu/execute.hpp"
#include "cpu/instruction_sets.hpp"

namespace tenfold {

void reduce(Op op, const View& input, const Axes& axes, const MutableView& output,
            const Options& options) {
  const cpu::Program program(op, input, axes, output, options, cpu::active_table());
  cpu::execute(program, input.data, output.data, options.executor);
}

struct Plan::Prepared {
  cpu::Program program;
  Executor* executor;
};

Plan::Plan(Op op, const View& input, const Axes& axes, const MutableView& output,
           const Options& options)
    : prepared_(new Prepared{{op, input, axes, output, options, cpu::active_table()},
                             options.executor}) {}

void Plan::execute(const void* input, void* output) const {
  cpu::execute(prepared_->program, input, output, prepared_->executor);
}

std::string Plan::explain() const { return cpu::explain(prepared_->program, prepared_->executor); }

}  // namespace tenfold
