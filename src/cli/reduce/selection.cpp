#include "cli/reduce/selection.hpp"

#include "cli/reduce/dense.hpp"
#include "cli/reduce/operands.hpp"
#include "cli/reduce/output.hpp"
#include "cli/reduce/progress.hpp"
#include "core/selection.hpp"
#include "tenfold/tenfold.hpp"

namespace tenfold::cli {
namespace {

/// Sets that span several shards are brought together in a buffer of this size, if they fit.
constexpr std::int64_t kJoinedBytes = std::int64_t{32} << 20U;
/// Otherwise this many are searched at a time.
constexpr std::int64_t kSearchedSets = 16;

class SelectJob {
 public:
  explicit SelectJob(const ReduceArguments& arguments)
      : operands_(arguments),
        op_(arguments.ops[0]),
        whole_(operands_.whole()),
        axes_(operands_.axes()),
        progress_(arguments.op_names),
        options_{.executor = &progress_,
                 .q = arguments.q,
                 .method = parse_quantile_method(arguments.method),
                 .k = arguments.k.value_or(0),
                 .smallest = arguments.smallest,
                 .sorted = !arguments.unsorted,
                 .scale = arguments.scale},
        outputs_(arguments.outputs) {
    const ResultInfo info = about(arguments.inputs[0], [&] {
      return describe_results(op_, View{nullptr, whole_.dtype, whole_.shape}, axes_, options_,
                              {arguments.keepdims, arguments.dtype});
    });
    outputs_.add(info, whole_.fortran_order, {op_ == Op::top_k ? "values" : "", "indices"});
    // A mask may leave a shard with fewer than k candidates, and a different number in each set.
    if (op_ == Op::top_k && arguments.where.path) operands_.make_sets_whole();
    // A search cannot select twice.
    if (row_of(op_).ranks == Ranks::middle_twice) operands_.make_sets_whole();
  }

  void run() {
    if (operands_.splits_sets()) {
      const std::int64_t set_size =
          element_count(whole_.shape) /
          std::max<std::int64_t>(element_count(result_shape(whole_.shape, axes_)), 1);
      const std::int64_t held = op_ == Op::top_k
                                    ? 3 * std::min(set_size, options_.k * operands_.shard_count())
                                    : set_size;
      const std::int64_t fitting = kJoinedBytes / 8 / std::max<std::int64_t>(held, 1);
      const bool searches = fitting == 0 && op_ != Op::top_k;
      plan::for_each_slab(
          whole_.shape, operands_.reduced(),
          searches ? kSearchedSets : std::max<std::int64_t>(fitting, 1),
          [&](const plan::Slab& slab) {
            op_ == Op::top_k ? merge_candidates(slab) : searches ? search(slab) : join(slab);
          });
    } else {
      operands_.for_each([&](const Part& part) { select(part); });
    }
    outputs_.deliver();
  }

 private:
  [[nodiscard]] bool has_axis_of_q() const { return options_.q.size() > 1; }

  [[nodiscard]] std::vector<MutableView> outputs_in(const plan::Slab& slab) const {
    return outputs_.in(slab, axes_, has_axis_of_q() ? 1 : 0);
  }

  [[nodiscard]] Options options_for(const Part& part) const {
    Options options = options_;
    options.mask = part.mask;
    options.weight = part.weights;
    return options;
  }

  void select(const Part& part) const {
    evaluate(op_, part.input, axes_, outputs_in(part.place), options_for(part));
  }

  void join(const plan::Slab& slab) const {
    const Dense joined({whole_.dtype, slab.shape});
    operands_.for_each_in(slab, [&](const Part& part) {
      copy(part.input, joined.rows(part.place.first[0], part.place.shape[0]));
    });
    select(operands_.part_at(slab, joined.view()));
  }

  void search(const plan::Slab& slab) const {
    const View like = {nullptr, whole_.dtype, slab.shape};
    QuantileSearch search(op_, like, axes_, options_for(operands_.part_at(slab, like)));
    for (int reading = 0; reading < search.readings(); ++reading) {
      std::vector<std::uint64_t> tally(search.tally_size());
      operands_.for_each_in(
          slab, [&](const Part& part) { search.count(part.input, tally, options_for(part)); });
      search.narrow(tally);
    }
    search.result(outputs_in(slab)[0]);
  }

  /// Each shard's candidates stay in the order of their indices, so ties still go to the lower one.
  void merge_candidates(const plan::Slab& slab) const {
    Dims shape = slab.shape;
    shape[0] = std::min(whole_.shape[0], options_.k * operands_.shard_count());
    const Dense values({read_as(whole_.dtype), shape});
    const Dense indices({DType::int64, shape});
    std::vector<std::int64_t> starts;
    Options unsorted = options_;
    unsorted.sorted = false;
    operands_.for_each_in(slab, [&](const Part& part) {
      const std::int64_t k = std::min(options_.k, part.place.shape[0]);
      top_k(part.input, k, 0, values.rows(std::ssize(starts), k),
            indices.rows(std::ssize(starts), k), unsorted);
      starts.insert(starts.end(), static_cast<std::size_t>(k), part.place.first[0]);
    });
    const std::vector<MutableView> parts = outputs_in(slab);
    top_k(values.rows(0, std::ssize(starts)), options_.k, 0, parts[0], parts[1], options_);
    if (element_count(parts[1].shape) == 0) return;
    plan::Nest<2> places;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      places.insert(parts[1].shape[axis],
                    {parts[1].strides[axis], axis == 0 ? 0 : indices.view().strides[axis]});
    plan::for_each_index(places, 0, {}, [&](const plan::Offsets<2>& at) {
      std::byte* index = static_cast<std::byte*>(parts[1].data) + at[0];
      const auto candidate = read_element<std::int64_t>(index);
      const auto in_shard = read_element<std::int64_t>(
          static_cast<const std::byte*>(indices.rows(candidate, 1).data) + at[1]);
      write_element(starts[static_cast<std::size_t>(candidate)] + in_shard, index);
    });
  }

  Operands operands_;
  Op op_;
  npy::Layout whole_;
  Axes axes_;
  Progress progress_;
  Options options_;
  Outputs outputs_;
};

}  // namespace

void run_selection(const ReduceArguments& arguments) { SelectJob(arguments).run(); }

}  // namespace tenfold::cli
