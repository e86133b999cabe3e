#include "cpu/axes/companions.hpp"

namespace tenfold::cpu {
namespace {

std::size_t count_of(const Columns& block) { return block.batch * block.rows * block.width; }

/// What lies at `data`, laid out like the block.
Companion like(const Columns& block, const std::byte* data) {
  return {data, block.batch_stride, block.row_stride};
}

}  // namespace

void Companions::attach(const Stage& stage, const plan::AxisOffsets& offsets,
                        const Extents& extents, Columns& block) {
  const plan::Schedule& schedule = program_.schedule;
  if (schedule.packs) {
    filter(stage, prepare(stage, plan::kOther, offsets, extents),
           prepare(stage, plan::kMask, offsets, extents), block);
  } else if (schedule.broadcasts) {
    block.beside = broadcast(stage, offsets, extents);
  } else {
    block.beside = like(
        block, program_.call.other ? data_of(plan::kOther) + offsets[plan::kOther] : block.data);
  }
}

void Companions::attach_packed(const Stage& stage, Columns& block) const {
  const auto prepare = [&](plan::Role role, const std::optional<Operand>& operand) {
    return operand ? as_read(stage, role, packed_buffer_of(role), count_of(block)) : nullptr;
  };
  filter(stage, prepare(plan::kOther, program_.call.other),
         prepare(plan::kMask, program_.call.mask), block);
}

/// A dense block of a companion as the kernels read it; null if the call has no such companion.
const std::byte* Companions::prepare(const Stage& stage, plan::Role role,
                                     const plan::AxisOffsets& offsets, const Extents& extents) {
  const std::optional<Operand>& operand =
      role == plan::kOther ? program_.call.other : program_.call.mask;
  if (!operand) return nullptr;
  const std::array counts = {extents[0].count, extents[1].count, extents[2].count,
                             extents[3].count};
  const std::byte* start = data_of(role) + offsets[role];
  Prepared& last = prepared_[role - plan::kOther];
  if (&stage != last.stage || start != last.start || counts != last.counts) {
    const std::size_t count = counts[0] * counts[1] * counts[2] * counts[3];
    last = {&stage, start, counts,
            as_read(stage, role, dense(role, *operand, start, extents), count)};
  }
  return last.elements;
}

/// Prepares only the distinct elements of the second operand.
Companion Companions::broadcast(const Stage& stage, const plan::AxisOffsets& offsets,
                                Extents extents) {
  auto& [batch, rows, unused, line] = extents;
  const auto moves = [](const Extent& extent) { return extent.strides[plan::kOther] != 0; };
  if (!moves(batch)) batch.count = 1;
  if (!moves(rows)) rows.count = 1;
  if (!moves(line)) line.count = kMaxVectorBytes / stage.element_bytes;
  const auto line_bytes = static_cast<std::ptrdiff_t>(line.count * stage.element_bytes);
  return {prepare(stage, plan::kOther, offsets, extents),
          moves(batch) ? static_cast<std::ptrdiff_t>(rows.count) * line_bytes : 0,
          moves(rows) ? line_bytes : 0, moves(line)};
}

/// The block in row-major order: where it lies, if a vector may be read past it, or else packed.
const std::byte* Companions::dense(plan::Role role, const Operand& operand, const std::byte* start,
                                   const Extents& extents) const {
  const std::size_t size = size_of(operand.dtype);
  plan::Nest<1> loops;
  for (std::size_t level = extents.size(); level-- > 0;)
    loops.append(static_cast<std::int64_t>(extents[level].count), {extents[level].strides[role]});
  loops.merge();
  const auto length = static_cast<std::size_t>(loops[0].extent);
  const auto lines = static_cast<std::size_t>(loops[1].extent);
  const std::byte* limit = data_of(role) + operand.span.end;
  if (lines == 1 && loops[0].strides[0] == static_cast<std::ptrdiff_t>(size) && !operand.swapped &&
      limit - start >= static_cast<std::ptrdiff_t>(length * size + kMaxVectorBytes)) {
    return start;
  }
  std::byte* to = packed_buffer_of(role);
  plan::for_each_index(loops, 2, {}, [&](const plan::Offsets<1>& at) {
    program_.table->movers(size).pack(
        {start + at[0], lines, loops[1].strides[0], length, loops[0].strides[0], limit}, to,
        length * size);
    to += lines * length * size;
  });
  return packed_buffer_of(role);
}

/// The second operand in the kernels' byte order and dtype; the mask as marks, if they read those.
const std::byte* Companions::as_read(const Stage& stage, plan::Role role, const std::byte* dense,
                                     std::size_t count) const {
  if (role == plan::kMask) {
    if (stage.kernels.beside != Beside::marks) return dense;
    program_.table->movers(stage.element_bytes)
        .mark(dense, count, scratch_ + program_.buffers.marks);
    return scratch_ + program_.buffers.marks;
  }
  if (const auto& other = program_.call.other; other && other->swapped)
    program_.table->movers(size_of(other->dtype)).swap_bytes(packed_buffer_of(role), count);
  if (stage.convert_other == nullptr) return dense;
  stage.convert_other(dense, count, scratch_ + program_.buffers.other.converted);
  return scratch_ + program_.buffers.other.converted;
}

void Companions::filter(const Stage& stage, const std::byte* other, const std::byte* mask,
                        Columns& block) const {
  const Kernels& kernels = stage.kernels;
  const Movers& movers = program_.table->movers(stage.element_bytes);
  const std::size_t count = count_of(block);
  const auto replace_in_both = [&](const auto& replace) {
    std::byte* others = scratch_ + program_.buffers.other.filtered;
    std::byte* elements = scratch_ + program_.buffers.input.filtered;
    if (other != nullptr) replace(std::exchange(other, others), 0, others);
    replace(block.data, kernels.neutral, elements);
    block.limit = elements + (block.limit - block.data);
    block.data = elements;
  };
  if (mask != nullptr && kernels.beside != Beside::marks) {
    replace_in_both([&](const std::byte* from, std::uint64_t fill, std::byte* to) {
      movers.select(mask, from, count, fill, to);
    });
  }
  if (kernels.replaces_nan) {
    replace_in_both([&](const std::byte* from, std::uint64_t fill, std::byte* to) {
      movers.replace_nan(block.data, bits_of_infinity(kernels.input), from, count, fill, to);
    });
  }
  block.beside = like(block, kernels.beside == Beside::nothing ? block.data
                             : kernels.beside == Beside::marks ? mask
                                                               : other);
}

}  // namespace tenfold::cpu
