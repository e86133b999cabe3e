#include "cpu/axes/companions.hpp"

namespace tenfold::cpu {
namespace {

std::size_t count_of(const Columns& block) { return block.batch * block.rows * block.width; }

std::uintptr_t distance(const std::byte* from, const std::byte* to) {
  return reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from);
}

}  // namespace

std::uintptr_t Companions::attach(const Stage& stage, const plan::AxisOffsets& offsets,
                                  const Extents& extents, Columns& block) {
  if (!program_.schedule.packs)
    return distance(block.data, data_of(plan::kOther) + offsets[plan::kOther]);
  const std::array counts = {extents[0].count, extents[1].count, extents[2].count,
                             extents[3].count};
  const auto prepare = [&](plan::Role role, const std::optional<Operand>& operand) {
    Prepared& last = prepared_[role - plan::kOther];
    if (!operand) return last.elements;
    const std::byte* start = data_of(role) + offsets[role];
    if (&stage != last.stage || start != last.start || counts != last.counts) {
      last = {&stage, start, counts,
              as_read(stage, role, dense(role, *operand, start, extents), count_of(block))};
    }
    return last.elements;
  };
  return filter(stage, prepare(plan::kOther, program_.call.other),
                prepare(plan::kMask, program_.call.mask), block);
}

std::uintptr_t Companions::attach_packed(const Stage& stage, Columns& block) const {
  const auto prepare = [&](plan::Role role, const std::optional<Operand>& operand) {
    return operand ? as_read(stage, role, packed_buffer_of(role), count_of(block)) : nullptr;
  };
  return filter(stage, prepare(plan::kOther, program_.call.other),
                prepare(plan::kMask, program_.call.mask), block);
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

std::uintptr_t Companions::filter(const Stage& stage, const std::byte* other, const std::byte* mask,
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
  if (kernels.beside == Beside::nothing) return 0;
  return distance(block.data, kernels.beside == Beside::marks ? mask : other);
}

}  // namespace tenfold::cpu
