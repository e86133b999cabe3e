#include "cpu/tile_reducer.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/interrupt.hpp"

namespace tenfold::cpu {

std::int64_t left_subtree(std::int64_t count) {
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(count - 1)));
}

TileReducer::TileReducer(const Program& program, const Tensors& tensors, std::atomic<bool>& starved)
    : program_(program),
      tensors_(tensors),
      starved_(starved),
      scratch_(program.buffers.end),
      leaves_(program, tensors, scratch_.data()) {}

void TileReducer::complete(std::int64_t tile_number) const {
  const plan::Box tile(program_.schedule.kept, tile_number);
  if (program_.schedule.fused) {
    const Route route = route_of(0, tile);
    read_leaf(first_pass(program_), tile, 0, route.results, {});
    store(0, tile, route);
    return;
  }
  const auto reduce_tile = [&](Pass pass) {
    return reduce(pass, tile, 0, program_.schedule.chunks);
  };
  finish(tile, reduce_tile(first_pass(program_)), reduce_tile);
}

void TileReducer::read_leaf(Pass pass, const plan::Box& tile, std::int64_t chunk_number,
                            std::byte* results, States states) const {
  // A kernel call takes at most some tens of microseconds.
  if ((tile.number + chunk_number) % 16 == 15) check_interrupt();
  leaves_.read({pass, tile, plan::Box(program_.schedule.reduced, chunk_number), results, states,
                level(kSpareLevel)});
}

void TileReducer::reduce_into(std::size_t depth, Pass pass, const plan::Box& tile,
                              std::int64_t first, std::int64_t count) const {
  if (count == 1) return read_leaf(pass, tile, first, nullptr, level(depth));
  const Kernels& kernels = program_.kernels;
  const auto outputs = static_cast<std::size_t>(tile.size);
  const std::int64_t left = left_subtree(count);
  reduce_into(depth, pass, tile, first, left);
  if (kernels.settled != nullptr && kernels.settled(level(depth), outputs)) return;
  reduce_into(depth + 1, pass, tile, first + left, count - left);
  kernels.state->merge(level(depth), level(depth + 1), outputs);
}

/// Reads the value as a batch of columns that all lie in one place.
void TileReducer::absorb_initial(const Element& initial, States states, std::size_t count) const {
  const Kernels& kernels = program_.kernels;
  constexpr std::size_t kWidth = kMaxVectorBytes;
  std::byte row[kWidth * sizeof(Element)];
  for (std::size_t i = 0; i < kWidth; ++i) {
    std::memcpy(row + i * program_.input_bytes, initial.data(), program_.input_bytes);
  }
  kernels.loops.columns({row, (count + kWidth - 1) / kWidth, 0, 1, 0, kWidth, std::end(row)},
                        kernels.constants, level(kSpareLevel));
  kernels.state->merge(states, level(kSpareLevel), count);
}

bool TileReducer::any_verdict(Verdict verdict, std::size_t count) const {
  return std::find(verdicts(), verdicts() + count, verdict) != verdicts() + count;
}

/// Only float64 results have a second pass.
void TileReducer::replace_results(std::byte* results, const std::byte* again, Verdict verdict,
                                  std::size_t count) const {
  for (std::size_t i = 0; i < count; ++i) {
    if (verdicts()[i] != verdict) continue;
    std::memcpy(results + i * sizeof(double), again + i * sizeof(double), sizeof(double));
  }
}

std::byte* TileReducer::output_of(std::size_t result, const plan::Box& tile) const {
  return static_cast<std::byte*>(tensors_.outputs[result]) +
         program_.offset_in(result, program_.schedule.output_offset + tile.step);
}

TileReducer::Route TileReducer::route_of(std::size_t result, const plan::Box& tile) const {
  const std::size_t place = result * program_.result_pitch;
  std::byte* outputs =
      program_.scatters ? buffer(program_.buffers.outputs + place) : output_of(result, tile);
  return {program_.outlets[result].convert != nullptr ? buffer(program_.buffers.results + place)
                                                      : outputs,
          outputs};
}

void TileReducer::store(std::size_t result, const plan::Box& tile, Route route) const {
  const auto count = static_cast<std::size_t>(tile.size);
  const Outlet& outlet = program_.outlets[result];
  if (outlet.convert != nullptr) outlet.convert(route.results, count, route.outputs);
  if (outlet.swapped) outlet.movers->swap_bytes(route.outputs, count);
  if (!program_.scatters) return;
  auto* offsets = reinterpret_cast<std::int64_t*>(buffer(program_.buffers.offsets));
  tile.tabulate(program_.schedule.kept, &plan::Loop::step, offsets);
  for (std::size_t i = 0; outlet.bytes != program_.output_bytes && i < count; ++i)
    offsets[i] = program_.offset_in(result, offsets[i]);
  outlet.movers->scatter(route.outputs, offsets, count, output_of(result, tile));
}

}  // namespace tenfold::cpu
