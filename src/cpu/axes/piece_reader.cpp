#include "cpu/axes/piece_reader.hpp"

#include <cstring>
#include <limits>

#include "plan/tuning.hpp"

namespace tenfold::cpu {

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

void clear_after(const Stage& stage, States states, std::size_t count) {
  const StateLoops& state = *stage.kernels.state;
  state.clear({states.data + count * state.lane_bytes, states.plane_bytes}, 1);
}

void read_in_one_call(const Program& program, const FusedLoops& fused, const std::byte* input,
                      std::byte* output) {
  const plan::Schedule& schedule = program.schedule;
  const Kernels& kernels = program.stages()[0].kernels;
  const Extent inner(schedule.kept[0], schedule.kept[0].extent);
  const Extent outer(schedule.kept[1], schedule.kept[1].extent);
  const Extent along(schedule.reduced[0], schedule.reduced[0].extent);
  const std::byte* data = input + schedule.start[plan::kInput];
  const std::byte* limit = input + program.call.input.span.end;
  std::byte* results = output + schedule.start[plan::kOutput];
  if (schedule.kernel == plan::Kernel::short_rows) {
    fused.rows({data, inner.count, inner.stride(), along.count, along.stride(), limit},
               kernels.constants, results);
  } else {
    fused.columns({data, outer.count, outer.stride(), along.count, along.stride(), inner.count,
                   limit, schedule.cached},
                  kernels.constants, results);
  }
}

void PieceReader::read(const Piece& piece) const {
  const plan::Schedule& schedule = program_.schedule;
  const Start start = {
      plan::advanced(plan::advanced(schedule.start, piece.tile.offsets), piece.chunk.offsets),
      piece.chunk.offsets[plan::kIndex]};
  const auto kept = [&](std::size_t i) { return Extent(schedule.kept[i], piece.tile.extents[i]); };
  const auto reduced = [&](std::size_t i) {
    return Extent(schedule.reduced[i], piece.chunk.extents[i]);
  };
  switch (schedule.kernel) {
    case plan::Kernel::identity:
      return piece.stage.kernels.state->clear(piece.states,
                                              static_cast<std::size_t>(piece.tile.size));
    case plan::Kernel::rows:
    case plan::Kernel::short_rows:
      return read_rows(piece, start);
    case plan::Kernel::columns:
      return read_columns(piece, start, {kept(1), reduced(0), {}, kept(0)}, piece.states);
    case plan::Kernel::narrow_columns:
      return read_narrow_columns(piece, start);
    case plan::Kernel::merged_columns:
      return read_columns(piece, start, {kept(0), reduced(1), reduced(0), {}}, piece.states);
    case plan::Kernel::gathered:
      return read_gathered(piece, start);
  }
}

/// The matrices as one wide one, in a buffer. Their outputs keep their order.
Columns PieceReader::joined(const Stage& stage, const Columns& matrices) const {
  std::byte* buffer = scratch_ + program_.buffers.transposed;
  const std::size_t pitch = program_.transposed_pitch(stage);
  program_.table->movers(stage.element_bytes).join(matrices, buffer, pitch * stage.element_bytes);
  Columns wide = dense_columns(buffer, 1, matrices.rows, pitch, stage.element_bytes);
  wide.width = matrices.batch * matrices.width;
  return wide;
}

void PieceReader::call_columns(const Piece& piece, Columns columns, States states) const {
  columns.cached = program_.schedule.cached;
  if (program_.schedule.packs && columns.data >= scratch_ &&
      columns.data < scratch_ + program_.buffers.end &&
      program_.schedule.kernel != plan::Kernel::short_rows) {
    // Stale bytes past the last row could make an exact sum look rounded.
    std::memset(const_cast<std::byte*>(columns.limit) - kMaxVectorBytes, 0, kMaxVectorBytes);
  }
  if (program_.schedule.fused) {
    piece.fused.columns(columns, piece.constants, piece.results);
  } else {
    piece.loops.columns(columns, piece.constants, states);
  }
}

/// Turns positions in a kernel call into indices, which plane 0 of an arg op's states holds. An
/// empty set has -1 or the greatest index there, and keeps it.
template <class IndexOf>
void PieceReader::to_indices(const Stage& stage, States states, std::size_t from, std::size_t count,
                             const IndexOf& index_of) const {
  const auto rewrite = [=]<class Index>(Index greatest) {
    std::byte* at = states.data + from * sizeof(Index);
    for (std::size_t i = 0; i < count; ++i, at += sizeof(Index)) {
      const auto position = read_element<Index>(at);
      const bool is_empty = position < 0 || position == greatest;
      write_element(is_empty ? position : static_cast<Index>(index_of(position)), at);
    }
  };
  if (stage.kernels.state->lane_bytes == sizeof(std::int32_t))
    return rewrite(std::numeric_limits<std::int32_t>::max());
  rewrite(std::numeric_limits<std::int64_t>::max());
}

void PieceReader::to_indices(const Stage& stage, States states, std::size_t from, std::size_t count,
                             std::int64_t first, std::int64_t step) const {
  if (first == 0 && step <= 1) return;
  to_indices(stage, states, from, count,
             [=](std::int64_t position) { return first + position * step; });
}

/// Brings the packed buffer's first `count` elements to the kernels' byte order and dtype.
const std::byte* PieceReader::reformat_packed(const Stage& stage, std::size_t count) const {
  std::byte* packed = scratch_ + program_.buffers.input.packed;
  if (program_.call.input.swapped)
    program_.table->movers(program_.input_bytes).swap_bytes(packed, count);
  if (stage.convert_input == nullptr) return packed;
  std::byte* converted = scratch_ + program_.buffers.input.converted;
  stage.convert_input(packed, count, converted);
  return converted;
}

/// A dense copy of a block of the input, as the kernels read it.
Columns PieceReader::as_elements(const Stage& stage, Columns block,
                                 std::ptrdiff_t element_stride) const {
  const Columns dense =
      dense_columns(block.data, block.batch, block.rows, block.width, program_.input_bytes);
  const std::size_t count = block.batch * block.rows * block.width;
  const bool in_line = !program_.call.input.swapped &&
                       element_stride == static_cast<std::ptrdiff_t>(program_.input_bytes) &&
                       (block.rows == 1 || block.row_stride == dense.row_stride) &&
                       (block.batch == 1 || block.batch_stride == dense.batch_stride);
  if (in_line && stage.convert_input == nullptr &&
      block.limit - block.data >= dense.limit - dense.data)
    return dense;
  const std::byte* elements = scratch_ + program_.buffers.input.converted;
  if (in_line && stage.convert_input != nullptr) {
    stage.convert_input(block.data, count, scratch_ + program_.buffers.input.converted);
  } else {
    const Movers& movers = program_.table->movers(program_.input_bytes);
    for (std::ptrdiff_t entry = 0; entry < static_cast<std::ptrdiff_t>(block.batch); ++entry) {
      movers.pack({block.data + entry * block.batch_stride, block.rows, block.row_stride,
                   block.width, element_stride, block.limit},
                  scratch_ + program_.buffers.input.packed + entry * dense.batch_stride,
                  static_cast<std::size_t>(dense.row_stride));
    }
    elements = reformat_packed(stage, count);
  }
  return dense_columns(elements, block.batch, block.rows, block.width, stage.element_bytes);
}

void PieceReader::read_rows(const Piece& piece, const Start& start) const {
  const Stage& stage = piece.stage;
  const Extent batch(program_.schedule.kept[0], piece.tile.extents[0]);
  const Extent along(program_.schedule.reduced[0], piece.chunk.extents[0]);
  Columns block = {.data = input_ + start.offsets[plan::kInput],
                   .batch = 1,
                   .batch_stride = 0,
                   .rows = batch.count,
                   .row_stride = batch.stride(),
                   .width = along.count,
                   .limit = input_ + program_.call.input.span.end};
  if (program_.schedule.packs) block = as_elements(stage, block, along.stride());
  companions_.attach(stage, start.offsets, {{{}, batch, {}, along}}, block);

  const Lines lines = {block.data,
                       block.rows,
                       block.row_stride,
                       block.width,
                       static_cast<std::ptrdiff_t>(stage.element_bytes),
                       block.limit};
  if (program_.schedule.kernel == plan::Kernel::rows) {
    piece.loops.rows({block.data, block.rows, block.row_stride, block.width, block.beside},
                     piece.constants, piece.states);
  } else if (program_.schedule.fused) {
    piece.fused.rows(lines, piece.constants, piece.results);
  } else {
    std::byte* transposed = scratch_ + program_.buffers.transposed;
    const std::size_t pitch = program_.transposed_pitch(stage);
    const auto transpose = program_.table->movers(stage.element_bytes).transpose;
    transpose(lines, transposed, pitch);
    Columns columns = dense_columns(transposed, 1, along.count, pitch, stage.element_bytes);
    columns.width = batch.count;
    if (program_.schedule.prefetches)
      columns.upcoming = lines.data + static_cast<std::ptrdiff_t>(lines.count) * lines.stride;
    if (stage.kernels.beside != Beside::nothing) {
      Lines beside = lines;
      beside.data = block.beside.data;
      beside.limit = beside.data + (lines.limit - lines.data);
      transposed += program_.transposed_bytes(stage);
      transpose(beside, transposed, pitch);
    }
    columns.beside = {transposed, 0, columns.row_stride};
    call_columns(piece, columns, piece.states);
  }
  if (gives_positions(stage))
    to_indices(stage, piece.states, 0, batch.count, start.index, along.index_step());
}

/// The extents are the batch, the rows, and the two that make the kernel's columns: a reduced one,
/// which is folded afterwards, by a kept one.
void PieceReader::read_columns(const Piece& piece, const Start& start,
                               const Companions::Extents& extents, States states) const {
  const Stage& stage = piece.stage;
  const auto& [batch, rows, folded, across] = extents;
  Columns block = {.data = input_ + start.offsets[plan::kInput],
                   .batch = batch.count,
                   .batch_stride = batch.stride(),
                   .rows = rows.count,
                   .row_stride = rows.stride(),
                   .width = folded.count * across.count,
                   .limit = input_ + program_.call.input.span.end};
  if (program_.schedule.packs)
    block = as_elements(stage, block, across.count > 1 ? across.stride() : folded.stride());
  const States unmerged = folded.count == 1 ? states
                                            : States{scratch_ + program_.buffers.unmerged,
                                                     program_.unmerged_plane_bytes};
  // A buffer is filled with a whole piece at once, and otherwise each matrix is read in turn.
  const std::byte* upcoming =
      block.data + (program_.schedule.joins
                        ? static_cast<std::ptrdiff_t>(block.batch) * block.batch_stride
                        : block.batch_stride + tuning::kLookaheadBytes);
  if (program_.schedule.joins) block = joined(stage, block);
  if (program_.schedule.prefetches) block.upcoming = upcoming;
  companions_.attach(stage, start.offsets, extents, block);
  block.original_stride = rows.stride();
  call_columns(piece, block, unmerged);

  if (folded.count == 1) {
    if (gives_positions(stage))
      to_indices(stage, states, 0, batch.count * across.count, start.index, rows.index_step());
    return;
  }
  for (std::size_t entry = 0; entry < batch.count && gives_positions(stage); ++entry) {
    for (std::size_t i = 0; i < folded.count; ++i) {
      to_indices(stage, unmerged, (entry * folded.count + i) * across.count, across.count,
                 start.index + static_cast<std::int64_t>(i) * folded.index_step(),
                 rows.index_step());
    }
  }
  clear_after(stage, unmerged, batch.count * block.width);
  stage.kernels.state->merge_rows(unmerged, batch.count, folded.count, across.count, states);
}

void PieceReader::read_narrow_columns(const Piece& piece, const Start& start) const {
  const plan::Schedule& schedule = program_.schedule;
  const plan::AxisLoop& along = schedule.reduced[0];
  const Extent batch(schedule.kept[1], piece.tile.extents[1]);
  const Extent across(schedule.kept[0], piece.tile.extents[0]);
  const std::int64_t left_over = piece.chunk.extents[0] % schedule.abreast;
  const std::int64_t viewed = piece.chunk.extents[0] - left_over;

  if (viewed > 0) {
    Extent wide_rows(along, viewed / schedule.abreast);
    wide_rows.strides = plan::advanced({}, along.strides, schedule.abreast);
    read_columns(piece, start, {batch, wide_rows, {along, schedule.abreast}, across}, piece.states);
  }
  if (left_over > 0) {
    const Start rest = {plan::advanced(start.offsets, along.strides, viewed),
                        start.index + viewed * along.strides[plan::kIndex]};
    read_columns(piece, rest, {batch, {along, left_over}, {}, across},
                 viewed > 0 ? piece.spare : piece.states);
    if (viewed == 0) return;
    const std::size_t count = batch.count * across.count;
    for (const States states : {piece.states, piece.spare}) clear_after(piece.stage, states, count);
    piece.stage.kernels.state->merge(piece.states, piece.spare, count);
  }
}

/// The choice of rows or columns is the planner's for a contiguous row, so the bits are the same.
void PieceReader::read_gathered(const Piece& piece, const Start& start) const {
  const Stage& stage = piece.stage;
  const Call& call = program_.call;
  const plan::Schedule& schedule = program_.schedule;
  const auto outputs = static_cast<std::size_t>(piece.tile.size);
  const auto length = static_cast<std::size_t>(piece.chunk.size);
  auto* kept = reinterpret_cast<std::int64_t*>(scratch_ + program_.buffers.offsets);
  std::int64_t* reduced = kept + outputs;
  const bool as_rows = piece.chunk.size >= stage.kernels.loops.short_row;
  const std::size_t lines = as_rows ? outputs : length;
  const std::size_t width = as_rows ? length : outputs;
  const auto gather = [&](plan::Role role, const std::byte* data, DType dtype, std::byte* to) {
    piece.tile.tabulate(schedule.kept, role, kept);
    piece.chunk.tabulate(schedule.reduced, role, reduced);
    const std::size_t size = size_of(dtype);
    const Movers& movers = program_.table->movers(size);
    for (std::size_t line = 0; line < lines; ++line) {
      movers.gather(data + start.offsets[role] + (as_rows ? kept : reduced)[line],
                    as_rows ? reduced : kept, width, to + line * width * size);
    }
  };
  gather(plan::kInput, input_, call.input.dtype, scratch_ + program_.buffers.input.packed);
  Columns block =
      dense_columns(reformat_packed(stage, lines * width), 1, lines, width, stage.element_bytes);
  for (const plan::Role role : {plan::kOther, plan::kMask}) {
    if (const auto& operand = role == plan::kOther ? call.other : call.mask)
      gather(role, companions_.data_of(role), operand->dtype, companions_.packed_buffer_of(role));
  }
  companions_.attach_packed(stage, block);
  if (as_rows) {
    piece.loops.rows({block.data, lines, block.row_stride, width, block.beside}, piece.constants,
                     piece.states);
  } else {
    call_columns(piece, block, piece.states);
  }

  if (!gives_positions(stage)) return;
  piece.chunk.tabulate(schedule.reduced, plan::kIndex, reduced);
  to_indices(stage, piece.states, 0, outputs,
             [=](std::int64_t position) { return start.index + reduced[position]; });
}

}  // namespace tenfold::cpu
