#pragma once

// Puts a reader, the loops and a finish together as `Kernels`.

#include "cpu/kernels/families.hpp"
#include "cpu/loops/columns.hpp"
#include "cpu/loops/rows.hpp"
#include "cpu/loops/short_rows.hpp"

namespace tenfold::cpu::TENFOLD_TARGET {

template <class RowReader, class ColumnReader = RowReader>
inline constexpr Loops kLoops = {
    &reduce_rows<RowReader>, &reduce_columns<ColumnReader>, kShortRow<RowReader>,
    ColumnReader::kParks ? ColumnReader::kMaxSteps : 0, kRowLanes<RowReader>};

/// The kernels of a reader that takes `input`, as yet with no result.
template <class RowReader, class ColumnReader = RowReader>
Kernels kernels_of(DType input, const Request& request) {
  return {.input = input,
          .state = &kStateLoops<typename RowReader::State>,
          .loops = kLoops<RowReader, ColumnReader>,
          .constants = constants_of(request)};
}

template <class Finish, class Reader>
constexpr FusedLoops fused_loops() {
  static_assert(kShortRow<Reader> <= tuning::kMaxShortRows);
  return {&reduce_short_columns<Reader, Finish>, &reduce_short_rows<Reader, Finish>};
}

/// Lets short rows and columns reach their result without storing states. That costs build time, so
/// it is for the common cases.
template <class Finish, class Reader>
void add_fused_loops(Kernels& kernels) {
  kernels.fused = fused_loops<Finish, Reader>();
}

/// Adds the only result.
template <bool kFused, class Finish, class Reader>
void finish_with(Kernels& kernels, DType result) {
  kernels.add_result(result, &finish_states<Finish>);
  if constexpr (kFused) add_fused_loops<Finish, Reader>(kernels);
}

/// Adds a mean or a root as an integer. It saturates if the call may wrap. Otherwise it keeps 64
/// bits, so that its conversion can be checked.
inline void add_truncated_result(Kernels& kernels, const Request& request, FinishLoop finish) {
  if (request.overflow == Overflow::wraps) return kernels.add_result(DType::int64, finish);
  const bool is_root = request.row->finisher == Finisher::square_root;
  const DType wide = is_root || request.input == DType::uint64 ? DType::uint64 : DType::int64;
  kernels.add_result(wide, finish);
  kernels.constants.range = integer_range(wide);
}

/// For a reader that passes over each element beside which lies a NaN. That is a mark or, if NaN is
/// to be passed over, the element itself, which a mask has then replaced by one.
inline void follow_filter(Kernels& kernels, const Request& request) {
  kernels.skips_nan = request.skips_nan();
  if (request.masked && !kernels.skips_nan) kernels.beside = Beside::marks;
  if (!request.masked && !kernels.skips_nan) kernels.constants.mark_bits = 0;
}

/// Calls `visitor.operator()<map>()`, for a map of one element to a number.
template <class Visitor>
Kernels visit_map(Map map, const Visitor& visitor) {
  if (map == Map::identity) return visitor.template operator()<Map::identity>();
  if (map == Map::absolute) return visitor.template operator()<Map::absolute>();
  return visitor.template operator()<Map::square>();
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
