// Reads a row of the op table, and picks the family of kernels that serves it.

#include <algorithm>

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
  if (is_float(request.input)) return float_sum_kernels(request);
  const bool wraps = !is_float(request.output) && request.row->finisher == Finisher::identity;
  if (wraps || total_fits_int64(request)) return integer_sum_kernels(request);
  return is_float(request.output) ? float_sum_kernels(request) : wide_sum_kernels(request);
}

Kernels family_kernels(const Request& request) {
  switch (request.row->accumulator) {
    case Accumulator::sum:
      return sum_kernels(request);
    case Accumulator::product:
      return product_kernels(request);
    case Accumulator::minimum:
    case Accumulator::maximum:
      return request.input == DType::boolean ? truth_kernels(request) : extreme_kernels(request);
    case Accumulator::exp_sum:
      return logsumexp_kernels(request);
    case Accumulator::all:
    case Accumulator::any:
      return truth_kernels(request);
    case Accumulator::arg_minimum:
    case Accumulator::arg_maximum:
      break;
  }
  return arg_kernels(request);
}

Kernels kernels(const Request& request) {
  Kernels chosen = family_kernels(request);
  if (request.set_size == 1 && !request.has_initial) shortcut_single_elements(request, chosen);
  chosen.constants.set_size = request.set_size;
  chosen.constants.range = integer_range(request.output);
  return chosen;
}

}  // namespace

extern const KernelTable kTable;
constinit const KernelTable kTable = {TENFOLD_QUOTE(TENFOLD_TARGET), &kernels, &movers, &converter};

}  // namespace tenfold::cpu::TENFOLD_TARGET
