#include "cli/reduce_command.hpp"

#include "cli/average_command.hpp"
#include "cli/fold_command.hpp"
#include "cli/given_mean_command.hpp"
#include "cli/select_command.hpp"
#include "tenfold/tenfold.hpp"

namespace tenfold::cli {

void run_reduce(ReduceArguments arguments) {
  set_num_threads(arguments.threads);
  const OpRow& row = row_of(arguments.ops[0]);
  if (selects(row)) return run_selection(arguments);
  if (arguments.mean.path) return run_with_given_mean(arguments);
  if (is_weighted_mean(row)) {
    if (arguments.weights.path || arguments.returned) return run_average(arguments);
    arguments.ops = {row.elements == Elements::not_nan ? Op::nanmean : Op::mean};
  }
  run_folds(arguments);
}

}  // namespace tenfold::cli
