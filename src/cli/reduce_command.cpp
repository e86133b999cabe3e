#include "cli/reduce_command.hpp"

#include <bit>
#include <cstdio>
#include <cstring>
#include <list>

#include "cli/print.hpp"
#include "cli/progress.hpp"
#include "core/fail.hpp"
#include "core/op_table.hpp"
#include "formats/npy/npy.hpp"
#include "io/new_file.hpp"
#include "plan/slabs.hpp"
#include "tenfold/tenfold.hpp"

namespace tenfold::cli {
namespace {

/// Shards are accumulated for this many outputs at a time, which bounds the memory of the states.
constexpr std::int64_t kSetsAtOnce = std::int64_t{1} << 17U;

template <class Work>
decltype(auto) about(const std::string& path, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", path, error.what());
  }
}

/// The array that the files make when they are joined along axis 0.
npy::Layout whole_of(const std::vector<std::string>& paths) {
  npy::Layout whole = npy::read(io::MappedFile(paths[0]).bytes(), paths[0]).layout;
  const npy::Layout first = whole;
  for (const std::string& path : std::span(paths).subspan(1)) {
    npy::Layout shard = npy::read(io::MappedFile(path).bytes(), path).layout;
    if (shard.dtype != first.dtype || shard.shape.empty() ||
        shard.shape.size() != first.shape.size() ||
        !std::equal(shard.shape.begin() + 1, shard.shape.end(), first.shape.begin() + 1) ||
        __builtin_add_overflow(whole.shape[0], shard.shape[0], &whole.shape[0])) {
      fail(ErrorCode::shape_mismatch, "{}: {} {} cannot be joined along axis 0 to {} {} in {}",
           path, name_of(shard.dtype), to_string(shard.shape), name_of(first.dtype),
           to_string(first.shape), paths[0]);
    }
  }
  return whole;
}

std::vector<std::byte> room_to_print(std::size_t bytes) {
  try {
    return std::vector<std::byte>(bytes);
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::out_of_memory,
         "out of memory for a result of {} bytes; with -o, it goes straight to a file", bytes);
  }
}

/// One result, in a file or in memory. A bfloat16 becomes the high half of a zeroed float32.
class Output {
 public:
  Output(DType dtype, const Dims& shape, bool fortran_order, const std::string* path)
      : stored_{dtype == DType::bfloat16 ? DType::float32 : dtype, shape, fortran_order} {
    static_assert(std::endian::native == std::endian::little);
    const std::size_t offset = dtype == DType::bfloat16 ? 2 : 0;
    std::byte* data = nullptr;
    if (path == nullptr) {
      memory_ = room_to_print(stored_.data_bytes() + offset);
      data = memory_.data();
    } else {
      const std::string header = npy::header_of(stored_);
      data = file_.emplace(*path).map(header.size() + stored_.data_bytes()).data();
      std::memcpy(data, header.data(), header.size());
      data += header.size();
    }
    view_ = {data + offset, dtype, shape, stored_.strides()};
  }

  [[nodiscard]] const MutableView& view() const { return view_; }

  void finish() {
    if (file_) file_->finish();
  }
  /// A label that is not empty is printed first.
  void deliver(std::string_view label) {
    if (file_) return file_->commit();
    if (!label.empty()) std::fputs(formatted("{}: ", label).c_str(), stdout);
    print({memory_.data(), stored_.dtype, stored_.shape, stored_.strides()});
  }

 private:
  npy::Layout stored_;
  std::optional<io::NewFile> file_;
  std::vector<std::byte> memory_;
  MutableView view_;
};

class Job {
 public:
  explicit Job(const ReduceArguments& arguments)
      : arguments_(arguments),
        ops_(parse_ops(arguments.ops)),
        axes_(arguments.axes.empty() && !arguments.no_axes ? Axes::all() : Axes(arguments.axes)),
        whole_(whole_of(arguments.inputs)),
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
  /// Only one is mapped at a time.
  template <class Visitor>
  void for_each_shard(const Visitor& visit) const {
    for (const std::string& path : arguments_.inputs) {
      const io::MappedFile file(path);
      const View shard = npy::read(file.bytes(), path).view();
      about(path, [&] { visit(shard); });
    }
  }

  /// The parts of the outputs that belong to a slab of the whole. They keep the reduced axes.
  [[nodiscard]] std::vector<MutableView> outputs_in(plan::Slab slab) const {
    const std::uint32_t reduced = axes_.mask(whole_.shape.size());
    slab.shape = result_shape(slab.shape, axes_, true);
    std::vector<MutableView> parts;
    for (const Output& output : outputs_) {
      MutableView view = output.view();
      view.shape = result_shape(whole_.shape, axes_, true);
      view.strides.clear();
      for (std::size_t axis = 0, own = 0; axis < view.shape.size(); ++axis) {
        const bool is_dropped = (reduced >> axis & 1U) != 0 && !arguments_.keepdims;
        view.strides.push_back(is_dropped ? 0 : output.view().strides[own++]);
      }
      parts.push_back(slab.of(view, view.shape));
    }
    return parts;
  }

  void reduce_each() {
    Dims first = whole_.shape;
    std::ranges::fill(first, 0);
    for_each_shard([&](const View& shard) {
      evaluate(
          ops_, shard, axes_, outputs_in({first, shard.shape}),
          {.last = arguments_.last, .executor = &progress_, .correction = arguments_.correction});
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
          .correction = parameter == Parameter::correction ? arguments_.correction : 0};
      accumulators.emplace_back(op, axes_, options);
      next += row_of(op).results;
    }
    for_each_shard([&](const View& shard) {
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
  npy::Layout whole_;
  Progress progress_;
  std::list<Output> outputs_;
  std::vector<std::string_view> labels_;
};

}  // namespace

std::vector<Op> parse_ops(const std::string& list) {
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
  Job(arguments).run();
}

}  // namespace tenfold::cli
