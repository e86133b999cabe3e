// A variance has no meaning with a negative weight. This is checked before any state changes.

#include <cmath>

#include "core/fail.hpp"
#include "core/real.hpp"
#include "cpu/axes/execute.hpp"
#include "cpu/domains/drivers.hpp"

namespace tenfold::cpu {
namespace {

/// It reads each weight once, however many elements share it.
bool has_negative(const SeriesJob& job, const Operand& weight) {
  if (!is_float(weight.dtype) && !is_signed_integer(weight.dtype)) return false;
  View own = {job.addresses.inputs.weight,
              weight.dtype,
              job.call.space.shape,
              weight.strides,
              {},
              weight.swapped};
  for (std::size_t axis = 0; axis < own.shape.size(); ++axis) {
    if (own.strides[axis] == 0) own.shape[axis] = std::min<std::int64_t>(own.shape[axis], 1);
  }
  Element least = {};
  void* const address = least.data();
  const Call call(Op::nanmin, own, Axes::all(), MutableView{address, weight.element()},
                  {.initial = std::int64_t{0}});
  execute(Program(call, job.table), {{own.data}, {&address, 1}},
          job.threads != nullptr ? job.threads : &serial_executor());
  return load_real(least.data(), weight.element(), false) < 0;
}

/// A weight may be anything where its element is hidden or passed over.
void check_each(const SeriesJob& job, const Operand& weight, Range series) {
  constexpr std::int64_t kPiece = tuning::kLabelPiece;
  const Call& call = job.call;
  const Inputs& data = job.addresses.inputs;
  Source weights(job, weight, data.weight, Along::weights, DType::float64, kPiece);
  Source firsts(job, call.input, data.first, Along::input, DType::float64, kPiece);
  std::optional<Source> seconds;
  std::optional<Source> mask;
  // Scratch memory is given back in the reverse order of its borrowing.
  if (call.other)
    seconds.emplace(job, *call.other, data.second, Along::second, DType::float64, kPiece);
  if (call.mask) mask.emplace(job, *call.mask, data.mask, Along::mask, DType::boolean, kPiece);
  for (std::int64_t number = series.first; number < series.end; ++number) {
    const SeriesOffsets at = job.schedule.start_of(number);
    for (std::int64_t first = 0; first < job.series.length; first += kPiece) {
      check_interrupt();
      const std::int64_t count = std::min(kPiece, job.series.length - first);
      const std::byte* w = weights.line(at, first, count);
      const std::byte* x = firsts.line(at, first, count);
      const std::byte* y = seconds ? seconds->line(at, first, count) : x;
      const std::byte* kept = mask ? mask->line(at, first, count) : nullptr;
      for (std::int64_t i = 0; i < count; ++i) {
        const auto own = read_element<double>(w + 8 * i);
        if (!(own < 0) || (kept != nullptr && kept[i] == std::byte{0})) continue;
        if (call.passes_over_nan() &&
            std::isunordered(read_element<double>(x + 8 * i), read_element<double>(y + 8 * i)))
          continue;
        fail(ErrorCode::invalid_argument, "a weight is {}, but those of {} must not be negative",
             own, call.name);
      }
    }
  }
}

}  // namespace

void check_weights(const SeriesJob& job, const Operand& weight) {
  if (!has_negative(job, weight)) return;
  share(job.threads, job.schedule.series_count, job.work(),
        [&](Range series) { check_each(job, weight, series); });
}

}  // namespace tenfold::cpu
