#include "cpu/leaf.hpp"

#include "plan/tuning.hpp"

namespace tenfold::cpu {

/// The first element of a kernel call.
struct LeafReader::Start {
  const std::byte* data;
  std::int64_t index;
  Upcoming upcoming;
  /// The offset of the one beside it, in the second operand or the mask.
  std::int64_t other;
};

namespace {

Columns dense_columns(const std::byte* data, std::size_t batch, std::size_t rows, std::size_t width,
                      std::size_t element_bytes) {
  const std::size_t row_bytes = width * element_bytes;
  return {data,
          batch,
          static_cast<std::ptrdiff_t>(rows * row_bytes),
          rows,
          static_cast<std::ptrdiff_t>(row_bytes),
          width,
          data + batch * rows * row_bytes + kMaxVectorBytes};
}

}  // namespace

void read_in_one_call(const Program& program, const std::byte* input, std::byte* output) {
  const plan::Schedule& schedule = program.schedule;
  const Extent inner(schedule.kept[0], schedule.kept[0].extent);
  const Extent outer(schedule.kept[1], schedule.kept[1].extent);
  const Extent along(schedule.reduced[0], schedule.reduced[0].extent);
  const std::byte* data = input + schedule.input_offset;
  const std::byte* limit = input + program.problem.input_span.end;
  if (schedule.kernel == plan::Kernel::short_rows) {
    program.kernels.short_rows({data, inner.count, inner.stride, along.count, along.stride, limit},
                               program.kernels.constants, output + schedule.output_offset);
  } else {
    program.kernels.short_columns(
        {data, outer.count, outer.stride, along.count, along.stride, inner.count, limit},
        program.kernels.constants, output + schedule.output_offset);
  }
}

void LeafReader::read(const Leaf& leaf) const {
  const plan::Schedule& schedule = program_.schedule;
  if (schedule.kernel == plan::Kernel::identity) {
    program_.kernels.state->clear(leaf.states, static_cast<std::size_t>(leaf.tile.size));
    return;
  }
  const std::byte* origin = input_ + schedule.input_offset;
  const Start start = {origin + leaf.tile.offset + leaf.chunk.offset, leaf.chunk.step,
                       schedule.looks_ahead ? upcoming(leaf) : Upcoming{},
                       schedule.other_offset + leaf.tile.other + leaf.chunk.other};
  const auto kept = [&](std::size_t i) { return Extent(schedule.kept[i], leaf.tile.extents[i]); };
  const auto reduced = [&](std::size_t i) {
    return Extent(schedule.reduced[i], leaf.chunk.extents[i]);
  };
  switch (schedule.kernel) {
    case plan::Kernel::rows:
    case plan::Kernel::short_rows:
      return read_rows(leaf, start);
    case plan::Kernel::columns:
      return read_columns(leaf, start, kept(1), reduced(0), {}, kept(0), leaf.states);
    case plan::Kernel::narrow_columns:
      return read_narrow_columns(leaf, start);
    case plan::Kernel::folded_columns:
      return read_columns(leaf, start, kept(0), reduced(1), reduced(0), {}, leaf.states);
    default:
      return read_gathered(leaf, start);
  }
}

/// Leaves follow each other through memory in batches. While one batch is reduced, the next is
/// prefetched as several streams, of which each leaf asks for its share.
Upcoming LeafReader::upcoming(const Leaf& leaf) const {
  const plan::Schedule& schedule = program_.schedule;
  const std::int64_t number = leaf.tile.number * schedule.chunks + leaf.chunk.number;
  const std::int64_t place = number & (schedule.lookahead_leaves - 1);
  const std::int64_t next = number - place + schedule.lookahead_leaves;
  if (next >= schedule.tiles * schedule.chunks) return {};
  const std::int64_t offset = schedule.chunks == 1
                                  ? plan::offset_of(schedule.kept, next)
                                  : plan::offset_of(schedule.kept, next / schedule.chunks) +
                                        plan::offset_of(schedule.reduced, next % schedule.chunks);
  const std::size_t share = static_cast<std::size_t>(schedule.tile_size * schedule.chunk_size) *
                            program_.input_bytes / tuning::kRowStreams;
  return {reinterpret_cast<std::uintptr_t>(input_ + schedule.input_offset + offset) +
              static_cast<std::size_t>(place) * share,
          static_cast<std::size_t>(schedule.lookahead_leaves) * share};
}

void LeafReader::call_columns(const Leaf& leaf, Columns columns, const Constants& constants,
                              States states) const {
  columns.cached = program_.schedule.cached;
  if (program_.schedule.fused) {
    program_.kernels.short_columns(columns, constants, leaf.results);
  } else {
    leaf.pass.loops->columns(columns, constants, states);
  }
}

/// Turns positions in a kernel call into indices, which plane 0 of an arg op's states holds.
template <class IndexOf>
void LeafReader::to_indices(States states, std::size_t from, std::size_t count,
                            const IndexOf& index_of) const {
  const auto rewrite = [=]<class Index>(Index /*type*/) {
    std::byte* at = states.data + from * sizeof(Index);
    for (std::size_t i = 0; i < count; ++i, at += sizeof(Index)) {
      write_element(static_cast<Index>(index_of(read_element<Index>(at))), at);
    }
  };
  if (program_.kernels.state->lane_bytes == sizeof(std::int32_t)) return rewrite(std::int32_t{});
  rewrite(std::int64_t{});
}

void LeafReader::to_indices(States states, std::size_t from, std::size_t count, std::int64_t first,
                            std::int64_t step) const {
  if (first == 0 && step <= 1) return;
  to_indices(states, from, count, [=](std::int64_t position) { return first + position * step; });
}

/// Brings the packed buffer's first `count` elements to the kernels' byte order and dtype.
const std::byte* LeafReader::reformat_packed(std::size_t count) const {
  std::byte* packed = scratch_ + program_.buffers.packed;
  if (program_.problem.input_swapped) program_.input_movers->swap_bytes(packed, count);
  if (program_.convert_input == nullptr) return packed;
  std::byte* converted = scratch_ + program_.buffers.converted;
  program_.convert_input(packed, count, converted);
  return converted;
}

/// A dense copy of a block of the input, as the kernels read it.
Columns LeafReader::as_elements(Columns block, std::ptrdiff_t element_stride) const {
  const Columns dense =
      dense_columns(block.data, block.batch, block.rows, block.width, program_.input_bytes);
  const std::size_t count = block.batch * block.rows * block.width;
  const std::byte* elements = nullptr;
  const bool in_line = !program_.problem.input_swapped &&
                       element_stride == static_cast<std::ptrdiff_t>(program_.input_bytes) &&
                       (block.rows == 1 || block.row_stride == dense.row_stride) &&
                       (block.batch == 1 || block.batch_stride == dense.batch_stride);
  if (in_line && program_.convert_input == nullptr &&
      block.limit - block.data >= dense.limit - dense.data)
    return dense;
  if (in_line && program_.convert_input != nullptr) {
    program_.convert_input(block.data, count, scratch_ + program_.buffers.converted);
    elements = scratch_ + program_.buffers.converted;
  } else {
    for (std::ptrdiff_t entry = 0; entry < static_cast<std::ptrdiff_t>(block.batch); ++entry) {
      program_.input_movers->pack({block.data + entry * block.batch_stride, block.rows,
                                   block.row_stride, block.width, element_stride, block.limit},
                                  scratch_ + program_.buffers.packed + entry * dense.batch_stride);
    }
    elements = reformat_packed(count);
  }
  return dense_columns(elements, block.batch, block.rows, block.width, program_.element_bytes);
}

void LeafReader::read_rows(const Leaf& leaf, Start start) const {
  const States states = leaf.states;
  const Extent batch(program_.schedule.kept[0], leaf.tile.extents[0]);
  const Extent along(program_.schedule.reduced[0], leaf.chunk.extents[0]);
  Columns block = {start.data,
                   1,
                   0,
                   batch.count,
                   batch.stride,
                   along.count,
                   input_ + program_.problem.input_span.end};
  if (program_.schedule.packs) block = as_elements(block, along.stride);
  Constants paired;
  const Constants& constants =
      other_.pair(start.other, {{{}, {}, batch, along}}, block, *leaf.pass.constants, paired);

  const Lines lines = {block.data,
                       block.rows,
                       block.row_stride,
                       block.width,
                       static_cast<std::ptrdiff_t>(program_.element_bytes),
                       block.limit};
  if (program_.schedule.kernel == plan::Kernel::rows) {
    leaf.pass.loops->rows({block.data, block.rows, block.row_stride, block.width}, constants,
                          states);
  } else if (program_.schedule.fused) {
    program_.kernels.short_rows(lines, constants, leaf.results);
  } else {
    std::byte* transposed = scratch_ + program_.buffers.transposed;
    const std::size_t pitch = program_.transposed_pitch();

    program_.element_movers->transpose(lines, transposed, pitch);
    if (other_.is_read_by_loops()) {
      Lines others = lines;
      others.data = OtherReader::beside(lines.data, paired);
      others.limit = OtherReader::beside(lines.limit, paired);
      program_.element_movers->transpose(others, transposed + program_.transposed_bytes, pitch);
      paired.other = program_.transposed_bytes;
    }
    Columns columns = dense_columns(transposed, 1, along.count, pitch, program_.element_bytes);
    columns.width = batch.count;
    columns.upcoming = start.upcoming;
    call_columns(leaf, columns, constants, states);
  }
  if (indexed()) to_indices(states, 0, batch.count, start.index, along.step);
}

/// The kernel's columns are `folded` (a reduced axis, merged afterwards) by `across`.
void LeafReader::read_columns(const Leaf& leaf, Start start, Extent batch, Extent rows,
                              Extent folded, Extent across, States states) const {
  Columns block = {start.data,
                   batch.count,
                   batch.stride,
                   rows.count,
                   rows.stride,
                   folded.count * across.count,
                   input_ + program_.problem.input_span.end};
  if (program_.schedule.packs) {
    block = as_elements(block, across.count > 1 ? across.stride : folded.stride);
  }
  const States lanes = folded.count == 1
                           ? states
                           : States{scratch_ + program_.buffers.lanes, program_.lane_plane_bytes};
  Constants paired;
  const Constants& constants =
      other_.pair(start.other, {batch, rows, folded, across}, block, *leaf.pass.constants, paired);
  block.upcoming = start.upcoming;
  call_columns(leaf, block, constants, lanes);

  if (folded.count == 1) {
    if (indexed()) to_indices(lanes, 0, batch.count * across.count, start.index, rows.step);
    return;
  }
  for (std::size_t entry = 0; entry < batch.count && indexed(); ++entry) {
    for (std::size_t i = 0; i < folded.count; ++i) {
      to_indices(lanes, (entry * folded.count + i) * across.count, across.count,
                 start.index + static_cast<std::int64_t>(i) * folded.step, rows.step);
    }
  }
  program_.kernels.state->fold(lanes, batch.count, folded.count, across.count, states);
}

void LeafReader::read_narrow_columns(const Leaf& leaf, Start start) const {
  const plan::Schedule& schedule = program_.schedule;
  const plan::Loop& along = schedule.reduced[0];
  const Extent batch(schedule.kept[1], leaf.tile.extents[1]);
  const Extent across(schedule.kept[0], leaf.tile.extents[0]);
  const std::int64_t left_over = leaf.chunk.extents[0] % schedule.fold;
  const std::int64_t viewed = leaf.chunk.extents[0] - left_over;

  if (viewed > 0) {
    Extent wide_rows(along, viewed / schedule.fold);
    wide_rows.stride *= schedule.fold;
    wide_rows.step *= schedule.fold;
    wide_rows.other *= schedule.fold;
    read_columns(leaf, start, batch, wide_rows, {along, schedule.fold}, across, leaf.states);
  }
  if (left_over > 0) {
    const Start rest = {start.data + viewed * along.stride,
                        start.index + viewed * along.step,
                        {},
                        start.other + viewed * along.other};
    read_columns(leaf, rest, batch, {along, left_over}, {}, across,
                 viewed > 0 ? leaf.spare : leaf.states);
    if (viewed > 0) {
      program_.kernels.state->merge(leaf.states, leaf.spare, batch.count * across.count);
    }
  }
}

/// The choice of rows or columns is the planner's for a contiguous row, so the bits are the same.
void LeafReader::read_gathered(const Leaf& leaf, Start start) const {
  const States states = leaf.states;
  const plan::Schedule& schedule = program_.schedule;
  const auto outputs = static_cast<std::size_t>(leaf.tile.size);
  const auto length = static_cast<std::size_t>(leaf.chunk.size);
  auto* kept = reinterpret_cast<std::int64_t*>(scratch_ + program_.buffers.offsets);
  std::int64_t* reduced = kept + outputs;
  const bool as_rows = leaf.chunk.size >= program_.kernels.loops.short_row;
  const std::size_t lines = as_rows ? outputs : length;
  const std::size_t width = as_rows ? length : outputs;
  const auto gather = [&](const std::byte* from, std::int64_t plan::Loop::* unit, std::size_t size,
                          std::size_t buffer) {
    leaf.tile.tabulate(schedule.kept, unit, kept);
    leaf.chunk.tabulate(schedule.reduced, unit, reduced);
    const Movers& movers = program_.table->movers(size);
    for (std::size_t line = 0; line < lines; ++line) {
      movers.gather(from + (as_rows ? kept : reduced)[line], as_rows ? reduced : kept, width,
                    scratch_ + buffer + line * width * size);
    }
  };
  gather(start.data, &plan::Loop::stride, program_.input_bytes, program_.buffers.packed);
  Columns block =
      dense_columns(reformat_packed(lines * width), 1, lines, width, program_.element_bytes);
  Constants constants = *leaf.pass.constants;
  if (const auto& other = program_.problem.other) {
    gather(other_.data() + start.other, &plan::Loop::other, size_of(other->dtype),
           program_.buffers.other_packed);
    other_.pair_packed(block, constants);
  }
  if (as_rows) {
    leaf.pass.loops->rows({block.data, lines, block.row_stride, width}, constants, states);
  } else {
    call_columns(leaf, block, constants, states);
  }

  if (!indexed()) return;
  leaf.chunk.tabulate(schedule.reduced, &plan::Loop::step, reduced);
  to_indices(states, 0, outputs,
             [=](std::int64_t position) { return start.index + reduced[position]; });
}

}  // namespace tenfold::cpu
