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

plan::KernelTraits traits_of(const Kernels& kernels, std::size_t element_bytes, DType input) {
  return {static_cast<std::int64_t>(element_bytes),
          static_cast<std::int64_t>(kernels.state->lane_bytes * kernels.state->planes),
          kernels.loops.short_row, kernels.input != input, kernels.short_columns != nullptr};
}

}  // namespace

Program::Program(Op op, const View& input, const Axes& axes, const MutableView& output,
                 const Options& options, const KernelTable& table)
    : problem(op, input, axes, output, options),
      table(&table),
      kernels(table.kernels({problem.row, input.dtype, output.dtype, problem.set_size, problem.last,
                             problem.initial.has_value()})),
      input_bytes(size_of(input.dtype)),
      element_bytes(size_of(kernels.input)),
      output_bytes(size_of(output.dtype)),
      schedule(problem, traits_of(kernels, element_bytes, input.dtype)),
      input_movers(&table.movers(input_bytes)),
      element_movers(&table.movers(element_bytes)),
      output_movers(&table.movers(output_bytes)),
      convert_input(kernels.input == input.dtype ? nullptr
                                                 : table.converter(input.dtype, kernels.input)),
      convert_output(kernels.result == output.dtype && (kernels.finish != nullptr || schedule.fused)
                         ? nullptr
                         : table.converter(kernels.result, output.dtype)) {
  const Int128 each = Int128{problem.set_size} * element_bytes + kernels.state->lane_bytes;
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
                convert_output == nullptr && !problem.output_swapped;
  lay_out_buffers();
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
  if (schedule.kernel == Kernel::short_rows && !schedule.fused) {
    buffers.transposed =
        reserve((chunk * element_bytes + kMaxVectorBytes / 2) * transposed_pitch());
  }

  const std::size_t offsets = schedule.kernel == Kernel::gathered ? tile + chunk
                              : scatters                          ? tile
                                                                  : 0;
  buffers.offsets = reserve(offsets * sizeof(std::int64_t));
  buffers.results = reserve(convert_output != nullptr ? tile * size_of(kernels.result) : 0);
  buffers.outputs = reserve(scatters ? tile * output_bytes : 0);
  buffers.verdicts = reserve(kernels.screen != nullptr ? tile : 0);
}

plan::Split Program::split(int threads) const {
  const std::int64_t input_span = problem.input_span.end - problem.input_span.begin;
  const std::int64_t partial_bytes = threads * 128 * tuning::kKiB + input_span / 200;
  return {schedule, work_bytes, partial_bytes / static_cast<std::int64_t>(tile_bytes), threads};
}

}  // namespace tenfold::cpu
