#include "cpu/axes/certifier.hpp"

#include <algorithm>
#include <cstring>

#include "cpu/axes/execute.hpp"
#include "cpu/threads/scratch.hpp"
#include "plan/tuning.hpp"

namespace tenfold::cpu {
namespace {

Dims extents_of(const plan::AxisNest& loops) {
  Dims extents;
  for (const plan::AxisLoop& loop : loops) extents.push_back(loop.extent);
  return extents;
}

Call call_on_box(const Program& whole, const Stage& stage, const Dims& kept, const Dims& reduced,
                 Yield yield) {
  const Storage& stored = whole.call.input;
  View input = {nullptr, stored.dtype, {}, {}, {}, stored.swapped};
  View mask = {nullptr, DType::boolean};
  const auto add_axes = [&](const plan::AxisNest& loops, const Dims& extents) {
    for (std::size_t i = loops.size(); i-- > 0;) {
      if (extents[i] == 1) continue;
      input.shape.push_back(extents[i]);
      input.strides.push_back(loops[i].strides[plan::kInput]);
      mask.strides.push_back(loops[i].strides[plan::kMask]);
    }
  };
  add_axes(whole.schedule.kept, kept);
  const MutableView output = {nullptr,
                              yield == Yield::error_bound ? DType::float64
                              : yield == Yield::exact     ? stage.kernels.results[0].dtype
                                                          : whole.call.outputs[0].dtype,
                              input.shape};
  add_axes(whole.schedule.reduced, reduced);
  mask.shape = input.shape;
  Dims axes;
  for (std::size_t axis = output.shape.size(); axis < input.shape.size(); ++axis)
    axes.push_back(static_cast<std::int64_t>(axis));
  Options options;
  if (whole.call.mask) options.mask = mask;
  return {stage.row->op, input, axes, output, options, yield};
}

}  // namespace

Certifier::Part::Part(const Program& whole, const Stage& stage, const Dims& kept,
                      const Dims& reduced, Yield yield)
    : stage(&stage),
      kept(kept),
      reduced(reduced),
      call(call_on_box(whole, stage, kept, reduced, yield)),
      program(call, *whole.table, Without::fusion) {}

void Certifier::run(const Part& part, const plan::AxisOffsets& offsets, std::byte* results,
                    Executor& executor) const {
  const plan::AxisOffsets at = plan::advanced(program_.schedule.start, offsets);
  const Inputs inputs = {.first = static_cast<const std::byte*>(inputs_.first) + at[plan::kInput],
                         .mask = static_cast<const std::byte*>(inputs_.mask) + at[plan::kMask]};
  void* const outputs[] = {results};
  execute(part.program, {inputs, outputs}, &executor);
}

void Certifier::bound_errors(const Stage& stage, const plan::AxisBox& tile,
                             const plan::AxisBox& chunk, std::byte* bounds) {
  if (!bounds_ || bounds_->stage != &stage || bounds_->kept != tile.extents ||
      bounds_->reduced != chunk.extents)
    bounds_.emplace(program_, stage, tile.extents, chunk.extents, Yield::error_bound);
  run(*bounds_, plan::advanced(tile.offsets, chunk.offsets), bounds, serial_executor());
}

void Certifier::redo_unfused(const plan::AxisBox& tile, std::byte* results) const {
  run({program_, program_.stages()[0], tile.extents, extents_of(program_.schedule.reduced),
       Yield::results},
      tile.offsets, results, serial_executor());
}

void Certifier::settle(const Stage& stage, const plan::AxisBox& tile, const Excursion* doubts,
                       std::byte* results, std::byte* spare, Executor& executor) const {
  const std::int64_t count = std::count(doubts, doubts + tile.size, Excursion::above);
  const std::int64_t length = program_.call.space.set_size;
  const bool singly =
      count * (tuning::kLoneSetElements / length + tuning::kLoneSetCost) < tile.size;
  Dims kept = tile.extents;
  if (singly) std::ranges::fill(kept, 1);
  const Part part(program_, stage, kept, extents_of(program_.schedule.reduced), Yield::exact);
  const std::size_t size = size_of(stage.kernels.results[0].dtype);
  // Exact arithmetic takes only finite elements, so the other sets keep their results.
  if (!singly) run(part, tile.offsets, count == tile.size ? results : spare, executor);
  if (!singly && count == tile.size) return;
  for (const Excursion* doubt = doubts;; ++doubt) {
    doubt = static_cast<const Excursion*>(
        std::memchr(doubt, static_cast<int>(Excursion::above),
                    static_cast<std::size_t>(doubts + tile.size - doubt)));
    if (doubt == nullptr) return;
    const std::size_t at = static_cast<std::size_t>(doubt - doubts) * size;
    if (singly) {
      run(part, tile.offsets_of(program_.schedule.kept, doubt - doubts), results + at, executor);
    } else {
      std::memcpy(results + at, spare + at, size);
    }
  }
}

void Certifier::settle_doubtful(const plan::AxisBox& tile, std::byte* results) const {
  const auto count = static_cast<std::size_t>(tile.size);
  const auto is_doubtful = [=](std::size_t set) {
    return read_element<std::uint32_t>(results + set * sizeof(float)) == Certificate::kDoubtful;
  };
  // With no early exit, the compiler makes a vector loop of this.
  std::uint32_t found = 0;
  for (std::size_t set = 0; set < count; ++set) found += is_doubtful(set) ? 1 : 0;
  if (found == 0) return;
  const Scratch spare(count * (sizeof(float) + sizeof(Excursion)));
  auto* doubts = reinterpret_cast<Excursion*>(spare.data() + count * sizeof(float));
  for (std::size_t set = 0; set < count; ++set)
    doubts[set] = is_doubtful(set) ? Excursion::above : Excursion::none;
  settle(program_.stages()[0], tile, doubts, results, spare.data(), serial_executor());
}

}  // namespace tenfold::cpu
