#pragma once

#include "cpu/kernels/columns.hpp"
#include "cpu/kernels/families.hpp"
#include "cpu/kernels/rows.hpp"
#include "cpu/kernels/short_rows.hpp"

namespace tenfold::cpu::TENFOLD_TARGET {

template <class RowReader, class ColumnReader = RowReader>
inline constexpr Loops kLoops = {&reduce_rows<RowReader>, &reduce_columns<ColumnReader>,
                                 RowReader::kShortRowSteps* RowReader::kLanes};

/// The kernels of a reader that takes `input`, before any finisher.
template <class RowReader, class ColumnReader = RowReader>
Kernels kernels_of(DType input, DType result) {
  return {.input = input,
          .result = result,
          .state = &kStateLoops<typename RowReader::State>,
          .loops = kLoops<RowReader, ColumnReader>};
}

/// The same with a finish. If `kFused`, short rows and columns reach it without storing states;
/// that costs build time, so it is for the common cases.
template <bool kFused, class Finish, class RowReader, class ColumnReader = RowReader>
Kernels fused_if(DType input, DType result) {
  Kernels kernels = kernels_of<RowReader, ColumnReader>(input, result);
  kernels.finish = &finish_states<Finish>;
  if constexpr (kFused) {
    static_assert(RowReader::kShortRowSteps * RowReader::kLanes <= tuning::kMaxShortRows);
    kernels.short_columns = &reduce_short_columns<RowReader, Finish>;
    kernels.short_rows = &reduce_short_rows<RowReader, Finish>;
  }
  return kernels;
}

/// Calls `visitor.operator()<map>()`.
template <class Visitor>
Kernels visit_map(Map map, const Visitor& visitor) {
  if (map == Map::identity) return visitor.template operator()<Map::identity>();
  if (map == Map::absolute) return visitor.template operator()<Map::absolute>();
  return visitor.template operator()<Map::square>();
}

/// `Constants::flip` that makes the greatest signed integer or float the one that is wanted.
inline std::uint64_t flip_toward(bool minimum, DType dtype) {
  const std::size_t bits = 8 * (is_float(dtype) && dtype != DType::float64 ? 4 : size_of(dtype));
  const std::uint64_t top_bit = std::uint64_t{1} << (bits - 1);
  if (is_float(dtype)) return minimum ? top_bit : 0;
  return (is_signed_integer(dtype) ? 0 : top_bit) ^ (minimum ? ~std::uint64_t{0} : 0);
}

/// The type that compares elements of type T once they are flipped.
template <class T>
using Comparable = std::conditional_t<kIsFloat<T>, T, Signed<T>>;

}  // namespace tenfold::cpu::TENFOLD_TARGET
