#include "cli/reduce_command.hpp"

#include <bit>
#include <cstring>

#include "cli/print.hpp"
#include "cli/progress.hpp"
#include "core/fail.hpp"
#include "formats/npy/npy.hpp"
#include "io/new_file.hpp"
#include "tenfold/tenfold.hpp"

namespace tenfold::cli {
namespace {

/// A planned reduction of one file.
struct Job {
  /// How the result is stored: a bfloat16 becomes the high half of a zeroed float32.
  npy::Layout stored;
  std::size_t offset;
  Plan plan;
};

Job plan_job(const ReduceArguments& arguments, const npy::Array& array, Executor& executor) {
  try {
    const Op op = parse_op(arguments.op);
    const Axes axes =
        arguments.axes.empty() && !arguments.no_axes ? Axes::all() : Axes(arguments.axes);
    const DType dtype =
        arguments.dtype ? parse_dtype(*arguments.dtype) : result_dtype(op, array.layout.dtype);
    const bool widened = dtype == DType::bfloat16;
    const npy::Layout stored = {widened ? DType::float32 : dtype,
                                result_shape(array.layout.shape, axes, arguments.keepdims),
                                array.layout.fortran_order};
    return {stored, widened && std::endian::native == std::endian::little ? 2U : 0U,
            Plan(op, array.view(), axes, {nullptr, dtype, stored.shape, stored.strides()},
                 {.last = arguments.last, .executor = &executor})};
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", arguments.input, error.what());
  }
}

}  // namespace

void run_reduce(const ReduceArguments& arguments) {
  set_num_threads(arguments.threads);
  const io::MappedFile file(arguments.input);
  const npy::Array array = npy::read(file.bytes(), arguments.input);
  Progress progress(arguments.op);
  const Job job = plan_job(arguments, array, progress);

  if (!arguments.output) {
    std::vector<std::byte> result(job.stored.data_bytes() + job.offset);
    job.plan.execute(array.data, result.data() + job.offset);
    print({result.data(), job.stored.dtype, job.stored.shape, job.stored.strides()});
    return;
  }
  const std::string header = npy::header_of(job.stored);
  io::NewFile output(*arguments.output);
  std::byte* bytes = output.map(header.size() + job.stored.data_bytes()).data();
  std::memcpy(bytes, header.data(), header.size());
  job.plan.execute(array.data, bytes + header.size() + job.offset);
  output.commit();
}

}  // namespace tenfold::cli
