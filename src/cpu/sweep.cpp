#include "cpu/sweep.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>

#include "core/interrupt.hpp"
#include "cpu/scratch.hpp"
#include "cpu/tasks.hpp"
#include "plan/schedule.hpp"

namespace tenfold::cpu {
namespace {

/// The most elements in a piece that passes through buffers, which then all stay in L1; and in one
/// that does not.
constexpr std::int64_t kBufferedElements = 1024;
constexpr std::int64_t kDirectElements = 32768;
/// Shorter lines are laid end to end in buffers.
constexpr std::int64_t kLeastDirectLine = 24;

constexpr std::size_t kBufferBytes = (kBufferedElements + 16) * sizeof(double) + 64;

bool continues(const SweptAxis& inner, const SweptAxis& outer) {
  return std::ranges::equal(inner.strides, outer.strides, [&](std::int64_t a, std::int64_t b) {
    return Int128{a} * inner.extent == b;
  });
}

}  // namespace

/// Takes a job piece by piece. A piece is some lines along axis 0, or part of one.
class Sweep::Worker {
 public:
  Worker(const Sweep& sweep, const Job& job)
      : sweep_(sweep),
        job_(job),
        line_(sweep.axes_[0]),
        rows_(sweep.axes_[1]),
        loop_(sweep.table_->applier(job.formula, sweep.element_)) {
    direct_ = line_.extent >= kLeastDirectLine && is_adjacent(job.output, sweep.element_);
    for (std::size_t role = 0; role < Application::roles; ++role) {
      const Source& source = job.operands[role];
      if (source.data == nullptr) continue;
      const bool constant = role != Application::x && stride_of(source, line_) == 0 &&
                            is_native(source, dtype_for(role));
      direct_ = direct_ && (constant || is_adjacent(source, dtype_for(role)));
    }
    const std::int64_t most = direct_ ? kDirectElements : kBufferedElements;
    parts_ = plan::divide_up(line_.extent, most);
    height_ = std::max<std::int64_t>(most / line_.extent, 1);
    bands_ = plan::divide_up(rows_.extent, height_);
  }

  [[nodiscard]] std::int64_t pieces() const {
    std::int64_t count = parts_ * bands_;
    for (std::size_t axis = 2; axis < sweep_.axes_.size(); ++axis)
      count *= sweep_.axes_[axis].extent;
    return count;
  }

  void run(std::int64_t first, std::int64_t end) {
    const Scratch scratch(direct_ ? 0 : (Application::roles + 2) * kBufferBytes);
    scratch_ = scratch.data();
    for (std::int64_t number = first; number < end; ++number) {
      if (number % 16 == 0) check_interrupt();
      const Piece piece = piece_of(number);
      direct_ ? run_direct(piece) : run_buffered(piece);
    }
  }

 private:
  struct Piece {
    std::array<std::int64_t, kLaneCount> offsets;
    std::size_t rows;
    std::size_t length;
  };

  [[nodiscard]] DType dtype_for(std::size_t role) const {
    const bool affine = job_.formula == Formula::scaled || job_.formula == Formula::centred;
    return affine && role >= Application::statistics ? DType::float64 : sweep_.element_;
  }
  static std::int64_t unit_of(const Source& source) {
    return source.lane == kStatistic ? static_cast<std::int64_t>(size_of(source.dtype)) : 1;
  }
  static std::int64_t stride_of(const Source& source, const SweptAxis& axis) {
    return axis.strides[source.lane] * unit_of(source);
  }
  static const std::byte* start_of(const Source& source, const Piece& piece) {
    return source.data + piece.offsets[source.lane] * unit_of(source);
  }
  static bool is_native(const Source& source, DType dtype) {
    return source.dtype == dtype && !source.swapped;
  }
  [[nodiscard]] bool is_adjacent(const Source& source, DType dtype) const {
    return is_native(source, dtype) &&
           stride_of(source, line_) == static_cast<std::int64_t>(size_of(dtype));
  }
  [[nodiscard]] bool is_dense(const Source& source, const Piece& piece) const {
    const auto size = static_cast<std::int64_t>(size_of(source.dtype));
    return !source.swapped && (piece.length == 1 || stride_of(source, line_) == size) &&
           (piece.rows == 1 ||
            stride_of(source, rows_) == size * static_cast<std::int64_t>(piece.length));
  }
  [[nodiscard]] std::byte* buffer(std::size_t index) const {
    return scratch_ + index * kBufferBytes;
  }

  [[nodiscard]] Piece piece_of(std::int64_t number) const {
    const std::int64_t part = number % parts_;
    const std::int64_t row = number / parts_ % bands_ * height_;
    const auto cut = [this](std::int64_t at) {
      return static_cast<std::int64_t>(Int128{line_.extent} * at / parts_);
    };
    const std::int64_t column = parts_ == 1 ? 0 : cut(part);
    Piece piece = {{},
                   static_cast<std::size_t>(std::min(height_, rows_.extent - row)),
                   static_cast<std::size_t>(parts_ == 1 ? line_.extent : cut(part + 1) - column)};
    number /= parts_ * bands_;
    for (std::size_t axis = 0; axis < sweep_.axes_.size(); ++axis) {
      const SweptAxis& along = sweep_.axes_[axis];
      const std::int64_t index = axis == 0 ? column
                                 : axis == 1
                                     ? row
                                     : std::exchange(number, number / along.extent) % along.extent;
      for (std::size_t lane = 0; lane < kLaneCount; ++lane)
        piece.offsets[lane] += index * along.strides[lane];
    }
    return piece;
  }

  void run_direct(const Piece& piece) const {
    Application application = {piece.rows,
                               piece.length,
                               {},
                               const_cast<std::byte*>(start_of(job_.output, piece)),
                               stride_of(job_.output, rows_),
                               job_.ahead};
    for (std::size_t role = 0; role < Application::roles; ++role) {
      const Source& source = job_.operands[role];
      if (source.data != nullptr)
        application.operands[role] = {start_of(source, piece), stride_of(source, rows_),
                                      stride_of(source, line_) != 0};
    }
    loop_(application);
  }

  /// An operand's piece as one line of the formula's dtype. `fits` says that it holds a whole
  /// vector.
  const std::byte* as_line(std::size_t role, const Piece& piece, bool fits) {
    const Source& source = job_.operands[role];
    const DType dtype = dtype_for(role);
    const std::byte* from = start_of(source, piece);
    const bool dense = is_dense(source, piece);
    if (dense && fits && source.dtype == dtype) return from;
    // A weight is the same for piece after piece.
    const std::size_t count = piece.rows * piece.length;
    if (std::exchange(held_[role], {from, piece.length, count}) ==
        std::tuple(from, piece.length, count))
      return buffer(role);
    if (!dense || source.dtype == dtype) {
      std::byte* packed = buffer(source.dtype == dtype ? role : std::size_t{Application::roles});
      const Movers& movers = sweep_.table_->movers(size_of(source.dtype));
      movers.pack({from, piece.rows, stride_of(source, rows_), piece.length,
                   stride_of(source, line_), nullptr},
                  packed);
      if (source.swapped) movers.swap_bytes(packed, count);
      from = packed;
    }
    if (source.dtype != dtype)
      sweep_.table_->converter(source.dtype, dtype)(from, count, buffer(role));
    return buffer(role);
  }

  void run_buffered(const Piece& piece) {
    const std::size_t count = piece.rows * piece.length;
    const std::size_t vector = kMaxVectorBytes / size_of(sweep_.element_);
    const Source& output = job_.output;
    auto* to = const_cast<std::byte*>(start_of(output, piece));
    const bool dense = is_dense(output, piece);
    std::byte* results = dense && count >= vector && output.dtype == sweep_.element_
                             ? to
                             : buffer(Application::roles + 1);
    Application application = {1, std::max(count, vector), {}, results, 0, job_.ahead};
    for (std::size_t role = 0; role < Application::roles; ++role) {
      if (job_.operands[role].data != nullptr)
        application.operands[role] = {as_line(role, piece, count >= vector), 0, true};
    }
    loop_(application);
    if (results == to) return;

    if (output.dtype != sweep_.element_) {
      std::byte* converted = dense ? to : buffer(Application::roles);
      sweep_.table_->converter(sweep_.element_, output.dtype)(results, count, converted);
      if (dense) return;
      results = converted;
    }
    const std::size_t size = size_of(output.dtype);
    if (output.swapped) sweep_.table_->movers(size).swap_bytes(results, count);
    const std::int64_t stride = stride_of(output, line_);
    for (std::size_t row = 0; row < piece.rows;
         ++row, to += stride_of(output, rows_), results += piece.length * size) {
      if (stride == static_cast<std::int64_t>(size)) {
        std::memcpy(to, results, piece.length * size);
        continue;
      }
      for (std::size_t i = 0; i < piece.length; ++i)
        std::memcpy(to + static_cast<std::int64_t>(i) * stride, results + i * size, size);
    }
  }

  const Sweep& sweep_;
  const Job& job_;
  const SweptAxis& line_;
  const SweptAxis& rows_;
  ApplyLoop loop_;
  bool direct_;
  /// How many parts a line has, how many lines a piece, and how many such bands axis 1.
  std::int64_t parts_;
  std::int64_t height_;
  std::int64_t bands_;
  std::byte* scratch_ = nullptr;
  /// What each operand's buffer holds: from where, in lines of what length, and how much.
  std::array<std::tuple<const std::byte*, std::size_t, std::size_t>, Application::roles> held_ = {};
};

Sweep::Sweep(const PerAxis<SweptAxis>& axes, DType element, const KernelTable& table)
    : element_(element), table_(&table) {
  for (const SweptAxis& axis : axes) {
    if (axis.extent == 1) continue;
    if (!axes_.empty() && continues(axes_[axes_.size() - 1], axis)) {
      axes_[axes_.size() - 1].extent *= axis.extent;
    } else {
      axes_.push_back(axis);
    }
  }
  while (axes_.size() < 2) axes_.push_back({1, {}});
}

void Sweep::run(const Job& job, Executor& executor) const {
  const Worker worker(*this, job);
  const std::int64_t pieces = worker.pieces();
  const int threads = executor.concurrency();
  const std::int64_t each =
      threads > 1 ? plan::divide_up(pieces, threads * tuning::kTasksPerThread) : pieces;
  run_tasks(executor, plan::divide_up(pieces, each), [&](std::int64_t task) {
    Worker(worker).run(task * each, std::min(pieces, (task + 1) * each));
  });
}

}  // namespace tenfold::cpu
