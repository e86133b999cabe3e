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

void write_index_0(const Columns& columns, const Constants& /*constants*/, std::byte* results) {
  std::memset(results, 0, columns.batch * columns.width * sizeof(std::int64_t));
}

}  // namespace

void shortcut_one_element_sets(const Request& request, Kernels& kernels) {
  const OpRow& row = *request.row;
  if (!request.is_only_for(request.output()) || operands_of(row) > 1 ||
      row.elements != Elements::all || request.has_initial || request.masked)
    return;
  if (gives_index(row)) {
    kernels.fused.columns = &write_index_0;
    return;
  }
  const bool unchanged =
      row.map == Map::identity &&
      (row.finisher == Finisher::identity || row.finisher == Finisher::divide_by_count ||
       (row.accumulator == AccumulatorKind::exp_sum && is_float(request.input)));
  // A stored bool is not yet 0 or 1.
  if (!unchanged || request.input != request.output() || request.input == DType::boolean) return;
  kernels.find_excursions = nullptr;
  kernels.certificate = nullptr;
  kernels.input = kernels.results[0].dtype = request.input;
  kernels.fused.columns =
      visit_dtype(request.input, []<class T>() { return &copy_elements<sizeof(T)>; });
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
