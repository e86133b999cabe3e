// Reads a row of the op table, and picks the family of kernels that serves it.

#include <algorithm>
#include <bit>
#include <limits>

#include "core/problem.hpp"
#include "cpu/kernels/families.hpp"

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
  if (row.map == Map::nonzero) return count_kernels(request);
  if (row.form == Form::two_operands) return pair_sum_kernels(request);
  if (request.skips_nan() || row.map == Map::shifted_exp ||
      (request.masked && row.finisher == Finisher::divide_by_count)) {
    return counted_sum_kernels(request);
  }
  if (request.partial || row.form == Form::normalizes) return inner_sum_kernels(request);
  if (is_float(request.input)) return float_sum_kernels(request);
  const bool wraps = !is_float(request.output) && request.row->finisher == Finisher::identity;
  if (wraps || total_fits_int64(request)) return integer_sum_kernels(request);
  return is_float(request.output) ? float_sum_kernels(request) : wide_sum_kernels(request);
}

Kernels family_kernels(const Request& request) {
  switch (request.row->accumulator) {
    case AccumulatorKind::sum:
      return sum_kernels(request);
    case AccumulatorKind::product:
      return product_kernels(request);
    case AccumulatorKind::minimum:
    case AccumulatorKind::maximum:
      return request.input == DType::boolean ? truth_kernels(request) : extreme_kernels(request);
    case AccumulatorKind::exp_sum:
      return logsumexp_kernels(request);
    case AccumulatorKind::all:
    case AccumulatorKind::any:
      return truth_kernels(request);
    case AccumulatorKind::moments: {
      const bool wide = is_integer(request.input) && size_of(request.input) == 8;
      return wide && request.row->form != Form::normalizes ? wide_moment_kernels(request)
                                                           : moment_kernels(request);
    }
    case AccumulatorKind::extremes:
      return min_max_kernels(request);
    case AccumulatorKind::arg_minimum:
    case AccumulatorKind::arg_maximum:
      break;
  }
  return arg_kernels(request);
}

/// The bits of an element that changes nothing.
std::uint64_t neutral_element(const Request& request, DType dtype) {
  const AccumulatorKind accumulator = request.row->accumulator;
  const bool highest = accumulator == AccumulatorKind::minimum;
  Scalar value = std::int64_t{
      accumulator == AccumulatorKind::product || accumulator == AccumulatorKind::all ? 1 : 0};
  if (request.skips_nan()) {
    value = std::numeric_limits<double>::quiet_NaN();
  } else if (highest || accumulator == AccumulatorKind::maximum ||
             accumulator == AccumulatorKind::exp_sum) {
    const double infinity = std::numeric_limits<double>::infinity();
    const IntegerRange range = integer_range(dtype);
    value = is_float(dtype) ? Scalar(highest ? infinity : -infinity)
            : highest       ? Scalar(range.highest)
                            : Scalar(range.lowest);
  }
  return std::bit_cast<std::uint64_t>(to_element(value, dtype));
}

Kernels kernels(const Request& request) {
  Kernels chosen = family_kernels(request);
  if (request.masked && chosen.pairing == Pairing::none) {
    chosen.pairing = Pairing::fill;
    chosen.fill = neutral_element(request, chosen.input);
  }
  if (request.set_size == 1) shortcut_single_elements(request, chosen);
  chosen.constants.set_size = request.set_size;
  chosen.constants.range = integer_range(request.output);
  return chosen;
}

}  // namespace

extern const KernelTable kTable;
constinit const KernelTable kTable = {TENFOLD_QUOTE(TENFOLD_TARGET), &kernels, &movers, &converter,
                                      &applier};

}  // namespace tenfold::cpu::TENFOLD_TARGET
