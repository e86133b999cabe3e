#include "support/tensor.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>

#include "api/prepared_call.hpp"
#include "core/real.hpp"

namespace tenfold::test {

Tensor::Tensor(DType dtype, const Dims& shape, const Dims& strides, Guard guard,
               std::size_t misalignment)
    : mutable_view{nullptr, dtype, shape, strides.empty() ? dense_strides(shape, dtype) : strides} {
  std::int64_t below = 0;
  auto span = static_cast<std::int64_t>(size_of(dtype));
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t reach = (shape[axis] - 1) * mutable_view.strides[axis];
    span += std::abs(reach);
    below += std::max<std::int64_t>(-reach, 0);
  }
  if (size() == 0) span = below = 0;

  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t usable = (static_cast<std::size_t>(span) + misalignment) / page * page + page;
  const std::size_t mapped = usable + 2 * page;
  void* start = mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  mapping_.reset(start, [mapped](void* at) { munmap(at, mapped); });
  std::byte* first = static_cast<std::byte*>(start) + page;
  if (mprotect(first, usable, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();

  begin_ = guard == Guard::before ? first + misalignment : first + usable - misalignment - span;
  end_ = begin_ + span;
  std::fill(begin_, end_, kGapByte);
  mutable_view.data = begin_ + below;
}

Tensor::Tensor(const View& view)
    : mutable_view{const_cast<void*>(view.data),  view.dtype, view.shape,
                   checked_strides(view, "view"), {},         view.byte_swapped} {}

Tensor Tensor::of(DType dtype, const Dims& shape, const std::vector<Real>& values) {
  Tensor tensor(dtype, shape);
  for (std::int64_t i = 0, size = tensor.size(); i < size; ++i) {
    tensor.set(i, values[static_cast<std::size_t>(i) % values.size()]);
  }
  return tensor;
}

std::byte* Tensor::address(std::int64_t index) const {
  auto* at = static_cast<std::byte*>(mutable_view.data);
  for (std::size_t axis = mutable_view.shape.size(); axis-- > 0;) {
    at += index % mutable_view.shape[axis] * mutable_view.strides[axis];
    index /= mutable_view.shape[axis];
  }
  return at;
}

void Tensor::set(std::int64_t index, Real value) const {
  store_real(value, mutable_view.dtype, mutable_view.byte_swapped, address(index));
}

Real Tensor::get(std::int64_t index) const {
  return load_real<Real>(address(index), mutable_view.dtype, mutable_view.byte_swapped);
}

std::vector<Real> Tensor::values() const {
  std::vector<Real> all;
  for (std::int64_t i = 0, count = size(); i < count; ++i) all.push_back(get(i));
  return all;
}

std::vector<Real> Tensor::values_in(const Dims& shape) const {
  View wide = view();
  wide.strides = broadcast_strides(wide, shape, "view");
  wide.shape = shape;
  return Tensor(wide).values();
}

bool Tensor::gaps_are_untouched() const {
  std::vector<std::byte> gaps = bytes();
  for (std::int64_t i = 0, count = size(); i < count; ++i) {
    std::fill_n(gaps.begin() + (address(i) - begin_), size_of(mutable_view.dtype), kGapByte);
  }
  return std::ranges::all_of(gaps, [](std::byte byte) { return byte == kGapByte; });
}

void reduce_on(const cpu::KernelTable& table, Op op, const View& input, const Axes& axes,
               const MutableView& output, const Options& options) {
  api::evaluate_on(table, op, input, axes, output, options);
}

Tensor reduced_on(const cpu::KernelTable& table, Op op, const View& input, const Axes& axes,
                  const Options& options) {
  Tensor output(result_dtype(op, input.dtype), result_shape(input.shape, axes));
  reduce_on(table, op, input, axes, output.mutable_view, options);
  return output;
}

Tensor reduced(Op op, const View& input, const Axes& axes, const Options& options) {
  return reduced_on(cpu::active_table(), op, input, axes, options);
}

std::vector<Op> every_op() {
  std::vector<Op> ops;
  for (const OpRow& row : op_table()) {
    if (reduces_to_one_result(row)) ops.push_back(row.op);
  }
  return ops;
}

std::vector<Op> every_op_of_one_operand() {
  std::vector<Op> ops;
  for (const OpRow& row : op_table()) {
    if (reduces_one_operand(row)) ops.push_back(row.op);
  }
  return ops;
}

std::vector<DType> every_dtype() {
  std::vector<DType> dtypes;
  dtypes.reserve(kDTypeCount);
  for (std::size_t i = 0; i < kDTypeCount; ++i) {
    if (!is_float8(static_cast<DType>(i))) dtypes.push_back(static_cast<DType>(i));
  }
  return dtypes;
}

std::vector<DType> float_dtypes() {
  return {DType::float16, DType::bfloat16, DType::float32, DType::float64};
}

}  // namespace tenfold::test
