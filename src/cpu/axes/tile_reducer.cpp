#include "cpu/axes/tile_reducer.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "algebra/empty_sets.hpp"
#include "core/interrupt.hpp"
#include "cpu/axes/exact_pairs.hpp"

namespace tenfold::cpu {
namespace {

void apply(const Result& result, States states, std::size_t count, const Constants& constants,
           std::byte* to) {
  states.data += result.first_plane * states.plane_bytes;
  result.finish(states, count, constants, to);
}

}  // namespace

std::int64_t left_subtree(std::int64_t count) {
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(count - 1)));
}

TileReducer::TileReducer(const Program& program, const Addresses& addresses,
                         std::atomic<std::uint32_t>& too_few)
    : program_(program),
      addresses_(addresses),
      too_few_(too_few),
      scratch_(program.buffers.end),
      pieces_(program, addresses.inputs, scratch_.data()) {}

void TileReducer::complete(std::int64_t tile_number) const {
  const plan::AxisBox tile(program_.schedule.kept, tile_number);
  const Pass first = {program_.stages()};
  if (program_.schedule.fused) {
    read_piece(first, tile, 0, finished_place(first.stages[0], 0, tile), level(kSpareLevel));
    return store(first.stages[0], 0, tile);
  }
  const auto reduce_tile = [&](Pass pass) {
    return reduce(pass, tile, 0, program_.schedule.chunks);
  };
  finish(tile, reduce_tile(first), reduce_tile);
}

void TileReducer::read_piece(Pass pass, const plan::AxisBox& tile, std::int64_t chunk_number,
                             std::byte* results, std::byte* states) const {
  // A piece takes at most some tens of microseconds.
  if ((tile.number + chunk_number) % 16 == 15) check_interrupt();
  const plan::AxisBox chunk(program_.schedule.reduced, chunk_number);
  // The first stage brings the piece into the cache, where the others find it.
  for (const Stage& stage : pass.stages) {
    const bool is_first = pass.second_constants == nullptr;
    pieces_.read({stage, is_first ? stage.kernels.loops : stage.kernels.second_loops,
                  is_first ? stage.kernels.constants : *pass.second_constants, tile, chunk, results,
                  Pass::states_of(stage, states), Pass::states_of(stage, level(kSpareLevel))});
  }
}

void TileReducer::reduce_into(std::size_t depth, Pass pass, const plan::AxisBox& tile,
                              std::int64_t first, std::int64_t count) const {
  if (count == 1) return read_piece(pass, tile, first, nullptr, level(depth));
  const auto outputs = static_cast<std::size_t>(tile.size);
  const std::int64_t left = left_subtree(count);
  reduce_into(depth, pass, tile, first, left);
  const auto is_settled = [&](const Stage& stage) {
    return stage.kernels.settled != nullptr &&
           stage.kernels.settled(Pass::states_of(stage, level(depth)), outputs);
  };
  if (std::ranges::all_of(pass.stages, is_settled)) return;
  reduce_into(depth + 1, pass, tile, first + left, count - left);
  pass.merge(level(depth), level(depth + 1), outputs);
}

/// Reads the value as a batch of columns that all lie in one place.
void TileReducer::absorb_initial(const Stage& stage, const Element& initial, States states,
                                 std::size_t count) const {
  const Kernels& kernels = stage.kernels;
  constexpr std::size_t kWidth = kMaxVectorBytes;
  std::byte row[kWidth * sizeof(Element)];
  for (std::size_t i = 0; i < kWidth; ++i)
    std::memcpy(row + i * program_.input_bytes, initial.data(), program_.input_bytes);
  const States spare = Pass::states_of(stage, level(kSpareLevel));
  kernels.loops.columns({row, (count + kWidth - 1) / kWidth, 0, 1, 0, kWidth, std::end(row)},
                        kernels.constants, spare);
  kernels.state->merge(states, spare, count);
}

/// Returns whether some set needs a second pass, which `excursions` then tells.
bool TileReducer::find_results(const Stage& stage, const plan::AxisBox& tile, States states) const {
  const Call& call = program_.call;
  const Kernels& kernels = stage.kernels;
  const auto count = static_cast<std::size_t>(tile.size);
  if (call.initial && parameter_of(*stage.row) == Parameter::initial)
    absorb_initial(stage, *call.initial, states, count);
  for (std::size_t i = 0; i < kernels.result_count; ++i) {
    apply(kernels.results[i], states, count, kernels.constants, finished_place(stage, i, tile));
    if (kernels.any_too_few == nullptr || call.yield != Yield::results) continue;
    const std::size_t output = stage.destinations[i].output;
    const double most = highest_lacking_count(*call.statistics[output], call.correction);
    if (most >= 0 && kernels.any_too_few(states, count, most)) too_few_ |= 1U << output;
  }
  return kernels.find_excursions != nullptr &&
         kernels.find_excursions(states, count, kernels.constants, excursions());
}

bool TileReducer::has_any(Excursion excursion, const plan::AxisBox& tile) const {
  return std::find(excursions(), excursions() + tile.size, excursion) != excursions() + tile.size;
}

/// Replaces the results of the sets that made this excursion. Only float64 results have one.
void TileReducer::mend_results(const Stage& stage, const plan::AxisBox& tile, Excursion excursion,
                               States again, const Constants& constants) const {
  const Kernels& kernels = stage.kernels;
  const auto count = static_cast<std::size_t>(tile.size);
  std::byte* spare = Pass::states_of(stage, level(kSpareLevel)).data;
  for (std::size_t result = 0; result < kernels.result_count; ++result) {
    if (!kernels.ends_exactly) apply(kernels.results[result], again, count, constants, spare);
    std::byte* results = finished_place(stage, result, tile);
    for (std::size_t i = 0, at = 0; i < count; ++i, at += sizeof(double)) {
      if (excursions()[i] != excursion) continue;
      if (!kernels.ends_exactly) {
        std::memcpy(results + at, spare + at, sizeof(double));
        continue;
      }
      const auto cause = read_element<double>(again.data + at);
      if (excursion == Excursion::above ? !std::isnan(cause) : cause > 0)
        write_element(reduce_exactly(program_, addresses_.inputs, tile, i), results + at);
    }
  }
}

std::byte* TileReducer::place_in_output(std::size_t output, const plan::AxisBox& tile) const {
  const std::int64_t offset = program_.schedule.start[plan::kOutput] + tile.offsets[plan::kOutput];
  return static_cast<std::byte*>(addresses_.outputs[output]) +
         program_.call.offset_in_output(output, offset);
}

std::byte* TileReducer::converted_place(const Stage& stage, std::size_t result,
                                        const plan::AxisBox& tile) const {
  return program_.scatters ? buffer(program_.buffers.outputs + result * program_.result_pitch)
                           : place_in_output(stage.destinations[result].output, tile);
}

std::byte* TileReducer::finished_place(const Stage& stage, std::size_t result,
                                       const plan::AxisBox& tile) const {
  return stage.destinations[result].convert != nullptr
             ? buffer(program_.buffers.results + result * program_.result_pitch)
             : converted_place(stage, result, tile);
}

void TileReducer::store(const Stage& stage, std::size_t result, const plan::AxisBox& tile) const {
  const auto count = static_cast<std::size_t>(tile.size);
  const auto [output, convert] = stage.destinations[result];
  const Call& call = program_.call;
  std::byte* converted = converted_place(stage, result, tile);
  if (convert != nullptr) convert(finished_place(stage, result, tile), count, converted);
  if (!call.outputs[output].swapped && !program_.scatters) return;
  const std::size_t size = size_of(call.outputs[output].dtype);
  const Movers& movers = program_.table->movers(size);
  if (call.outputs[output].swapped) movers.swap_bytes(converted, count);
  if (!program_.scatters) return;
  auto* offsets = reinterpret_cast<std::int64_t*>(buffer(program_.buffers.offsets));
  tile.tabulate(program_.schedule.kept, plan::kOutput, offsets);
  if (size != size_of(call.outputs[0].dtype)) {
    for (std::size_t i = 0; i < count; ++i) offsets[i] = call.offset_in_output(output, offsets[i]);
  }
  movers.scatter(converted, offsets, count, place_in_output(output, tile));
}

}  // namespace tenfold::cpu
