#include "cli/select_command.hpp"

#include <list>

#include "cli/output.hpp"
#include "cli/progress.hpp"
#include "cli/shards.hpp"
#include "core/selection.hpp"
#include "tenfold/tenfold.hpp"

namespace tenfold::cli {
namespace {

/// Sets that span several shards are brought together in a buffer of this size, if they fit.
constexpr std::int64_t kJoinedBytes = std::int64_t{32} << 20U;
/// Otherwise this many are searched at a time.
constexpr std::int64_t kSearchedSets = 16;

/// A dense tensor with its own memory.
struct Dense {
  Dense(DType dtype, const Dims& shape)
      : bytes(static_cast<std::size_t>(element_count(shape)) * size_of(dtype)),
        view{bytes.data(), dtype, shape, dense_strides(shape, dtype)} {}

  /// Some of its indices along axis 0.
  [[nodiscard]] MutableView rows(std::int64_t first, std::int64_t count) const {
    MutableView part = view;
    part.data = static_cast<std::byte*>(view.data) + first * view.strides[0];
    part.shape[0] = count;
    return part;
  }

  std::vector<std::byte> bytes;
  MutableView view;
};

class Job {
 public:
  explicit Job(const ReduceArguments& arguments)
      : shards_(arguments.inputs, arguments.tensor),
        op_(parse_op(arguments.ops)),
        whole_(shards_.whole()),
        axes_(op_ == Op::top_k && arguments.reduced_axes().is_all() ? Axes{-1}
                                                                    : arguments.reduced_axes()),
        progress_(arguments.ops),
        options_{.executor = &progress_,
                 .q = arguments.q,
                 .method = parse_quantile_method(arguments.method),
                 .k = arguments.k.value_or(0),
                 .smallest = arguments.smallest} {
    const DType dtype = arguments.dtype ? parse_dtype(*arguments.dtype)
                                        : selected_dtype(op_, whole_.dtype, options_.method);
    const Dims shape =
        about(arguments.inputs[0], [&] { return shape_of_results(arguments.keepdims); });
    for (std::size_t i = 0; i < row_of(op_).results; ++i) {
      outputs_.emplace_back(i == 0 ? dtype : DType::int64, shape, whole_.fortran_order,
                            arguments.outputs.empty() ? nullptr : &arguments.outputs[i]);
    }
  }

  void run() {
    const std::uint32_t reduced = axes_.mask(whole_.shape.size());
    if (shards_.count() == 1 || (reduced & 1U) == 0) {
      select_in_each();
    } else {
      const std::int64_t set_size =
          element_count(whole_.shape) /
          std::max<std::int64_t>(element_count(result_shape(whole_.shape, axes_)), 1);
      const std::int64_t held =
          op_ == Op::top_k ? 3 * std::min(set_size, options_.k * shards_.count()) : set_size;
      const std::int64_t fitting = kJoinedBytes / 8 / std::max<std::int64_t>(held, 1);
      const bool searches = fitting == 0 && op_ != Op::top_k;
      plan::for_each_slab(
          whole_.shape, reduced, searches ? kSearchedSets : std::max<std::int64_t>(fitting, 1),
          [&](const plan::Slab& slab) {
            op_ == Op::top_k ? merge_candidates(slab) : searches ? search(slab) : join(slab);
          });
    }
    for (Output& output : outputs_) output.finish();
    outputs_.front().deliver(op_ == Op::top_k ? "values" : "");
    if (op_ == Op::top_k) outputs_.back().deliver("indices");
  }

 private:
  [[nodiscard]] bool has_axis_of_q() const { return options_.q.size() > 1; }

  [[nodiscard]] Dims shape_of_results(bool keepdims) const {
    if (op_ == Op::top_k) return shape_of_top_k(whole_.shape, axes_, options_.k);
    Dims shape;
    if (has_axis_of_q()) shape.push_back(std::ssize(options_.q));
    for (const std::int64_t extent : result_shape(whole_.shape, axes_, keepdims))
      shape.push_back(extent);
    return shape;
  }

  [[nodiscard]] std::vector<MutableView> outputs_in(const plan::Slab& slab) const {
    std::vector<MutableView> parts;
    for (const Output& output : outputs_) {
      const MutableView& all = output.view();
      const std::size_t leading = has_axis_of_q() ? 1 : 0;
      const MutableView part = part_in({all.data, all.dtype, std::span(all.shape).subspan(leading),
                                        std::span(all.strides).subspan(leading)},
                                       axes_, slab);
      MutableView& own =
          parts.emplace_back(MutableView{part.data, all.dtype, std::span(all.shape).first(leading),
                                         std::span(all.strides).first(leading)});
      for (std::size_t axis = 0; axis < part.shape.size(); ++axis) {
        own.shape.push_back(part.shape[axis]);
        own.strides.push_back(part.strides[axis]);
      }
    }
    return parts;
  }

  /// Calls `visit(part, first)` with each shard's part of a slab, and its first index along axis 0.
  template <class Visitor>
  void for_each_part(plan::Slab slab, const Visitor& visit) const {
    std::int64_t first = 0;
    shards_.for_each([&](const View& shard) {
      slab.shape[0] = shard.shape[0];
      visit(slab.of(shard, shard.shape), first);
      first += shard.shape[0];
    });
  }

  void select_in_each() const {
    Dims first = whole_.shape;
    std::ranges::fill(first, 0);
    shards_.for_each([&](const View& shard) {
      evaluate(op_, shard, axes_, outputs_in({first, shard.shape}), options_);
      if (!first.empty()) first[0] += shard.shape[0];
    });
  }

  void join(const plan::Slab& slab) const {
    const Dense joined(whole_.dtype, slab.shape);
    // A maximum over no axis is a copy.
    for_each_part(slab, [&](const View& part, std::int64_t first) {
      reduce(Op::max, part, Axes::none(), joined.rows(first, part.shape[0]));
    });
    evaluate(op_, View(joined.view), axes_, outputs_in(slab), options_);
  }

  void search(const plan::Slab& slab) const {
    QuantileSearch search(op_, {nullptr, whole_.dtype, slab.shape}, axes_, options_);
    for (int reading = 0; reading < search.readings(); ++reading) {
      std::vector<std::uint64_t> tally(search.tally_size());
      for_each_part(slab, [&](const View& part, std::int64_t /*first*/) {
        search.count(part, tally, options_);
      });
      search.narrow(tally);
    }
    search.result(outputs_in(slab)[0]);
  }

  /// Each shard's candidates stay in the order of their indices, so ties still go to the lower one.
  void merge_candidates(const plan::Slab& slab) const {
    Dims shape = slab.shape;
    shape[0] = std::min(shape[0], options_.k * shards_.count());
    const Dense values(whole_.dtype, shape);
    const Dense indices(DType::int64, shape);
    std::vector<std::int64_t> starts;
    Options unsorted = options_;
    unsorted.sorted = false;
    for_each_part(slab, [&](const View& part, std::int64_t first) {
      const std::int64_t k = std::min(options_.k, part.shape[0]);
      top_k(part, k, 0, values.rows(std::ssize(starts), k), indices.rows(std::ssize(starts), k),
            unsorted);
      starts.insert(starts.end(), static_cast<std::size_t>(k), first);
    });
    const std::vector<MutableView> parts = outputs_in(slab);
    top_k(values.rows(0, std::ssize(starts)), options_.k, 0, parts[0], parts[1], options_);
    if (element_count(parts[1].shape) == 0) return;
    plan::Nest<2> places;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      places.insert(parts[1].shape[axis],
                    {parts[1].strides[axis], axis == 0 ? 0 : indices.view.strides[axis]});
    plan::for_each_index(places, 0, {}, [&](const plan::Offsets<2>& at) {
      std::byte* index = static_cast<std::byte*>(parts[1].data) + at[0];
      const auto candidate = read_element<std::int64_t>(index);
      const auto in_shard = read_element<std::int64_t>(indices.bytes.data() + at[1] +
                                                       candidate * indices.view.strides[0]);
      write_element(starts[static_cast<std::size_t>(candidate)] + in_shard, index);
    });
  }

  Shards shards_;
  Op op_;
  npy::Layout whole_;
  Axes axes_;
  Progress progress_;
  Options options_;
  std::list<Output> outputs_;
};

}  // namespace

void run_selection(const ReduceArguments& arguments) { Job(arguments).run(); }

}  // namespace tenfold::cli
