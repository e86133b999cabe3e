// Reads a row of the op table, and picks the family of kernels that serves it.

#include <algorithm>

#include "algebra/empty_sets.hpp"
#include "core/fail.hpp"
#include "cpu/fold_loops.hpp"
#include "cpu/kernels/families.hpp"
#include "cpu/selection_loops.hpp"

#define TENFOLD_QUOTE_EXPANDED(name) #name
#define TENFOLD_QUOTE(name) TENFOLD_QUOTE_EXPANDED(name)

namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

bool total_fits_int64(const Request& request) {
  const std::size_t bits = 8 * size_of(request.input) * (request.row->map == Map::square ? 2 : 1);
  return bits < 63 && request.set_size < std::int64_t{1} << (63 - bits);
}

Kernels sum_kernels(const Request& request) {
  const OpRow& row = *request.row;
  switch (row.map) {
    case Map::one:
    case Map::nonzero:
      return count_kernels(request);
    case Map::product:
    case Map::squared_difference:
      return pair_sum_kernels(request);
    case Map::identity:
    case Map::absolute:
    case Map::square:
      break;
  }
  if (request.yield == Yield::error_bound || request.yield == Yield::exact)
    return certifying_kernels(request);
  const bool needs_count = row.finisher == Finisher::divide_by_count;
  const bool counts =
      request.skips_nan() ? needs_count || row.map == Map::identity : needs_count && request.masked;
  const bool gives_float = is_float(request.output());
  if (rounds_once(row) && gives_float && !request.keeps_only_its_bound) {
    const bool gives_results = request.yield == Yield::results;
    if (gives_results && fits_float32(request.input) && fits_float32(request.output()))
      return rounded_sum_kernels(request, counts);
    if (is_float(request.input) || counts || !gives_results || !total_fits_int64(request))
      return exact_sum_kernels(request, counts);
  }
  if (counts) return counted_sum_kernels(request);
  if (is_float(request.input) || (gives_float && request.yield != Yield::results))
    return float_sum_kernels(request);
  if (total_fits_int64(request)) return integer_sum_kernels(request);
  if (!gives_float && row.finisher == Finisher::identity) {
    const bool is_flagged =
        request.overflow == Overflow::is_flagged && has_wide_terms(size_of(request.input), row.map);
    const bool may_wrap =
        request.yield == Yield::results && (request.overflow == Overflow::wraps || is_flagged);
    return may_wrap ? integer_sum_kernels(request) : checked_integer_kernels(request);
  }
  return gives_float ? float_sum_kernels(request) : wide_sum_kernels(request);
}

Kernels family_kernels(const Request& request) {
  switch (request.row->accumulator) {
    case AccumulatorKind::sum:
      return sum_kernels(request);
    case AccumulatorKind::product:
      return product_kernels(request);
    case AccumulatorKind::minimum:
    case AccumulatorKind::maximum:
      if (request.wanted.size() > 1 || request.row->map == Map::absolute)
        return bounds_kernels(request);
      return request.input == DType::boolean ? truth_kernels(request) : extreme_kernels(request);
    case AccumulatorKind::exp_sum:
      return logsumexp_kernels(request);
    case AccumulatorKind::all:
    case AccumulatorKind::any:
      return truth_kernels(request);
    case AccumulatorKind::moments: {
      const auto is_bound = [](const Wanted& one) { return one.row->is_extreme; };
      if (std::ranges::any_of(request.wanted, is_bound)) return moments_and_bounds_kernels(request);
      return is_wide_integer(request.input) ? wide_moment_kernels(request)
                                            : moment_kernels(request);
    }
    case AccumulatorKind::higher_moments:
      return shape_kernels(request);
    case AccumulatorKind::arg_minimum:
    case AccumulatorKind::arg_maximum:
      return arg_kernels(request);
    default:
      fail(ErrorCode::internal, "the row of {} claims a reader that it lacks", request.row->name);
  }
}

Kernels kernels(const Request& request) {
  Kernels chosen = family_kernels(request);
  // Whatever a loop does not filter for itself is replaced on the way to it.
  chosen.replaces_nan = request.skips_nan() && !chosen.skips_nan;
  if (chosen.replaces_nan || (request.masked && chosen.beside != Beside::marks))
    chosen.neutral = neutral_element(*request.row, chosen.input, chosen.skips_nan);
  if (request.set_size == 1 && !request.has_neighbours) shortcut_one_element_sets(request, chosen);
  return chosen;
}

}  // namespace

extern const KernelTable kTable;
constinit const KernelTable kTable = {TENFOLD_QUOTE(TENFOLD_TARGET),
                                      &kernels,
                                      &stream_kernels,
                                      &movers,
                                      &converter,
                                      &applier,
                                      &selection_loops<std::int32_t>,
                                      &selection_loops<std::int64_t>,
                                      &fold_loops,
                                      &check_labels,
                                      &condense,
                                      &find_bins,
                                      &slope_loops};

}  // namespace tenfold::cpu::TENFOLD_TARGET
