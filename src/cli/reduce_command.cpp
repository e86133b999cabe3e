#include "cli/reduce_command.hpp"

#include <bit>
#include <cstring>
#include <list>

#include "api/calls.hpp"
#include "cli/print.hpp"
#include "cli/progress.hpp"
#include "core/fail.hpp"
#include "formats/npy/npy.hpp"
#include "io/new_file.hpp"
#include "tenfold/tenfold.hpp"

namespace tenfold::cli {
namespace {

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
  [[nodiscard]] MutableView rows(std::int64_t first, std::int64_t count) const {
    MutableView part = view_;
    part.shape[0] = count;
    if (element_count(part.shape) > 0)
      part.data = static_cast<std::byte*>(part.data) + first * part.strides[0];
    return part;
  }

  void finish() {
    if (file_) file_->finish();
  }
  void deliver() {
    if (file_) return file_->commit();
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
        row_(row_of(parse_op(arguments.op))),
        axes_(arguments.axes.empty() && !arguments.no_axes ? Axes::all() : Axes(arguments.axes)),
        whole_(whole_of(arguments.inputs)),
        progress_(arguments.op) {
    const DType dtype =
        arguments.dtype ? parse_dtype(*arguments.dtype) : result_dtype(row_.op, whole_.dtype);
    const Dims shape = about(arguments.inputs[0], [&] {
      check_result_dtype(row_, whole_.dtype, dtype);
      return result_shape(whole_.shape, axes_, arguments.keepdims);
    });
    for (std::size_t i = 0; i < (row_.form == Form::two_results ? 2 : 1); ++i) {
      outputs_.emplace_back(i == 0 ? dtype : second_dtype(row_, dtype), shape, whole_.fortran_order,
                            arguments.outputs.empty() ? nullptr : &arguments.outputs[i]);
    }
  }

  void run() {
    const bool sharded = arguments_.inputs.size() > 1;
    sharded && (axes_.mask(whole_.shape.size()) & 1U) != 0 ? accumulate() : reduce_each(sharded);
    for (Output& output : outputs_) output.finish();
    for (Output& output : outputs_) output.deliver();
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

  void reduce_each(bool sharded) {
    std::int64_t done = 0;
    for_each_shard([&](const View& shard) {
      const auto part = [&](const Output& output) {
        return sharded ? output.rows(done, shard.shape[0]) : output.view();
      };
      const MutableView second = part(outputs_.back());
      api::reduce_one(
          row_.op, shard, axes_, part(outputs_.front()), outputs_.size() > 1 ? &second : nullptr,
          {.last = arguments_.last, .executor = &progress_, .correction = arguments_.correction});
      done += sharded ? shard.shape[0] : 0;
    });
  }

  void accumulate() {
    const MutableView& first = outputs_.front().view();
    Accumulator accumulator(
        row_.op, axes_,
        {.dtype = first.dtype, .last = arguments_.last, .correction = arguments_.correction});
    for_each_shard([&](const View& shard) { accumulator.update(shard, {.executor = &progress_}); });
    outputs_.size() > 1 ? accumulator.result(first, outputs_.back().view())
                        : accumulator.result(first);
  }

  const ReduceArguments& arguments_;
  const OpRow& row_;
  Axes axes_;
  npy::Layout whole_;
  Progress progress_;
  std::list<Output> outputs_;
};

}  // namespace

void run_reduce(const ReduceArguments& arguments) {
  set_num_threads(arguments.threads);
  Job(arguments).run();
}

}  // namespace tenfold::cli
