// Sets of one element, where the result is that element or the index 0.

#include <cstring>

#include "cpu/kernels/families.hpp"

namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

template <std::size_t kSize>
void copy_elements(const Columns& columns, const Constants& /*constants*/, std::byte* results) {
  const std::size_t bytes = columns.width * kSize;
  for (std::size_t entry = 0; entry < columns.batch; ++entry) {
    std::memcpy(results + entry * bytes,
                columns.data + static_cast<std::ptrdiff_t>(entry) * columns.batch_stride, bytes);
  }
}

void write_zeros(const Columns& columns, const Constants& /*constants*/, std::byte* results) {
  std::memset(results, 0, columns.batch * columns.width * sizeof(std::int64_t));
}

}  // namespace

void shortcut_single_elements(const Request& request, Kernels& kernels) {
  const OpRow& row = *request.row;
  if (row.form != Form::plain || row.accumulator == AccumulatorKind::moments ||
      request.has_initial || request.masked || request.partial)
    return;
  if (row.result == ResultRule::index) {
    kernels.short_columns = &write_zeros;
    return;
  }
  const bool unchanged = row.map == Map::identity &&
                         (row.finisher != Finisher::logarithm ||
                          (row.accumulator == AccumulatorKind::exp_sum && is_float(request.input)));
  // A stored bool is not yet 0 or 1.
  if (!unchanged || request.input != request.output || request.input == DType::boolean) return;
  kernels.input = kernels.result = request.input;
  kernels.short_columns =
      visit_dtype(request.input, []<class T>() { return &copy_elements<sizeof(T)>; });
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
