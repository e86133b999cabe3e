#include "cpu/axes/tile_reducer.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "algebra/empty_sets.hpp"
#include "core/interrupt.hpp"
#include "cpu/axes/exact_pairs.hpp"
#include "plan/tuning.hpp"

namespace tenfold::cpu {
namespace {

void apply(const Result& result, States states, std::size_t count, const Constants& constants,
           std::byte* to) {
  states.data += result.first_plane * states.plane_bytes;
  result.finish(states, count, constants, to);
}

std::byte* cleared_bounds(const Stage& stage, States states, const plan::AxisBox& tile) {
  std::byte* bounds = states.data + stage.kernels.state->planes * states.plane_bytes;
  std::memset(bounds, 0, static_cast<std::size_t>(tile.size) * sizeof(double) + kMaxVectorBytes);
  return bounds;
}

/// A piece takes at most some tens of microseconds.
void check_interrupt_sometimes(std::int64_t piece_number) {
  if (piece_number % 16 == 15) check_interrupt();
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
      pieces_(program, addresses.inputs, scratch_.data()),
      certifier_(program, addresses.inputs) {}

void TileReducer::complete(std::int64_t tile_number) const {
  const plan::AxisBox tile(program_.schedule.kept, tile_number);
  if (program_.schedule.fused) return complete_fused(tile);
  const auto reduce_tile = [&](Pass pass) {
    return reduce(pass, tile, 0, program_.schedule.chunks);
  };
  finish(tile, reduce_tile({program_.stages()}), serial_executor(), reduce_tile);
}

void TileReducer::complete_fused(const plan::AxisBox& tile) const {
  const Stage& stage = program_.stages()[0];
  const Kernels& kernels = stage.kernels;
  const plan::AxisBox chunk(program_.schedule.reduced, 0);
  std::byte* results = finished_place(stage, 0, tile);
  const auto read = [&](const FusedLoops& loops) {
    pieces_.read({stage, kernels.loops, loops, kernels.constants, tile, chunk, results, {}, {}});
  };
  check_interrupt_sometimes(tile.number);
  if (tile.number >= end_of_checking_) {
    if (stage.try_fused([&] { read(kernels.fused); })) return store(stage, 0, tile);
    if (!stage.has_checked_loops()) {
      certifier_.redo_unfused(tile, converted_place(stage, 0, tile));
      return store_converted(stage, 0, tile);
    }
    // One tile that rounds may be chance, but a second one straight after it is not.
    end_of_checking_ = tile.number + (tile.number == end_of_checking_ ? tuning::kCheckedTiles : 1);
  }
  read(kernels.certificate->checked);
  certifier_.settle_doubtful(tile, results);
  store(stage, 0, tile);
}

void TileReducer::read_piece(Pass pass, const plan::AxisBox& tile, std::int64_t chunk_number,
                             std::byte* states) const {
  check_interrupt_sometimes(tile.number + chunk_number);
  const plan::AxisBox chunk(program_.schedule.reduced, chunk_number);
  // The first stage brings the piece into the cache, where the others find it.
  for (const Stage& stage : pass.stages) {
    const bool is_first = pass.second_constants == nullptr;
    const States own = Pass::states_of(stage, states);
    const auto read = [&] {
      pieces_.read({stage, is_first ? stage.kernels.loops : stage.kernels.second_loops,
                    stage.kernels.fused,
                    is_first ? stage.kernels.constants : *pass.second_constants, tile, chunk,
                    nullptr, own, Pass::states_of(stage, level(kSpareLevel))});
    };
    if (stage.kernels.certificate == nullptr) {
      read();
    } else if (pass.bounding == Pass::Bounding::none) {
      read();
      clear_after(stage, own, static_cast<std::size_t>(tile.size));
    } else {
      std::byte* bounds = cleared_bounds(stage, own, tile);
      if (FloatFlags::may_raise(FloatFlags::kInexact, read))
        certifier_.bound_errors(stage, tile, chunk, bounds);
    }
  }
}

void TileReducer::reduce_into(std::size_t depth, Pass pass, const plan::AxisBox& tile,
                              std::int64_t first, std::int64_t count) const {
  if (count == 1) return read_piece(pass, tile, first, level(depth));
  if (pass.bounding == Pass::Bounding::undecided && pass.stages.size() == 1 &&
      pass.stages[0].kernels.certificate != nullptr &&
      count <= tuning::kPieceBytes / std::int64_t{sizeof(float)} /
                   (tile.size * program_.schedule.chunk_size)) {
    if (reduce_without_rounding(depth, pass, tile, first, count)) return;
    pass.bounding = Pass::Bounding::each_piece;
  }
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

/// Returns false, with nothing of use in the states, if some addition did round.
bool TileReducer::reduce_without_rounding(std::size_t depth, Pass pass, const plan::AxisBox& tile,
                                          std::int64_t first, std::int64_t count) const {
  pass.bounding = Pass::Bounding::none;
  cleared_bounds(pass.stages[0], Pass::states_of(pass.stages[0], level(depth)), tile);
  return !FloatFlags::may_raise(FloatFlags::kInexact,
                                [&] { reduce_into(depth, pass, tile, first, count); });
}

/// Reads the value as a batch of columns that all lie in one place.
void TileReducer::absorb_initial(const Stage& stage, const Element& initial, States states,
                                 std::size_t count) const {
  const Kernels& kernels = stage.kernels;
  constexpr std::size_t kWidth = kMaxVectorBytes;
  std::byte row[kWidth * sizeof(Element)];
  const std::size_t size = size_of(program_.call.input.element());
  for (std::size_t i = 0; i < kWidth; ++i) std::memcpy(row + i * size, initial.data(), size);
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
  if (call.initial && stage.row->is_extreme) absorb_initial(stage, *call.initial, states, count);
  // Stale lanes could be taken for a sum in doubt.
  if (kernels.may_doubt) clear_after(stage, states, count);
  if (kernels.any_overflow != nullptr && kernels.any_overflow(states, count, kernels.constants))
    refuse_overflow(stage.row->name, call.outputs[stage.destinations[0].output].dtype);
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

void TileReducer::certify(const Stage& stage, const plan::AxisBox& tile, States states,
                          Executor& executor) const {
  const Kernels& kernels = stage.kernels;
  if (!kernels.certificate->find_doubts(states, static_cast<std::size_t>(tile.size),
                                        kernels.constants, excursions()))
    return;
  certifier_.settle(stage, tile, excursions(), finished_place(stage, 0, tile),
                    Pass::states_of(stage, level(kSpareLevel)).data, executor);
}

bool TileReducer::has_any(Excursion excursion, const plan::AxisBox& tile) const {
  return std::find(excursions(), excursions() + tile.size, excursion) != excursions() + tile.size;
}

/// Replaces the results of the sets that made this excursion.
void TileReducer::mend_results(const Stage& stage, const plan::AxisBox& tile, Excursion excursion,
                               States again, const Constants& constants) const {
  const Kernels& kernels = stage.kernels;
  const auto count = static_cast<std::size_t>(tile.size);
  std::byte* spare = Pass::states_of(stage, level(kSpareLevel)).data;
  for (std::size_t result = 0; result < kernels.result_count; ++result) {
    if (!kernels.ends_exactly) apply(kernels.results[result], again, count, constants, spare);
    std::byte* results = finished_place(stage, result, tile);
    const std::size_t size = size_of(kernels.results[result].dtype);
    for (std::size_t i = 0, at = 0; i < count; ++i, at += size) {
      if (excursions()[i] != excursion) continue;
      if (!kernels.ends_exactly) {
        std::memcpy(results + at, spare + at, size);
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
  if (const Destination& to = stage.destinations[result]; to.is_checked) {
    check_results_fit(*program_.call.statistics[to.output], finished_place(stage, result, tile),
                      static_cast<std::size_t>(tile.size), stage.kernels.results[result].dtype,
                      program_.call.outputs[to.output].dtype);
  }
  if (const Converter convert = stage.destinations[result].convert) {
    convert(finished_place(stage, result, tile), static_cast<std::size_t>(tile.size),
            converted_place(stage, result, tile));
  }
  store_converted(stage, result, tile);
}

void TileReducer::store_converted(const Stage& stage, std::size_t result,
                                  const plan::AxisBox& tile) const {
  const auto count = static_cast<std::size_t>(tile.size);
  const std::size_t output = stage.destinations[result].output;
  const Call& call = program_.call;
  std::byte* converted = converted_place(stage, result, tile);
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
