#include "core/parts.hpp"

#include <algorithm>
#include <utility>

#include "core/blocks.hpp"

namespace tenfold {
namespace {

using Reads = CallPart::Reads;

constexpr bool kTrue = true;

CallPart part_for(const Call& call, std::uint32_t outputs) {
  return {call.with_outputs(outputs), outputs};
}

/// Where no weight is passed over, their sum is an ordinary one.
CallPart for_total_weight(const Call& call, std::size_t output) {
  CallPart part = part_for(call, 1U << output);
  if (part.call.series) part.call.series->least_count = 0;
  if (call.skips_some(*call.statistics[output]) || !call.other) return part;
  part.call.statistics[0] = &row_of(Op::sum);
  part.call.input = *call.other;
  part.call.other.reset();
  part.reads = Reads::second_as_input;
  return part;
}

/// Where only the mask decides what counts, the input is not read again.
CallPart for_presence(const Call& call, std::size_t output) {
  CallPart part = part_for(call, 1U << output);
  Call& own = part.call;
  const OpRow& row = *own.statistics[0];
  own.selection.reset();
  own.initial.reset();
  own.initial_term.reset();
  if (row.accumulator == AccumulatorKind::co_moments) return part;
  if (own.weight) {
    own.other = std::exchange(own.weight, std::nullopt);
    part.reads = Reads::weight_as_second;
  }
  if (is_weighted(row)) return part;
  own.other.reset();
  if (call.skips_some(row)) return part;
  own.ticks = Ticks::none;
  own.input = call.mask.value_or(
      Operand({&kTrue, DType::boolean}, call.space.shape, "constant", call.device));
  part.reads = call.mask ? Reads::mask_as_input : Reads::truth_as_input;
  if (call.series || call.correction >= 1) return part;
  own.statistics[0] = &row_of(Op::any);
  own.mask.reset();
  return part;
}

std::vector<CallPart> parts_by_output(const Call& call) {
  std::vector<CallPart> parts;
  if (call.statistics.size() == 1) return parts;
  std::uint32_t read = 0;
  std::uint32_t folded = 0;
  for (std::size_t i = 0; i < call.statistics.size(); ++i) {
    const OpRow& row = *call.statistics[i];
    if (call.marks_missing && i + 1 == call.statistics.size()) {
      if (!call.series || !call.series->has_fill_value) parts.push_back(for_presence(call, i));
    } else if (row.finisher == Finisher::weight) {
      parts.push_back(for_total_weight(call, i));
    } else {
      (!call.series && !call.selection && call.needs_fold(row) ? folded : read) |= 1U << i;
    }
  }
  if (parts.empty() && !call.marks_missing && (read == 0 || folded == 0)) return parts;
  for (const std::uint32_t outputs : {read, folded}) {
    if (outputs != 0) parts.push_back(part_for(call, outputs));
  }
  return parts;
}

}  // namespace

Inputs CallPart::inputs_from(Inputs whole) const {
  switch (reads) {
    case Reads::as_given:
      break;
    case Reads::mask_as_input:
      whole.first = whole.mask;
      break;
    case Reads::truth_as_input:
      whole.first = &kTrue;
      break;
    case Reads::second_as_input:
      whole.first = whole.second;
      break;
    case Reads::weight_as_second:
      whole.second = whole.weight;
      break;
  }
  for (const auto& [address, bytes] : offsets)
    whole.*address = static_cast<const std::byte*>(whole.*address) + bytes;
  return whole;
}

std::optional<CallPart> about_own_mean(const Call& call) {
  if (call.statistics[0]->second != SecondOperand::centre || call.series ||
      call.outputs[0].dtype != DType::float64 || call.outputs[0].swapped)
    return std::nullopt;
  for (std::size_t axis = 0; axis < call.space.shape.size(); ++axis) {
    if (call.space.reduces(axis) && call.space.shape[axis] > 1 &&
        stride_along(call.other, axis) != 0)
      return std::nullopt;
  }
  CallPart part = part_for(call, 1);
  part.call.statistics[0] = &row_of(call.statistics[0]->op);
  part.call.other.reset();
  return part;
}

std::vector<CallPart> parts_of(const Call& call) {
  std::vector<CallPart> by_output = parts_by_output(call);
  if (!call.series || call.series->kind != SetKind::blocks) return by_output;
  if (by_output.empty()) by_output.push_back({call, ~0U >> (max_outputs - call.outputs.size())});
  std::vector<CallPart> parts;
  for (const CallPart& each : by_output) add_parts_for_blocks(each, parts);
  return parts;
}

}  // namespace tenfold
