#include "cli/average_command.hpp"

#include "cli/counted.hpp"
#include "cli/output.hpp"
#include "cli/progress.hpp"

namespace tenfold::cli {

void run_average(const ReduceArguments& arguments) {
  const OpRow& row = row_of(arguments.ops[0]);
  Operands operands(arguments);
  const npy::Layout& whole = operands.whole();
  const Axes& axes = operands.axes();
  const DType of_weights = operands.weights() ? operands.weights()->view.dtype : DType::boolean;
  const DType dtype = arguments.dtype.value_or(result_dtype(row.op, whole.dtype, of_weights));
  about(arguments.inputs[0],
        [&] { check_result_dtype(row, common_dtype(whole.dtype, of_weights), dtype); });
  const npy::Layout layout = {dtype, result_shape(whole.shape, axes, arguments.keepdims),
                              whole.fortran_order};
  Outputs outputs(arguments.outputs);
  outputs.add(layout, arguments.returned ? row.name : "");
  if (arguments.returned) outputs.add(layout, "sum_of_weights");

  // An accumulator takes only one operand.
  operands.make_sets_whole();
  Progress progress(arguments.op_names);
  operands.for_each([&](const Part& part) {
    const std::vector<MutableView> results = outputs.in(part.place, axes);
    const View weights = part.weights.value_or(all_true(part.input.shape));
    const Outcome outcome = evaluate(row.op, {part.input, weights}, axes, results[0],
                                     {.executor = &progress, .mask = part.mask});
    if (outcome.too_few != 0 && row.elements == Elements::all) {
      fail(ErrorCode::invalid_argument,
           "the weights of some result add to zero; nanaverage gives NaN or infinity there");
    }
    if (!arguments.returned) return;
    const Counted counted(row, part);
    reduce(Op::sum, weights, axes, results[1], {.executor = &progress, .mask = counted.mask()});
  });
  outputs.deliver();
}

}  // namespace tenfold::cli
