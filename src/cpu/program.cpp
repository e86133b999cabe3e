#include "cpu/program.hpp"

#include <algorithm>
#include <bit>

#include "plan/tuning.hpp"

namespace tenfold::cpu {
namespace {

constexpr std::size_t kCacheLine = 64;

constexpr std::size_t whole_lines(std::size_t bytes) {
  return (bytes + kCacheLine - 1) / kCacheLine * kCacheLine;
}

/// Whether a second operand can be read beside the input, where both lie.
bool lies_alike(const Problem& problem, const Kernels& kernels) {
  if (!problem.other || kernels.pairing != Pairing::operand ||
      problem.other->dtype != kernels.input || problem.other->swapped)
    return false;
  for (std::size_t axis = 0; axis < problem.shape.size(); ++axis) {
    if (problem.shape[axis] > 1 && problem.other_strides[axis] != problem.input_strides[axis])
      return false;
  }
  return true;
}

plan::KernelTraits traits_of(const Problem& problem, const Kernels& kernels,
                             std::size_t element_bytes) {
  return {static_cast<std::int64_t>(element_bytes * (problem.other ? 2 : 1)),
          static_cast<std::int64_t>(kernels.state->lane_bytes * kernels.state->planes),
          kernels.loops.short_row,
          kernels.input != problem.input_dtype || (problem.other && !lies_alike(problem, kernels)),
          kernels.short_columns != nullptr};
}

}  // namespace

Program::Program(Op op, const View& input, const Axes& axes, const MutableView& output,
                 const Options& options, const KernelTable& table, const Extras& extras)
    : problem(op, input, axes, output, options, extras),
      table(&table),
      kernels(table.kernels({problem.row, input.dtype, output.dtype, problem.set_size, problem.last,
                             problem.initial.has_value(),
                             extras.operand != nullptr ? extras.operand->dtype : input.dtype,
                             problem.masked, problem.partial})),
      input_bytes(size_of(input.dtype)),
      element_bytes(size_of(kernels.input)),
      output_bytes(size_of(output.dtype)),
      schedule(problem, traits_of(problem, kernels, element_bytes)),
      input_movers(&table.movers(input_bytes)),
      element_movers(&table.movers(element_bytes)),
      convert_input(kernels.input == input.dtype ? nullptr
                                                 : table.converter(input.dtype, kernels.input)),
      result_count(1 + kernels.further.size()) {
  kernels.constants.correction = problem.correction;
  kernels.constants.epsilon = problem.epsilon;
  if (extras.operand != nullptr && extras.operand->dtype != kernels.input) {
    convert_other = table.converter(extras.operand->dtype, kernels.input);
  }
  add_outlets();
  const Int128 each = Int128{problem.set_size} * element_bytes * (problem.other ? 2 : 1) +
                      kernels.state->lane_bytes;
  work_bytes = static_cast<std::int64_t>(
      std::min(each * problem.output_count * kernels.cost, Int128{1} << 60U));
  // A ragged tile is dense if whole ones are, but only when it is cut in its outermost axis.
  auto dense_step = static_cast<std::int64_t>(output_bytes);
  for (const plan::Loop& loop : schedule.kept) {
    if (loop.block == 1) continue;
    scatters = scatters || loop.step != dense_step;
    dense_step = loop.blocks == 1 ? dense_step * loop.extent : 0;
  }
  is_one_call = schedule.fused && schedule.tiles == 1 && !schedule.packs && !scatters &&
                outlets[0].convert == nullptr && !problem.output_swapped;
  lay_out_buffers();
}

void Program::add_outlets() {
  const auto outlet = [this](FurtherResult made, DType dtype, bool swapped) {
    const bool in_place = made.dtype == dtype && (made.finish != nullptr || schedule.fused);
    const std::size_t bytes = size_of(dtype);
    return Outlet{made.finish, in_place ? nullptr : table->converter(made.dtype, dtype),
                  &table->movers(bytes), bytes, swapped};
  };
  outlets[0] =
      outlet({kernels.result, kernels.finish}, problem.output_dtype, problem.output_swapped);
  for (std::size_t i = 1; i < result_count; ++i) {
    const Companion output =
        problem.second_output.value_or(Companion{problem.output_dtype, false, {}});
    outlets[i] = outlet(kernels.further[i - 1], output.dtype, output.swapped);
  }
}

std::size_t Program::transposed_pitch() const {
  // An odd number of cache lines keeps the rows in different sets of the cache.
  const std::size_t bytes =
      whole_lines(static_cast<std::size_t>(schedule.tile_size) * element_bytes);
  return (bytes | kCacheLine) >> std::countr_zero(element_bytes);
}

void Program::lay_out_buffers() {
  using plan::Kernel;
  const auto tile = static_cast<std::size_t>(schedule.tile_size);
  const auto chunk = static_cast<std::size_t>(schedule.chunk_size);
  const auto plane_for = [this](std::size_t states) {
    return whole_lines((states + kMaxVectorBytes) * kernels.state->lane_bytes);
  };
  const auto reserve = [this](std::size_t bytes) {
    const std::size_t start = buffers.end;
    if (bytes != 0) buffers.end += whole_lines(bytes + kMaxVectorBytes);
    return start;
  };

  tile_plane_bytes = plane_for(tile);
  tile_bytes = tile_plane_bytes * kernels.state->planes;
  // The tree's levels, and one more set for a leaf's own use.
  const std::size_t levels = std::bit_width(static_cast<std::uint64_t>(schedule.chunks - 1)) + 1;
  buffers.tiles = reserve(schedule.fused ? 0 : (levels + 1) * tile_bytes);

  const std::int64_t side_by_side =
      schedule.kernel == Kernel::folded_columns ? schedule.reduced[0].extent : schedule.fold;
  if (side_by_side > 1) lane_plane_bytes = plane_for(tile * static_cast<std::size_t>(side_by_side));
  buffers.lanes = reserve(lane_plane_bytes * kernels.state->planes);

  buffers.packed = reserve(schedule.packs ? tile * chunk * input_bytes : 0);
  buffers.converted = reserve(convert_input != nullptr ? tile * chunk * element_bytes : 0);
  if (problem.other && schedule.packs) {
    buffers.other_packed = reserve(tile * chunk * size_of(problem.other->dtype));
    buffers.other_converted = reserve(tile * chunk * element_bytes);
  }
  if (schedule.kernel == Kernel::short_rows && !schedule.fused) {
    transposed_bytes = (chunk * element_bytes + kMaxVectorBytes / 2) * transposed_pitch();
    buffers.transposed = reserve(transposed_bytes * (problem.other ? 2 : 1));
  }

  const std::size_t offsets = schedule.kernel == Kernel::gathered ? tile + chunk
                              : scatters                          ? tile
                                                                  : 0;
  buffers.offsets = reserve(offsets * sizeof(std::int64_t));
  const bool alone = result_count == 1;
  result_pitch = tile * sizeof(double);
  buffers.results = reserve(!alone                          ? result_count * result_pitch
                            : outlets[0].convert != nullptr ? tile * size_of(kernels.result)
                                                            : 0);
  buffers.outputs = reserve(!scatters ? 0
                            : alone   ? tile * output_bytes
                                      : result_count * result_pitch);
  buffers.verdicts = reserve(kernels.screen != nullptr ? tile : 0);
}

plan::Split Program::split(int threads) const {
  const std::int64_t input_span = problem.input_span.end - problem.input_span.begin;
  const std::int64_t partial_bytes = threads * 128 * tuning::kKiB + input_span / 200;
  return {schedule, work_bytes, partial_bytes / static_cast<std::int64_t>(tile_bytes), threads};
}

}  // namespace tenfold::cpu
