#include "core/blocks.hpp"

#include <algorithm>
#include <utility>

#include "core/interrupt.hpp"
#include "core/places.hpp"

namespace tenfold {
namespace {

/// Some blocks of one size along one axis.
struct Run {
  std::int64_t first;
  std::int64_t count;
  std::int64_t size;
};

/// Whether a plain reduction over axes, which is faster than a fold, gives these blocks' results.
bool suits_readers(const Call& call, const Series& series) {
  const OpRow& row = *call.statistics[0];
  const DType dtype = call.outputs[0].dtype;
  if (series.least_count > 0 || gives_index(row) || tells_presence(row)) return false;
  return call.selection || dtype == result_dtype(row.op, call.element(row)) ||
         (lets_caller_choose_dtype(row) && is_float(dtype));
}

/// The part has one output, and `runs` an entry for each axis.
CallPart for_region(CallPart part, const Series& blocks, const PerAxis<Run>& runs) {
  Call& call = part.call;
  const auto split = [&](const Dims& strides, bool is_result) {
    Dims found;
    for (std::size_t axis = 0; axis < runs.size(); ++axis) {
      if (runs[axis].count > 1) found.push_back(strides[axis] * (is_result ? 1 : runs[axis].size));
      if (runs[axis].size > 1) found.push_back(is_result ? 0 : strides[axis]);
    }
    return found;
  };
  Dims shape;
  Dims inner;
  for (std::size_t axis = 0; axis < runs.size(); ++axis) {
    const Run& run = runs[axis];
    if (run.count > 1) shape.push_back(run.count);
    if (run.size > 1) inner.push_back(std::ssize(shape));
    if (run.size > 1) shape.push_back(run.size);
    part.output_offset += run.first * call.output_strides[axis];
  }
  for (const Call::Read& read : call.reads()) {
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis < runs.size(); ++axis)
      offset += runs[axis].first * blocks.sizes[axis] * read.operand->strides[axis];
    part.offsets.push_back({read.address, offset});
    read.operand->strides = split(read.operand->strides, false);
  }
  call.output_strides = split(call.output_strides, true);
  call.series.reset();
  call.move_to(Space(shape, inner));
  if (suits_readers(call, blocks)) return part;
  Series& whole = call.series.emplace(call.space.set_size);
  whole.least_count = blocks.least_count;
  whole.fill = blocks.fill;
  whole.defers_places = true;
  return part;
}

/// `runs` has the choices for the first few axes.
void add_regions(const CallPart& part, const Series& blocks, PerAxis<Run> runs,
                 std::vector<CallPart>& parts) {
  const std::size_t axis = runs.size();
  if (axis == blocks.sizes.size()) return parts.push_back(for_region(part, blocks, runs));
  const std::int64_t length = part.call.space.shape[axis];
  const std::int64_t size = blocks.sizes[axis];
  runs.push_back({0, length / size, size});
  if (length >= size) add_regions(part, blocks, runs, parts);
  runs[axis] = {length / size, 1, length % size};
  if (blocks.extents[axis] > length / size) add_regions(part, blocks, runs, parts);
}

}  // namespace

void add_parts_for_blocks(const CallPart& whole, std::vector<CallPart>& parts) {
  if (!whole.call.series) return;
  std::uint32_t rest = whole.outputs;
  for (std::uint32_t own = 1; rest != 0; rest &= rest - 1, own <<= 1U) {
    CallPart part = {whole.call.with_outputs(own), rest & ~(rest - 1), whole.reads};
    part.call.pairs = 0;
    add_regions(part, *whole.call.series, {}, parts);
  }
}

void renumber_places_in_blocks(const Call& call, std::size_t output, std::byte* results) {
  if (!call.series) return;
  const Series& blocks = *call.series;
  const Dims& shape = call.space.shape;
  const PlaceWriter writer(call, output);
  Dims index = shape;
  std::ranges::fill(index, 0);
  const auto renumbered = [&](std::int64_t within) {
    std::int64_t place = 0;
    std::int64_t step = 1;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (!call.space.reduces(axis)) continue;
      const std::int64_t first = index[axis] * blocks.sizes[axis];
      const std::int64_t size = std::min(blocks.sizes[axis], shape[axis] - first);
      place += (first + within % size) * step;
      within /= size;
      step *= shape[axis];
    }
    return place;
  };
  for (std::int64_t left = element_count(blocks.extents); left > 0; --left) {
    if (left % 4096 == 0) check_interrupt();
    writer.renumber(results, renumbered);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      const std::int64_t stride = call.offset_in_output(output, call.output_strides[axis]);
      const bool has_more = ++index[axis] < blocks.extents[axis];
      results += has_more ? stride : (1 - std::exchange(index[axis], 0)) * stride;
      if (has_more) break;
    }
  }
}

}  // namespace tenfold
