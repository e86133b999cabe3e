#include "cpu/axes/exact_pairs.hpp"

#include <cmath>

#include "algebra/long_total.hpp"
#include "core/interrupt.hpp"

namespace tenfold::cpu {
namespace {

/// Divides in float64, as the kernels do, but without its limits of range.
Real quotient(Real a, Real b) {
  int above = 0;
  int below = 0;
  const double ratio =
      static_cast<double>(frexp(a, &above)) / static_cast<double>(frexp(b, &below));
  return ldexp(Real{ratio}, above - below);
}

}  // namespace

double reduce_exactly(const Program& program, const Inputs& inputs, const plan::AxisBox& tile,
                      std::size_t set) {
  const Call& call = program.call;
  const OpRow& row = *call.statistics[0];
  const plan::Schedule& schedule = program.schedule;
  const plan::AxisOffsets start = plan::advanced(
      schedule.start, tile.offsets_of(schedule.kept, static_cast<std::int64_t>(set)));

  const auto load = [](const Storage& tensor, const void* data, std::int64_t offset) {
    return load_real<double>(static_cast<const std::byte*>(data) + offset, tensor.dtype,
                             tensor.swapped);
  };
  const Storage other = call.other.value_or(call.input);
  LongTotal terms;
  LongTotal weights;
  std::int64_t visited = 0;
  plan::for_each_index(schedule.reduced, 0, start, [&](const plan::AxisOffsets& at) {
    if (visited++ % 65536 == 0) check_interrupt();
    if (call.mask && load(*call.mask, inputs.mask, at[plan::kMask]) == 0) return;
    const double x = load(call.input, inputs.first, at[plan::kInput]);
    const double y = load(other, inputs.second, at[plan::kOther]);
    if (row.elements == Elements::not_nan && std::isnan(x)) return;
    row.map == Map::squared_difference ? terms.add_product(x - y, x - y) : terms.add_product(x, y);
    if (row.finisher == Finisher::divide_by_weight) weights.add_product(y, 1);
  });
  const Real result = row.finisher == Finisher::divide_by_weight
                          ? quotient(terms.value(), weights.value())
                          : terms.value();
  return isnan(result) ? std::numeric_limits<double>::quiet_NaN() : static_cast<double>(result);
}

}  // namespace tenfold::cpu
