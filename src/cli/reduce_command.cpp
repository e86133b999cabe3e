#include "cli/reduce_command.hpp"

#include <list>

#include "cli/output.hpp"
#include "cli/progress.hpp"
#include "cli/select_command.hpp"
#include "cli/shards.hpp"
#include "core/op_table.hpp"
#include "plan/slabs.hpp"
#include "tenfold/tenfold.hpp"

namespace tenfold::cli {
namespace {

/// Shards are accumulated for this many outputs at a time, which bounds the memory of the states.
constexpr std::int64_t kSetsAtOnce = std::int64_t{1} << 17U;

class Job {
 public:
  explicit Job(const ReduceArguments& arguments)
      : arguments_(arguments),
        ops_(parse_ops(arguments.ops)),
        axes_(arguments.reduced_axes()),
        shards_(arguments.inputs, arguments.tensor),
        whole_(shards_.whole()),
        progress_(arguments.ops) {
    for (const Op op : ops_) {
      const OpRow& row = row_of(op);
      const bool asks = arguments.dtype && takes_dtype_in(ops_, row);
      const DType dtype = asks ? parse_dtype(*arguments.dtype) : result_dtype(op, whole_.dtype);
      const Dims shape = about(arguments.inputs[0], [&] {
        check_result_dtype(row, whole_.dtype, dtype);
        return result_shape(whole_.shape, axes_, arguments.keepdims);
      });
      for (std::size_t i = 0; i < row.results; ++i) {
        labels_.push_back(ops_.size() > 1 ? name_of(row.parts[i]) : "");
        outputs_.emplace_back(
            i == 0 ? dtype : second_dtype(row, dtype), shape, whole_.fortran_order,
            arguments.outputs.empty() ? nullptr : &arguments.outputs[outputs_.size()]);
      }
    }
  }

  void run() {
    const std::uint32_t reduced = axes_.mask(whole_.shape.size());
    if (arguments_.inputs.size() > 1 && (reduced & 1U) != 0) {
      plan::for_each_slab(whole_.shape, reduced, kSetsAtOnce,
                          [&](const plan::Slab& slab) { accumulate(slab); });
    } else {
      reduce_each();
    }
    for (Output& output : outputs_) output.finish();
    for (std::size_t i = 0; Output & output : outputs_) output.deliver(labels_[i++]);
  }

 private:
  [[nodiscard]] std::vector<MutableView> outputs_in(const plan::Slab& slab) const {
    std::vector<MutableView> parts;
    for (const Output& output : outputs_) parts.push_back(part_in(output.view(), axes_, slab));
    return parts;
  }

  void reduce_each() {
    Dims first = whole_.shape;
    std::ranges::fill(first, 0);
    shards_.for_each([&](const View& shard) {
      evaluate(ops_, shard, axes_, outputs_in({first, shard.shape}),
               {.last = arguments_.last,
                .initial = arguments_.initial,
                .executor = &progress_,
                .correction = arguments_.correction});
      if (!first.empty()) first[0] += shard.shape[0];
    });
  }

  void accumulate(plan::Slab slab) {
    const std::vector<MutableView> parts = outputs_in(slab);
    std::vector<Accumulator> accumulators;
    for (std::size_t next = 0; const Op op : ops_) {
      const Parameter parameter = parameter_of(row_of(op));
      const AccumulatorOptions options = {
          .dtype = parts[next].dtype,
          .last = parameter == Parameter::last && arguments_.last,
          .initial = parameter == Parameter::initial ? arguments_.initial : std::nullopt,
          .correction = parameter == Parameter::correction ? arguments_.correction : 0};
      accumulators.emplace_back(op, axes_, options);
      next += row_of(op).results;
    }
    shards_.for_each([&](const View& shard) {
      slab.shape[0] = shard.shape[0];
      for (Accumulator& accumulator : accumulators)
        accumulator.update(slab.of(shard, shard.shape), {.executor = &progress_});
    });
    for (const MutableView* part = parts.data(); const Accumulator& accumulator : accumulators) {
      const std::size_t results = row_of(accumulator.op()).results;
      results > 1 ? accumulator.result(part[0], part[1]) : accumulator.result(part[0]);
      part += results;
    }
  }

  const ReduceArguments& arguments_;
  std::vector<Op> ops_;
  Axes axes_;
  Shards shards_;
  npy::Layout whole_;
  Progress progress_;
  std::list<Output> outputs_;
  std::vector<std::string_view> labels_;
};

}  // namespace

std::vector<Op> parse_ops(const std::string& list) {
  const auto own = std::ranges::find(op_table(), list, &OpRow::name);
  if (own != op_table().end() && selects(*own)) return {own->op};
  std::vector<Op> ops;
  for (std::size_t start = 0; start <= list.size();) {
    const std::string name = list.substr(start, list.find(',', start) - start);
    start += name.size() + 1;
    ops.push_back(parse_op_of_one_array(name));
  }
  return ops;
}

void run_reduce(const ReduceArguments& arguments) {
  set_num_threads(arguments.threads);
  selects(row_of(parse_ops(arguments.ops)[0])) ? run_selection(arguments) : Job(arguments).run();
}

}  // namespace tenfold::cli
