#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "cpu/kernel_table.hpp"
#include "tenfold/tenfold.hpp"

namespace tenfold::test {

using Real = long double;

/// Which end of a tensor touches a page that faults on any access.
enum class Guard { after, before };

/// Owns a tensor's memory. Bytes between its elements are `kGapByte`.
class Tensor {
 public:
  static constexpr std::byte kGapByte{0xFF};

  /// `misalignment` bytes lie between the tensor and its guard page.
  Tensor(DType dtype, const Dims& shape, const Dims& strides = {}, Guard guard = Guard::after,
         std::size_t misalignment = 0);

  /// Of memory  that someone else owns.
  explicit Tensor(const View& view);

  /// `values` repeat, in row-major order, until they fill the tensor.
  static Tensor of(DType dtype, const Dims& shape, const std::vector<Real>& values);

  [[nodiscard]] View view() const { return mutable_view; }
  [[nodiscard]] std::int64_t size() const { return element_count(mutable_view.shape); }

  /// In row-major order, as if broadcast to `shape`.
  [[nodiscard]] std::vector<Real> values_in(const Dims& shape) const;

  /// `index` counts in row-major order. An integer dtype must hold the value.
  void set(std::int64_t index, Real value) const;
  [[nodiscard]] Real get(std::int64_t index) const;
  [[nodiscard]] std::vector<Real> values() const;
  /// From the lowest element to the highest, gaps included.
  [[nodiscard]] std::vector<std::byte> bytes() const { return {begin_, end_}; }
  [[nodiscard]] bool gaps_are_untouched() const;

  MutableView mutable_view;

 private:
  [[nodiscard]] std::byte* address(std::int64_t index) const;

  std::shared_ptr<void> mapping_;
  std::byte* begin_ = nullptr;
  std::byte* end_ = nullptr;
};

/// Reports any concurrency, and runs the tasks last to first on one thread.
class BackwardExecutor final : public Executor {
 public:
  explicit BackwardExecutor(int threads) : threads_(threads) {}
  [[nodiscard]] int concurrency() const override { return threads_; }
  void run(std::size_t count, Task task, void* context) override {
    tasks_run += count;
    while (count-- > 0) task(context, count);
  }

  std::size_t tasks_run = 0;

 private:
  int threads_;
};

/// `tenfold::reduce` on a chosen instruction set.
void reduce_on(const cpu::KernelTable& table, Op op, const View& input, const Axes& axes,
               const MutableView& output, const Options& options = {});

/// The same, into a new tensor of the usual dtype.
Tensor reduced_on(const cpu::KernelTable& table, Op op, const View& input, const Axes& axes,
                  const Options& options = {});
Tensor reduced(Op op, const View& input, const Axes& axes, const Options& options = {});

/// Those that `reduce` takes; and those with the pairs.
std::vector<Op> every_op();
std::vector<Op> every_op_of_one_operand();
/// But for the 8-bit floats, which no result has.
std::vector<DType> every_dtype();
std::vector<DType> float_dtypes();

}  // namespace tenfold::test
