#include "cpu/axes/program.hpp"

#include <algorithm>
#include <bit>

#include "algebra/empty_sets.hpp"
#include "cpu/instruction_sets.hpp"
#include "plan/tuning.hpp"

namespace tenfold::cpu {
namespace {

constexpr std::size_t kCacheLine = tuning::kLineBytes;
constexpr std::array<std::size_t, 1> kFirstStatistic = {0};

constexpr std::size_t whole_lines(std::size_t bytes) {
  return (bytes + kCacheLine - 1) / kCacheLine * kCacheLine;
}

/// Whether the state of one of the call's statistics also gives another.
bool serves(const Call& call, std::size_t leader, std::size_t follower) {
  using Kind = AccumulatorKind;
  const OpRow& a = *call.statistics[leader];
  const OpRow& b = *call.statistics[follower];
  const bool skips = skips_nan(a, call.input.dtype);
  if (skips != skips_nan(b, call.input.dtype) || a.map != Map::identity || b.map != Map::identity)
    return false;
  if (a.accumulator == Kind::higher_moments) return b.accumulator == a.accumulator;
  if (a.accumulator == Kind::moments) {
    if (b.is_extreme) {
      // The reader of float32 has the time to keep both extremes too.
      return call.input.element() == DType::float32 && !skips && !call.mask && !call.initial;
    }
    // A mean is rounded just once, unless it is the first part of `mean_var`.
    return b.accumulator == Kind::moments ||
           (follower + 1 == leader && call.starts_a_pair(follower) &&
            is_float(call.outputs[follower].dtype));
  }
  if (!b.is_extreme) return false;
  if (gives_index(a)) return seeks_least(a) == seeks_least(b) && !call.initial;
  // No one value can stand for a hidden element in both a minimum and a maximum.
  return a.is_extreme && !call.mask && !skips;
}

/// Empty for a call with one statistic.
std::vector<Stage> stages_of_several(const Call& call, const KernelTable& table, Without without) {
  std::vector<Stage> stages;
  const std::size_t count = call.statistics.size();
  std::uint32_t placed = 0;
  // Those whose state is richer choose their followers first.
  for (const bool rich : {true, false}) {
    for (std::size_t leader = 0; count > 1 && leader < count; ++leader) {
      const OpRow& row = *call.statistics[leader];
      const bool is_rich = row.accumulator == AccumulatorKind::moments || gives_index(row);
      if (is_rich != rich || (placed >> leader & 1U) != 0) continue;
      PerAxis<std::size_t> members = {leader};
      placed |= 1U << leader;
      for (std::size_t i = 0; i < count && members.size() < kMaxResults; ++i) {
        if ((placed >> i & 1U) != 0 || !serves(call, leader, i)) continue;
        members.push_back(i);
        placed |= 1U << i;
      }
      stages.emplace_back(call, table, members, without);
    }
  }
  return stages;
}

/// Whether the second operand can be read beside the input, where both lie.
bool lies_alike(const Call& call, const Operand& other) {
  for (std::size_t axis = 0; axis < other.strides.size(); ++axis) {
    if (call.space.shape[axis] > 1 && other.strides[axis] != call.input.strides[axis]) return false;
  }
  return true;
}

}  // namespace

Stage::Stage(const Call& call, const KernelTable& table, std::span<const std::size_t> statistics,
             Without without)
    : row(call.statistics[statistics[0]]),
      kernels([&] {
        std::array<Wanted, kMaxResults> wanted;
        for (std::size_t i = 0; i < statistics.size(); ++i)
          wanted[i] = {call.statistics[statistics[i]], call.outputs[statistics[i]].dtype};
        const bool widens = call.yield == Yield::factors && call.working_dtype() == DType::float64;
        return table.kernels({row, std::span(wanted).first(statistics.size()), call.yield,
                              widens ? DType::float64 : call.input.element(),
                              (call.other ? *call.other : call.input).element(),
                              call.space.set_size, call.last, call.initial.has_value(),
                              call.mask.has_value(), call.correction, call.epsilon,
                              statistics.size() < call.statistics.size(),
                              call.wraps                     ? Overflow::wraps
                              : without == Without::wrapping ? Overflow::is_found
                                                             : Overflow::is_flagged,
                              call.unbiased, call.pearson, without == Without::certificates});
      }()),
      element_bytes(size_of(kernels.input)) {
  const auto converter = [&](DType from, DType to) {
    return from == to ? nullptr : table.converter(from, to);
  };
  convert_input = converter(call.input.dtype, kernels.input);
  if (call.other) convert_other = converter(call.other->dtype, kernels.input);
  // Planes and factors fill the outputs in order, unless each statistic has a plane of its own.
  const bool in_order = call.yield != Yield::results && statistics.size() == call.statistics.size();
  for (std::size_t i = 0; i < kernels.result_count; ++i) {
    const std::size_t output = in_order ? i : statistics[i];
    const DType finished = kernels.results[i].dtype;
    const DType stored = call.outputs[output].dtype;
    const OpRow& own = *call.statistics[in_order ? 0 : output];
    const bool is_checked = !call.wraps && call.yield == Yield::results && is_integer(stored) &&
                            lets_caller_choose_dtype(own) &&
                            (finished != stored || own.finisher == Finisher::square_root);
    destinations[i] = {output, converter(finished, stored), is_checked};
  }
}

Program::Program(const Call& call, const KernelTable& table, Without without)
    : call(call),
      table(&table),
      several_stages_(stages_of_several(call, table, without)),
      first_stage_(several_stages_.empty() ? Stage(call, table, kFirstStatistic, without)
                                           : several_stages_[0]),
      schedule(call, traits(without)),
      input_bytes(size_of(call.input.dtype)),
      too_few(too_few_by_size(call)) {
  const auto row_bytes =
      static_cast<std::size_t>(schedule.kept[0].extent) * first_stage_.element_bytes;
  if (schedule.kernel == plan::Kernel::columns && !schedule.joins &&
      row_bytes <= tuning::kNarrowRowBytes)
    use_table(with_narrower_vectors(table), without);
  Int128 each = 0;
  for (Stage& stage : own_stages()) {
    may_doubt = may_doubt || stage.kernels.may_doubt;
    may_wrap = may_wrap || stage.kernels.constants.limit.excess != 0;
    // The lanes of a row, and its parts, merge in a few more additions.
    const double lanes = schedule.kernel == plan::Kernel::rows
                             ? static_cast<double>(stage.kernels.loops.row_lanes)
                             : 1;
    stage.kernels.constants.longest_chain = static_cast<double>(schedule.chunk_size) / lanes + 16;
    const std::size_t read = stage.element_bytes * (call.other || call.mask ? 2 : 1);
    each +=
        (Int128{call.space.set_size} * read + stage.kernels.state->lane_bytes) * stage.kernels.cost;
  }
  work_bytes = static_cast<std::int64_t>(std::min(each * call.space.set_count, Int128{1} << 60U));
  // A ragged tile is dense if whole ones are, but only when it is cut in its outermost axis.
  auto dense_step = static_cast<std::int64_t>(size_of(call.outputs[0].dtype));
  for (const plan::AxisLoop& loop : schedule.kept) {
    if (loop.block == 1) continue;
    scatters = scatters || loop.strides[plan::kOutput] != dense_step;
    dense_step = loop.blocks == 1 ? dense_step * loop.extent : 0;
  }
  is_one_call = schedule.fused && schedule.tiles == 1 && !schedule.packs && !schedule.joins &&
                !scatters && first_stage_.destinations[0].convert == nullptr &&
                !call.outputs[0].swapped;
  if (!is_one_call || work_bytes >= tuning::kBytesPerThread) lay_out_buffers();
}

/// The schedule stands, since it does not depend on the table.
void Program::use_table(const KernelTable& other, Without without) {
  if (&other == table) return;
  table = &other;
  several_stages_ = stages_of_several(call, other, without);
  first_stage_ =
      several_stages_.empty() ? Stage(call, other, kFirstStatistic, without) : several_stages_[0];
}

plan::KernelTraits Program::traits(Without without) const {
  plan::KernelTraits traits = {.converts = call.mask.has_value(),
                               .converts_other = call.other && !lies_alike(call, *call.other),
                               .reads_again = stages().size() > 1};
  if (const Kernels& first = first_stage_.kernels;
      stages().size() == 1 && first.fused.columns != nullptr && without != Without::fusion) {
    // A tile that leaves the range is done again unfused. Its other sets keep their bits only if
    // both kernels take them as one run.
    traits.most_fused_rows = first.find_excursions != nullptr ? std::int64_t{tuning::kColumnStreams}
                                                              : tuning::kMaxShortRows;
  }
  for (const Stage& stage : stages()) {
    const Kernels& kernels = stage.kernels;
    const std::size_t tensors = 1 + (call.other ? 1 : 0) + (call.mask ? 1 : 0);
    traits.element_bytes =
        std::max(traits.element_bytes, static_cast<std::int64_t>(stage.element_bytes * tensors));
    traits.state_bytes +=
        static_cast<std::int64_t>(kernels.state->lane_bytes * kernels.state->planes);
    traits.short_row = std::max(traits.short_row, kernels.loops.short_row);
    traits.is_costly = traits.is_costly || kernels.cost > 1;
    if (kernels.loops.most_rows != 0)
      traits.most_rows = std::min(traits.most_rows, kernels.loops.most_rows);
    traits.converts = traits.converts || stage.convert_input != nullptr || kernels.replaces_nan;
    traits.converts_other = traits.converts_other || stage.convert_other != nullptr;
  }
  return traits;
}

std::size_t Program::transposed_pitch(const Stage& stage) const {
  // An odd number of cache lines keeps the rows in different sets of the cache.
  const std::size_t bytes =
      whole_lines(static_cast<std::size_t>(schedule.tile_size) * stage.element_bytes +
                  (schedule.joins ? kMaxVectorBytes : 0));
  return (bytes | kCacheLine) >> std::countr_zero(stage.element_bytes);
}

std::size_t Program::transposed_bytes(const Stage& stage) const {
  const auto length = static_cast<std::size_t>(schedule.chunk_size);
  return (length * stage.element_bytes + 16) * transposed_pitch(stage);
}

/// How many of the second operand's elements one piece brings to a buffer.
std::size_t Program::elements_of_other(const Stage& stage) const {
  if (schedule.packs) return static_cast<std::size_t>(schedule.tile_size * schedule.chunk_size);
  if (!schedule.broadcasts) return 0;
  const auto& inner =
      schedule.kernel == plan::Kernel::rows ? schedule.reduced[0] : schedule.kept[0];
  std::size_t count = inner.strides[plan::kOther] == 0 ? kMaxVectorBytes / stage.element_bytes : 1;
  for (const plan::AxisNest* loops : {&schedule.kept, &schedule.reduced}) {
    for (const plan::AxisLoop& loop : *loops) {
      if (loop.strides[plan::kOther] != 0) count *= static_cast<std::size_t>(loop.largest_block());
    }
  }
  return count;
}

void Program::lay_out_buffers() {
  using plan::Kernel;
  const auto tile = static_cast<std::size_t>(schedule.tile_size);
  const auto chunk = static_cast<std::size_t>(schedule.chunk_size);
  const auto side_by_side = static_cast<std::size_t>(
      schedule.kernel == Kernel::merged_columns ? schedule.reduced[0].extent : schedule.abreast);
  const std::size_t piece = schedule.packs ? tile * chunk : 0;
  result_pitch = tile * sizeof(double);

  // First each offset is the size of its buffer: the most that any stage needs.
  BufferOffsets& b = buffers;
  const auto need = [](std::size_t& size, bool is_used, std::size_t bytes) {
    if (is_used) size = std::max(size, bytes);
  };
  std::size_t most_planes = 0;
  for (Stage& stage : own_stages()) {
    const Kernels& kernels = stage.kernels;
    const auto plane_for = [&](std::size_t states) {
      return whole_lines((states + kMaxVectorBytes) * kernels.state->lane_bytes);
    };
    stage.plane_bytes = plane_for(tile);
    stage.state_offset = tile_bytes;
    tile_bytes += stage.plane_bytes * stage.tile_state().planes;
    need(unmerged_plane_bytes, side_by_side > 1, plane_for(tile * side_by_side));
    need(most_planes, true, kernels.state->planes);

    const std::size_t elements = piece * stage.element_bytes;
    const bool has_marks = kernels.beside == Beside::marks;
    const bool filters = kernels.replaces_nan || (call.mask && !has_marks);
    need(b.input.converted, stage.convert_input != nullptr, elements);
    need(b.input.filtered, filters, elements);
    if (call.other) {
      const std::size_t others = elements_of_other(stage);
      need(b.other.packed, true, others * size_of(call.other->dtype));
      need(b.other.converted, stage.convert_other != nullptr, others * stage.element_bytes);
    }
    need(b.other.filtered, filters && call.other, elements);
    need(b.marks, has_marks, elements);
    need(b.transposed, schedule.joins || (schedule.kernel == Kernel::short_rows && !schedule.fused),
         transposed_bytes(stage) * (kernels.beside != Beside::nothing ? 2 : 1));
    need(b.results, kernels.result_count > 1 || stage.destinations[0].convert != nullptr,
         kernels.result_count * result_pitch);
    need(b.outputs, scatters, kernels.result_count * result_pitch);
    need(b.excursions, kernels.find_excursions != nullptr || kernels.certificate != nullptr, tile);
    need(b.offsets, scatters, tile * sizeof(std::int64_t));
  }
  // The tree's levels, and one more set for a piece's own use.
  const std::size_t levels = std::bit_width(static_cast<std::uint64_t>(schedule.chunks - 1)) + 1;
  need(b.states, !schedule.fused, (levels + 1) * tile_bytes);
  need(b.offsets, schedule.kernel == Kernel::gathered, (tile + chunk) * sizeof(std::int64_t));
  b.unmerged = unmerged_plane_bytes * most_planes;
  b.input.packed = piece * input_bytes;
  if (call.mask) b.mask = piece;

  for (std::size_t* buffer :
       {&b.states, &b.unmerged, &b.input.packed, &b.input.converted, &b.input.filtered,
        &b.other.packed, &b.other.converted, &b.other.filtered, &b.mask, &b.marks, &b.transposed,
        &b.offsets, &b.results, &b.outputs, &b.excursions}) {
    const std::size_t bytes = std::exchange(*buffer, b.end);
    if (bytes != 0) b.end += whole_lines(bytes + kMaxVectorBytes);
  }
}

plan::Split Program::split(int threads) const {
  const std::int64_t input_span = call.input.span.end - call.input.span.begin;
  const std::int64_t partial_bytes = threads * 128 * tuning::kKiB + input_span / 200;
  return {schedule, work_bytes,
          partial_bytes / static_cast<std::int64_t>(std::max<std::size_t>(tile_bytes, 1)), threads};
}

}  // namespace tenfold::cpu
