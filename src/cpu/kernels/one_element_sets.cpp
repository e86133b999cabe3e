// Sets of one element, where the result is that element or the index 0.

#include <cstring>

#include "cpu/kernels/families.hpp"
#include "cpu/simd/lanes.hpp"

HWY_BEFORE_NAMESPACE();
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

/// As in a longer sum, -0 gives +0, and every NaN the same one.
template <class Bits>
void sum_lone_floats(const Columns& columns, const Constants& constants, std::byte* results) {
  const auto infinity = static_cast<Bits>(constants.infinity_bits);
  const auto nan = static_cast<Bits>(infinity | infinity >> 1U);
  const std::size_t width = columns.width;
  for (std::size_t entry = 0; entry < columns.batch; ++entry, results += width * sizeof(Bits)) {
    const std::byte* from =
        columns.data + static_cast<std::ptrdiff_t>(entry) * columns.batch_stride;
    for (std::size_t i = 0; i < width; ++i) {
      const auto bits = read_element<Bits>(from + i * sizeof(Bits));
      const auto size = static_cast<Bits>(bits & std::numeric_limits<Bits>::max());
      write_element<Bits>(size > infinity ? nan
                          : size == 0     ? size
                                          : bits,
                          results + i * sizeof(Bits));
    }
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
  kernels.may_doubt = false;
  kernels.input = kernels.results[0].dtype = request.input;
  const bool sums_floats = rounds_once(row) && is_float(request.input);
  if (sums_floats) kernels.constants.infinity_bits = bits_of_infinity(request.input);
  kernels.fused.columns = visit_dtype(request.input, [=]<class T>() {
    if constexpr (kIsFloat<T>) {
      if (sums_floats) return &sum_lone_floats<Signed<T>>;
    }
    return &copy_elements<sizeof(T)>;
  });
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
