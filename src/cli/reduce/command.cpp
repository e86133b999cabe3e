#include "cli/reduce/command.hpp"

#include "cli/reduce/folds.hpp"
#include "cli/reduce/histogram.hpp"
#include "cli/reduce/selection.hpp"
#include "tenfold/tenfold.hpp"

namespace tenfold::cli {

void run_reduce(ReduceArguments arguments) {
  set_num_threads(arguments.threads);
  const OpRow& row = row_of(arguments.ops[0]);
  if (selects(row)) return run_selection(arguments);
  if (has_bins(row)) return run_histogram(arguments);
  if (is_weighted(row) && !arguments.weights.path && !arguments.returned)
    arguments.ops = {row.elements == Elements::not_nan ? Op::nanmean : Op::mean};
  run_folds(arguments);
}

}  // namespace tenfold::cli
