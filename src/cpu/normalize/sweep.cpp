#include "cpu/normalize/sweep.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/interrupt.hpp"
#include "cpu/threads/scratch.hpp"
#include "cpu/threads/tasks.hpp"

namespace tenfold::cpu {
namespace {

/// The most elements in a band that passes through buffers, which then all stay in L1; and in one
/// that does not.
constexpr std::int64_t kBufferedElements = 1024;
constexpr std::int64_t kDirectElements = 32768;

/// After a buffer for each operand come one for the mask, one for the results, and one for elements
/// on their way to or from another dtype.
enum Buffer : std::uint8_t { kMaskBuffer = Application::roles, kResults, kUnconverted, kBuffers };
constexpr std::size_t kBufferBytes = (kBufferedElements + 16) * sizeof(double) + 64;

}  // namespace

/// Takes a job band by band. A *band* is some lines along the innermost loop, or a part of one. It
/// is read where it lies if it can be, and otherwise laid out as one line in buffers.
class Sweep::Worker {
 public:
  Worker(const Sweep& sweep, const Job& job)
      : sweep_(sweep),
        job_(job),
        loops_(sweep.loops_),
        apply_(sweep.table_->applier(job.formula, sweep.element_)) {
    is_direct_ = loops_[0].extent >= tuning::kLeastDirectLine && job.mask.data == nullptr &&
                 is_adjacent(job.output, sweep.element_);
    for (std::size_t role = 0; role < Application::roles; ++role) {
      const SweptTensor& source = job.operands[role];
      if (source.data == nullptr) continue;
      const bool constant =
          role != Application::x && stride_of(source, 0) == 0 && is_native(source, dtype_for(role));
      is_direct_ = is_direct_ && (constant || is_adjacent(source, dtype_for(role)));
    }
    const std::int64_t most = is_direct_ ? kDirectElements : kBufferedElements;
    loops_[0].cut_evenly(most);
    // A last part that is shorter than a vector joins the one before it.
    if (is_direct_ && loops_[0].extent % loops_[0].block < tuning::kLeastDirectLine)
      loops_[0].blocks = loops_[0].extent / loops_[0].block;
    loops_[1].set_block(most / loops_[0].extent);
  }

  [[nodiscard]] std::int64_t bands() const { return loops_.boxes(); }

  void run(std::int64_t first, std::int64_t end) {
    const Scratch scratch(is_direct_ ? 0 : kBuffers * kBufferBytes);
    scratch_ = scratch.data();
    for (std::int64_t number = first; number < end; ++number) {
      if (number % 16 == 0) check_interrupt();
      const Band band(loops_, number);
      is_direct_ ? run_direct(band) : run_buffered(band);
    }
  }

 private:
  using Band = plan::Box<plan::kEpilogueRoles>;

  [[nodiscard]] DType dtype_for(std::size_t role) const {
    return is_norm(job_.formula) && role >= Application::factors ? DType::float64 : sweep_.element_;
  }
  static std::int64_t unit_of(const SweptTensor& source) {
    return source.role == plan::kFactor ? static_cast<std::int64_t>(size_of(source.dtype))
                                        : source.widening;
  }
  [[nodiscard]] std::int64_t stride_of(const SweptTensor& source, std::size_t loop) const {
    return loops_[loop].strides[source.role] * unit_of(source);
  }
  [[nodiscard]] Lines lines_of(const SweptTensor& source, const Band& band) const {
    return {source.data + band.offsets[source.role] * unit_of(source),
            static_cast<std::size_t>(band.extents[1]),
            stride_of(source, 1),
            static_cast<std::size_t>(band.extents[0]),
            stride_of(source, 0),
            nullptr};
  }
  static bool is_native(const SweptTensor& source, DType dtype) {
    return source.dtype == dtype && !source.swapped;
  }
  [[nodiscard]] bool is_adjacent(const SweptTensor& source, DType dtype) const {
    return is_native(source, dtype) &&
           stride_of(source, 0) == static_cast<std::int64_t>(size_of(dtype));
  }
  static bool is_dense(const SweptTensor& source, const Lines& lines) {
    const auto size = static_cast<std::int64_t>(size_of(source.dtype));
    return !source.swapped && (lines.length == 1 || lines.element_stride == size) &&
           (lines.count == 1 || lines.stride == size * static_cast<std::int64_t>(lines.length));
  }
  [[nodiscard]] std::byte* buffer(std::size_t index) const {
    return scratch_ + index * kBufferBytes;
  }

  /// Lines that lie apart prefetch the next one, unless they are long.
  [[nodiscard]] std::ptrdiff_t ahead_in(const SweptTensor& source) const {
    const std::int64_t line_bytes = loops_[0].extent * stride_of(source, 0);
    const bool runs_on =
        line_bytes == stride_of(source, 1) || line_bytes > 2 * tuning::kLookaheadBytes;
    return runs_on ? tuning::kLookaheadBytes : stride_of(source, 1);
  }

  void run_direct(const Band& band) const {
    const Lines out = lines_of(job_.output, band);
    Application application = {out.count,
                               out.length,
                               {},
                               const_cast<std::byte*>(out.data),
                               out.stride,
                               job_.ahead.value_or(ahead_in(job_.operands[Application::x])),
                               job_.ahead_of_output.value_or(ahead_in(job_.output))};
    for (std::size_t role = 0; role < Application::roles; ++role) {
      if (job_.operands[role].data == nullptr) continue;
      const Lines lines = lines_of(job_.operands[role], band);
      application.operands[role] = {lines.data, lines.stride, lines.element_stride != 0};
    }
    apply_(application);
  }

  /// A tensor's band as one line of `dtype`. `fills_a_vector` says that it may be read in place.
  const std::byte* as_line(const SweptTensor& source, DType dtype, std::size_t index,
                           const Band& band, bool fills_a_vector) {
    const Lines lines = lines_of(source, band);
    const std::byte* from = lines.data;
    const bool dense = is_dense(source, lines);
    if (dense && fills_a_vector && source.dtype == dtype) return from;
    // A weight is the same for band after band.
    const std::size_t count = lines.count * lines.length;
    const std::tuple contents(from, lines.length, count);
    if (std::exchange(held_[index], contents) == contents) return buffer(index);
    if (!dense || source.dtype == dtype) {
      std::byte* packed = buffer(source.dtype == dtype ? index : std::size_t{kUnconverted});
      const Movers& movers = sweep_.table_->movers(size_of(source.dtype));
      movers.pack(lines, packed, lines.length * size_of(source.dtype));
      if (source.swapped) movers.swap_bytes(packed, count);
      from = packed;
    }
    if (source.dtype != dtype)
      sweep_.table_->converter(source.dtype, dtype)(from, count, buffer(index));
    return buffer(index);
  }

  void run_buffered(const Band& band) {
    const KernelTable& table = *sweep_.table_;
    const auto count = static_cast<std::size_t>(band.size);
    const std::size_t vector = kMaxVectorBytes / size_of(sweep_.element_);
    const SweptTensor& output = job_.output;
    const Lines out = lines_of(output, band);
    auto* const to = const_cast<std::byte*>(out.data);
    const bool dense = is_dense(output, out);
    std::byte* results =
        dense && count >= vector && output.dtype == sweep_.element_ ? to : buffer(kResults);
    Application application = {1,
                               std::max(count, vector),
                               {},
                               results,
                               0,
                               job_.ahead.value_or(0),
                               job_.ahead_of_output.value_or(0)};
    for (std::size_t role = 0; role < Application::roles; ++role) {
      const SweptTensor& source = job_.operands[role];
      if (source.data == nullptr) continue;
      application.operands[role] = {as_line(source, dtype_for(role), role, band, count >= vector),
                                    0, true};
    }
    apply_(application);
    if (job_.mask.data != nullptr) {
      table.movers(size_of(sweep_.element_))
          .select(as_line(job_.mask, DType::boolean, kMaskBuffer, band, true), results, count,
                  job_.hidden, results);
    }
    if (results == to) return;

    if (output.dtype != sweep_.element_) {
      std::byte* converted = dense ? to : buffer(kUnconverted);
      table.converter(sweep_.element_, output.dtype)(results, count, converted);
      if (dense) return;
      results = converted;
    }
    const Movers& movers = table.movers(size_of(output.dtype));
    if (output.swapped) movers.swap_bytes(results, count);
    movers.unpack(results, out.length * size_of(output.dtype), out);
  }

  const Sweep& sweep_;
  const Job& job_;
  /// Its boxes are the bands.
  plan::EpilogueNest loops_;
  ApplyLoop apply_;
  bool is_direct_;
  std::byte* scratch_ = nullptr;
  /// What each input's buffer holds: from where, in lines of what length, and how much.
  std::array<std::tuple<const std::byte*, std::size_t, std::size_t>, kResults> held_ = {};
};

Sweep::Sweep(plan::EpilogueNest loops, DType element, const KernelTable& table)
    : loops_(std::move(loops)), element_(element), table_(&table) {
  loops_.merge();
}

void Sweep::run(const Job& job, Executor& executor) const {
  const Worker worker(*this, job);
  const std::int64_t bands = worker.bands();
  const int threads = executor.concurrency();
  const std::int64_t each =
      threads > 1 ? plan::divide_up(bands, threads * tuning::kTasksPerThread) : bands;
  run_tasks(executor, plan::divide_up(bands, each), [&](std::int64_t task) {
    Worker(worker).run(task * each, std::min(bands, (task + 1) * each));
  });
}

}  // namespace tenfold::cpu
