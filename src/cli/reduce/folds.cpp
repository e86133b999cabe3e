#include "cli/reduce/folds.hpp"

#include "cli/reduce/operands.hpp"
#include "cli/reduce/output.hpp"
#include "cli/reduce/progress.hpp"
#include "core/op_table.hpp"
#include "tenfold/accumulator.hpp"
#include "tenfold/reduce.hpp"
#include "tenfold/results.hpp"

namespace tenfold::cli {
namespace {

/// Shards are accumulated for this many outputs at a time, which bounds the memory of the states.
constexpr std::int64_t kSetsAtOnce = std::int64_t{1} << 17U;

class FoldJob {
 public:
  explicit FoldJob(const ReduceArguments& arguments)
      : ops_(arguments.ops),
        input_is_second_(arguments.first.path.has_value()),
        operands_(arguments),
        axes_(operands_.axes()),
        progress_(arguments.op_names),
        outputs_(arguments.outputs),
        options_{.last = arguments.last,
                 .initial = arguments.initial,
                 .executor = &progress_,
                 .correction = arguments.correction,
                 .wrap = arguments.dtype.has_value(),
                 .returned = arguments.returned,
                 .unbiased = arguments.unbiased,
                 .pearson = arguments.pearson} {
    const npy::Layout& whole = operands_.whole();
    const Part all = operands_.outline();
    std::vector<std::string_view> labels;
    for (const Op op : ops_) {
      for (const Op part : std::span(row_of(op).parts).first(row_of(op).results))
        labels.push_back(ops_.size() > 1 || arguments.returned ||
                                 (all.other && row_of(op).results > 1)
                             ? name_of(part)
                             : "");
    }
    labels.emplace_back("sum_of_weights");
    outputs_.add(about(arguments.inputs[0],
                       [&] {
                         return describe_results(ops_, operands_of(all), axes_, options_for(all),
                                                 {arguments.keepdims, arguments.dtype});
                       }),
                 whole.fortran_order, labels);
  }

  void run() {
    // An accumulator takes no mean.
    if (operands_.mean()) operands_.make_sets_whole();
    if (operands_.splits_sets()) {
      plan::for_each_slab(operands_.whole().shape, operands_.reduced(), kSetsAtOnce,
                          [&](const plan::Slab& slab) { accumulate(slab); });
    } else {
      operands_.for_each([&](const Part& part) { reduce_alone(part); });
    }
    outputs_.deliver();
  }

 private:
  /// A weighted mean that is given no weights has weights of 1, which take no memory.
  [[nodiscard]] std::vector<View> operands_of(const Part& part) const {
    static constexpr bool kOne = true;
    if (part.other) {
      return input_is_second_ ? std::vector{*part.other, part.input}
                              : std::vector{part.input, *part.other};
    }
    if (!is_weighted(row_of(ops_[0]))) return {part.input};
    return {part.input, part.weights.value_or(View{&kOne, DType::boolean})};
  }

  void check_weights(bool has_enough) const {
    const OpRow& row = row_of(ops_[0]);
    if (has_enough || !is_weighted(row) || row.elements != Elements::all) return;
    fail(ErrorCode::invalid_argument,
         "the weights of some result add to zero; nanaverage gives NaN or infinity there");
  }

  [[nodiscard]] Options options_for(const Part& part) const {
    Options options = options_;
    options.mask = part.mask;
    options.mean = part.mean;
    if (is_read_by(ops_, Option::weight)) options.weight = part.weights;
    return options;
  }

  void reduce_alone(const Part& part) const {
    const Outcome outcome =
        evaluate(ops_, operands_of(part), axes_, outputs_.in(part.place, axes_), options_for(part));
    check_weights(outcome.too_few == 0);
  }

  [[nodiscard]] Accumulator accumulator_for(const OpRow& row, DType dtype) const {
    const auto reads = [&row](Option option) { return row.options.has(option); };
    const bool takes_initial = reads(Option::initial) && (row.is_extreme || ops_.size() == 1);
    return {row.op,
            axes_,
            {.dtype = dtype,
             .last = reads(Option::last) && options_.last,
             .initial = takes_initial ? options_.initial : std::nullopt,
             .correction = reads(Option::correction) ? options_.correction : 0,
             .wrap = options_.wrap,
             .unbiased = reads(Option::unbiased) && options_.unbiased,
             .pearson = reads(Option::pearson) && options_.pearson}};
  }

  void accumulate(const plan::Slab& slab) {
    const std::vector<MutableView> results = outputs_.in(slab, axes_);
    std::vector<Accumulator> accumulators;
    for (std::size_t next = 0; const Op op : ops_) {
      accumulators.push_back(accumulator_for(row_of(op), results[next].dtype));
      next += row_of(op).results;
    }
    operands_.for_each_in(slab, [&](const Part& part) {
      ChunkOptions options = {
          .mask = part.mask, .executor = &progress_, .weight = options_for(part).weight};
      const std::vector<View> operands = operands_of(part);
      if (operands.size() == 2) options.other = operands[1];
      for (Accumulator& accumulator : accumulators) accumulator.update(operands[0], options);
    });
    for (const MutableView* own = results.data(); const Accumulator& accumulator : accumulators) {
      const std::size_t count = row_of(accumulator.op()).results + (options_.returned ? 1 : 0);
      check_weights(count > 1 ? accumulator.result(own[0], own[1]) : accumulator.result(own[0]));
      own += count;
    }
  }

  const std::vector<Op>& ops_;
  bool input_is_second_;
  Operands operands_;
  Axes axes_;
  Progress progress_;
  Outputs outputs_;
  Options options_;
};

}  // namespace

void run_folds(const ReduceArguments& arguments) { FoldJob(arguments).run(); }

}  // namespace tenfold::cli
