#include "cli/fold_command.hpp"

#include "cli/initial_term.hpp"
#include "cli/operands.hpp"
#include "cli/output.hpp"
#include "cli/progress.hpp"
#include "core/op_table.hpp"
#include "tenfold/accumulator.hpp"
#include "tenfold/reduce.hpp"

namespace tenfold::cli {
namespace {

/// Shards are accumulated for this many outputs at a time, which bounds the memory of the states.
constexpr std::int64_t kSetsAtOnce = std::int64_t{1} << 17U;

class FoldJob {
 public:
  explicit FoldJob(const ReduceArguments& arguments)
      : arguments_(arguments),
        ops_(arguments.ops),
        operands_(arguments),
        axes_(operands_.axes()),
        progress_(arguments.op_names),
        outputs_(arguments.outputs) {
    const npy::Layout& whole = operands_.whole();
    const Dims shape = result_shape(whole.shape, axes_, arguments.keepdims);
    for (const Op op : ops_) {
      const OpRow& row = row_of(op);
      const bool asks = arguments.dtype && takes_dtype_in(ops_, row);
      const DType dtype = asks ? *arguments.dtype : result_dtype(op, whole.dtype);
      about(arguments.inputs[0], [&] { check_result_dtype(row, whole.dtype, dtype); });
      if (arguments.initial && InitialTerm::suits(ops_))
        term_.emplace(row, *arguments.initial, dtype, wraps());
      for (std::size_t i = 0; i < row.results; ++i) {
        outputs_.add({i == 0 ? dtype : second_dtype(row, dtype), shape, whole.fortran_order},
                     ops_.size() > 1 ? name_of(row.parts[i]) : "");
      }
    }
  }

  void run() {
    if (operands_.splits_sets()) {
      plan::for_each_slab(operands_.whole().shape, operands_.reduced(), kSetsAtOnce,
                          [&](const plan::Slab& slab) {
                            fill(slab, [&](const Results& results) { accumulate(slab, results); });
                          });
    } else {
      operands_.for_each([&](const Part& part) {
        fill(part.place, [&](const Results& results) { reduce_alone(part, results); });
      });
    }
    outputs_.deliver();
  }

 private:
  using Results = std::vector<MutableView>;

  [[nodiscard]] bool wraps() const { return arguments_.dtype.has_value(); }

  /// Has `fold` find the results of a slab.
  template <class Fold>
  void fill(const plan::Slab& slab, const Fold& fold) {
    const Results results = outputs_.in(slab, axes_);
    if (!term_) return fold(results);
    const Dense totals({term_->wide(), results[0].shape, operands_.whole().fortran_order});
    fold(Results{totals.view()});
    term_->join(totals, results[0]);
  }

  void reduce_alone(const Part& part, const Results& results) {
    evaluate(ops_, part.input, axes_, results,
             {.last = arguments_.last,
              .initial = term_ ? std::nullopt : arguments_.initial,
              .executor = &progress_,
              .correction = arguments_.correction,
              .mask = part.mask,
              .wrap = wraps()});
  }

  void accumulate(const plan::Slab& slab, const Results& results) {
    std::vector<Accumulator> accumulators;
    for (std::size_t next = 0; const Op op : ops_) {
      const Parameter parameter = parameter_of(row_of(op));
      const AccumulatorOptions options = {
          .dtype = results[next].dtype,
          .last = parameter == Parameter::last && arguments_.last,
          .initial = parameter == Parameter::initial ? arguments_.initial : std::nullopt,
          .correction = parameter == Parameter::correction ? arguments_.correction : 0,
          .wrap = wraps()};
      accumulators.emplace_back(op, axes_, options);
      next += row_of(op).results;
    }
    operands_.for_each_in(slab, [&](const Part& part) {
      for (Accumulator& accumulator : accumulators)
        accumulator.update(part.input, {.mask = part.mask, .executor = &progress_});
    });
    for (const MutableView* own = results.data(); const Accumulator& accumulator : accumulators) {
      const std::size_t count = row_of(accumulator.op()).results;
      count > 1 ? accumulator.result(own[0], own[1]) : accumulator.result(own[0]);
      own += count;
    }
  }

  const ReduceArguments& arguments_;
  const std::vector<Op>& ops_;
  Operands operands_;
  Axes axes_;
  Progress progress_;
  Outputs outputs_;
  std::optional<InitialTerm> term_;
};

}  // namespace

void run_folds(const ReduceArguments& arguments) { FoldJob(arguments).run(); }

}  // namespace tenfold::cli
