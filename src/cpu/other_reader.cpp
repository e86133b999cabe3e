#include "cpu/other_reader.hpp"

#include <algorithm>

namespace tenfold::cpu {
namespace {

std::size_t count_of(const Columns& block) { return block.batch * block.rows * block.width; }

std::uintptr_t distance(const std::byte* from, const std::byte* to) {
  return reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from);
}

}  // namespace

void OtherReader::pair(const std::byte* start, const Extents& extents, Columns& block,
                       Constants& constants) {
  if (!program_.schedule.packs) {
    constants.other = distance(block.data, start);
    return;
  }
  const std::array counts = {extents[0].count, extents[1].count, extents[2].count,
                             extents[3].count};
  if (start != last_start_ || counts != last_counts_) {
    last_ = formatted(dense(start, extents), count_of(block));
    last_start_ = start;
    last_counts_ = counts;
  }
  attach(last_, block, constants);
}

void OtherReader::pair_packed(Columns& block, Constants& constants) {
  attach(formatted(scratch_ + program_.buffers.other_packed, count_of(block)), block, constants);
}

/// The block in row-major order: where it lies, if a vector may be read past it, or else packed.
const std::byte* OtherReader::dense(const std::byte* start, const Extents& extents) const {
  const Companion other = program_.problem.other.value_or(Companion());
  const std::size_t size = size_of(other.dtype);
  // Innermost first, merged, and padded with extents of 1.
  Extents loops;
  std::size_t used = 0;
  for (std::size_t level = extents.size(); level-- > 0;) {
    const auto* extent = &extents[level];
    if (extent->count == 1) continue;
    if (used > 0 && extent->other == loops[used - 1].other *
                                         static_cast<std::ptrdiff_t>(loops[used - 1].count)) {
      loops[used - 1].count *= extent->count;
    } else {
      loops[used++] = *extent;
    }
  }
  const std::byte* limit = data_ + other.span.end;
  if (used == 1 && loops[0].other == static_cast<std::ptrdiff_t>(size) && !other.swapped &&
      limit - start >= static_cast<std::ptrdiff_t>(loops[0].count * size + kMaxVectorBytes)) {
    return start;
  }
  std::byte* const packed = scratch_ + program_.buffers.other_packed;
  std::byte* to = packed;
  for (std::ptrdiff_t i = 0; i < static_cast<std::ptrdiff_t>(loops[3].count); ++i) {
    for (std::ptrdiff_t j = 0; j < static_cast<std::ptrdiff_t>(loops[2].count); ++j) {
      program_.table->movers(size).pack(
          {start + i * loops[3].other + j * loops[2].other, loops[1].count, loops[1].other,
           loops[0].count, loops[0].other, limit},
          to);
      to += loops[1].count * loops[0].count * size;
    }
  }
  return packed;
}

/// A dense block as the loops read it; or, to fill from, the mask itself.
const std::byte* OtherReader::formatted(const std::byte* dense, std::size_t count) const {
  std::byte* converted = scratch_ + program_.buffers.other_converted;
  if (program_.kernels.pairing == Pairing::marks) {
    program_.element_movers->mark(dense, count, converted);
    return converted;
  }
  if (const auto& other = program_.problem.other; other && other->swapped) {
    program_.table->movers(size_of(other->dtype))
        .swap_bytes(scratch_ + program_.buffers.other_packed, count);
  }
  if (program_.convert_other == nullptr) return dense;
  program_.convert_other(dense, count, converted);
  return converted;
}

void OtherReader::attach(const std::byte* formatted, Columns& block, Constants& constants) const {
  if (is_read_by_loops()) {
    constants.other = distance(block.data, formatted);
    return;
  }
  std::byte* filled = scratch_ + program_.buffers.other_converted;
  program_.element_movers->select(formatted, block.data, count_of(block), program_.kernels.fill,
                                  filled);
  block.limit = filled + (block.limit - block.data);
  block.data = filled;
}

}  // namespace tenfold::cpu
