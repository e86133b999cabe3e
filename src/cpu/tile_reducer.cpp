#include "cpu/tile_reducer.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace tenfold::cpu {

std::int64_t left_subtree(std::int64_t count) {
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(count - 1)));
}

TileReducer::TileReducer(const Program& program, const std::byte* input, std::byte* output)
    : program_(program),
      output_(output),
      scratch_(program.buffers.end),
      leaves_(program, input, scratch_.data()) {}

void TileReducer::complete(std::int64_t tile_number) const {
  const plan::Box tile(program_.schedule.kept, tile_number);
  const auto reduce_tile = [&](Pass pass) {
    return reduce(pass, tile, 0, program_.schedule.chunks);
  };
  finish(tile, reduce_tile(first_pass()), reduce_tile);
}

void TileReducer::reduce_into(std::size_t depth, Pass pass, const plan::Box& tile,
                              std::int64_t first, std::int64_t count) const {
  if (count == 1) {
    leaves_.read(pass, tile, plan::Box(program_.schedule.reduced, first), level(depth),
                 level(kSpareLevel));
    return;
  }
  const Kernels& kernels = program_.kernels;
  const auto outputs = static_cast<std::size_t>(tile.size);
  const std::int64_t left = left_subtree(count);
  reduce_into(depth, pass, tile, first, left);
  if (kernels.settled != nullptr && kernels.settled(level(depth), outputs)) return;
  reduce_into(depth + 1, pass, tile, first + left, count - left);
  kernels.state->merge(level(depth), level(depth + 1), outputs);
}

/// Reads the value as a batch of columns that all lie in one place.
void TileReducer::absorb_initial(States states, std::size_t count) const {
  const Kernels& kernels = program_.kernels;
  constexpr std::size_t kWidth = kMaxVectorBytes;
  std::byte row[kWidth * sizeof(Element)];
  for (std::size_t i = 0; i < kWidth; ++i) {
    std::memcpy(row + i * program_.input_bytes, &*program_.problem.initial, program_.input_bytes);
  }
  kernels.loops.columns({row, (count + kWidth - 1) / kWidth, 0, 1, 0, kWidth, std::end(row)},
                        kernels.constants, level(kSpareLevel));
  kernels.state->merge(states, level(kSpareLevel), count);
}

/// Only float64 results have a second pass.
States TileReducer::keep_results(States states, std::size_t count) const {
  std::memcpy(level(kKeptLevel).data, states.data, count * sizeof(double));
  return level(kKeptLevel);
}

bool TileReducer::any_verdict(Verdict verdict, std::size_t count) const {
  return std::find(verdicts(), verdicts() + count, verdict) != verdicts() + count;
}

void TileReducer::replace_results(States results, States again, Verdict verdict,
                                  std::size_t count) const {
  for (std::size_t i = 0; i < count; ++i) {
    if (verdicts()[i] != verdict) continue;
    std::memcpy(results.data + i * sizeof(double), again.data + i * sizeof(double), sizeof(double));
  }
}

void TileReducer::store(const plan::Box& tile, const std::byte* results) const {
  const plan::Schedule& schedule = program_.schedule;
  const auto count = static_cast<std::size_t>(tile.size);
  std::byte* first = output_ + schedule.output_offset + tile.step;
  const bool dense = tile.is_dense(schedule.kept, &plan::Loop::step,
                                   static_cast<std::int64_t>(program_.output_bytes));
  std::byte* converted = dense ? first : scratch_.data() + program_.buffers.results;
  program_.convert_output(results, count, converted);
  if (program_.problem.output_swapped) program_.output_movers->swap_bytes(converted, count);
  if (dense) return;
  auto* offsets = reinterpret_cast<std::int64_t*>(scratch_.data() + program_.buffers.offsets);
  tile.tabulate(schedule.kept, &plan::Loop::step, offsets);
  program_.output_movers->scatter(converted, offsets, count, first);
}

}  // namespace tenfold::cpu
