#include "tenfold/reduce.hpp"

#include "api/prepared_call.hpp"
#include "core/fail.hpp"
#include "plan/tuning.hpp"

namespace tenfold {
namespace {

const cpu::KernelTable& table_for(List<View> operands) {
  std::int64_t most = 0;
  for (const View& operand : operands) most = std::max(most, element_count(operand.shape));
  const cpu::KernelTable& active = cpu::active_table();
  return most < tuning::kLeastWideElements ? cpu::with_narrower_vectors(active) : active;
}

}  // namespace

Outcome evaluate(List<Op> ops, List<View> operands, const Axes& axes, List<MutableView> outputs,
                 const Options& options) {
  return api::evaluate_on(table_for(operands), ops, operands, axes, outputs, options);
}

void reduce(Op op, const View& input, const Axes& axes, const MutableView& output,
            const Options& options) {
  if (const OpRow& row = row_of(op);
      !reduces_to_one_result(row) && !(selects(row) && row.results == 1) && !has_bins(row)) {
    fail(ErrorCode::invalid_argument,
         "{} has a function of its own, since it is no plain reduction", name_of(op));
  }
  evaluate(op, input, axes, output, options);
}

struct Plan::Prepared : api::PreparedCall {
  using PreparedCall::PreparedCall;
};

Plan::Plan(Op op, const View& input, const Axes& axes, const MutableView& output,
           const Options& options)
    : Plan(List(op), List(input), axes, List(output), options) {}

Plan::Plan(List<Op> ops, List<View> operands, const Axes& axes, List<MutableView> outputs,
           const Options& options)
    : prepared_(
          std::make_shared<Prepared>(ops, operands, axes, outputs, options, table_for(operands))) {}

Outcome Plan::run(const Inputs& inputs, List<void*> outputs, Executor* executor) const {
  return prepared_->run({inputs, outputs}, executor);
}

void Plan::execute(const void* input, void* output, const void* mask) const {
  run({.first = input, .mask = mask}, output);
}

std::string Plan::explain() const { return prepared_->explain(); }

}  // namespace tenfold
