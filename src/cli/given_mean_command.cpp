#include "cli/given_mean_command.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cli/counted.hpp"
#include "cli/output.hpp"
#include "cli/progress.hpp"

namespace tenfold::cli {
namespace {

/// It takes the steps of Python's `about_given_mean`, so that both give the same bits.
class GivenMeanJob {
 public:
  explicit GivenMeanJob(const ReduceArguments& arguments)
      : arguments_(arguments),
        row_(row_of(arguments.ops[0])),
        operands_(arguments),
        axes_(operands_.axes()),
        progress_(arguments.op_names),
        outputs_(arguments.outputs) {
    const npy::Layout& whole = operands_.whole();
    const DType dtype = arguments.dtype.value_or(result_dtype(row_.op, whole.dtype));
    about(arguments.inputs[0], [&] { check_result_dtype(row_, whole.dtype, dtype); });
    outputs_.add(
        {dtype, result_shape(whole.shape, axes_, arguments.keepdims), whole.fortran_order});
  }

  void run() {
    // An accumulator takes only one operand.
    operands_.make_sets_whole();
    // If the means are the sets' own, they are measured from as they were before they were rounded.
    const auto& mean = operands_.mean();
    bool are_own = mean && mean->view.shape == result_shape(operands_.whole().shape, axes_, true);
    operands_.for_each([&](const Part& part) { are_own = are_own && has_own_means(part); });
    operands_.for_each([&](const Part& part) {
      const MutableView result = outputs_.in(part.place, axes_)[0];
      if (!are_own) return measure(part, result);
      reduce(row_.op, part.input, axes_, result,
             {.executor = &progress_, .correction = arguments_.correction, .mask = part.mask});
    });
    outputs_.deliver();
  }

 private:
  /// Room for one number for each set.
  [[nodiscard]] Dense for_sets(const Part& part, DType dtype) const {
    return Dense(
        {dtype, result_shape(part.input.shape, axes_, true), operands_.whole().fortran_order});
  }

  [[nodiscard]] bool has_own_means(const Part& part) {
    const Op op = row_.elements == Elements::not_nan ? Op::nanmean : Op::mean;
    const Dense own = for_sets(part, result_dtype(op, part.input.dtype));
    reduce(op, part.input, axes_, own.view(), {.executor = &progress_, .mask = part.mask});
    View given = part.mean.value_or(View());
    given.shape = own.view().shape;
    const Dense wide_own = for_sets(part, DType::float64);
    const Dense wide_given = for_sets(part, DType::float64);
    convert(own.view(), wide_own.view());
    convert(given, wide_given.view());
    // The mean of an empty set is NaN, which equals nothing.
    return std::ranges::equal(wide_own.elements<double>(), wide_given.elements<double>());
  }

  void measure(const Part& part, const MutableView& result) {
    const Counted counted(row_, part);
    const Dense counts = for_sets(part, DType::int64);
    const Dense squares = for_sets(part, DType::float64);
    reduce(Op::count_nonzero, counted.mask().value_or(all_true(part.input.shape)), axes_,
           counts.view(), {.executor = &progress_});
    evaluate(Op::squared_distance, {part.input, part.mean.value_or(View())}, axes_, squares.view(),
             {.executor = &progress_, .mask = counted.mask()});
    // With too few elements, NumPy's var divides by zero and its nanvar gives NaN.
    const double too_few =
        row_.elements == Elements::not_nan ? std::numeric_limits<double>::quiet_NaN() : 0;
    const std::int64_t* count = counts.elements<std::int64_t>().data();
    for (double& each : squares.elements<double>()) {
      const double freedom = static_cast<double>(*count++) - arguments_.correction;
      each /= freedom > 0 ? freedom : too_few;
      if (row_.finisher == Finisher::deviation) each = std::sqrt(each);
    }
    convert(squares.view(), result);
  }

  const ReduceArguments& arguments_;
  const OpRow& row_;
  Operands operands_;
  Axes axes_;
  Progress progress_;
  Outputs outputs_;
};

}  // namespace

void run_with_given_mean(const ReduceArguments& arguments) { GivenMeanJob(arguments).run(); }

}  // namespace tenfold::cli
