#include "cpu/select/key_reader.hpp"

#include "cpu/select/weighted_keys.hpp"

namespace tenfold::cpu {
namespace {

std::size_t places_in(const plan::AxisBox& box) { return static_cast<std::size_t>(box.size); }

}  // namespace

std::int64_t place_of_sample(std::int64_t sample, double spacing) {
  std::uint64_t bits = static_cast<std::uint64_t>(sample + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 32U) * 0xD6E8FEB86659FD93;
  // It stays far enough under 1 that no rounding takes the last sample past the end.
  const double within = static_cast<double>(static_cast<std::int64_t>(bits >> 48U)) * 0x1p-16;
  return static_cast<std::int64_t>((static_cast<double>(sample) + within) * spacing);
}

template <class Key>
KeyReader<Key>::KeyReader(const SelectionJob<Key>& job)
    : job_(job),
      coding_{job.call.input.dtype, job.selection.gives_indices && !job.selection.smallest,
              job.selection.gives_indices, job.selection.nan_is_greatest && !job.selection.smallest,
              job.call.ticks != Ticks::none},
      longest_(std::max(job.chunk_size, job.schedule.samples > 0 ? kSamplesAtOnce : 0)),
      keys_(job.schedule.by_lanes() ? sorted_strip_length(longest_) * job.loops.lanes : longest_,
            job.schedule.by_lanes() ? (job.tile_size - 1) / job.loops.lanes + 1 : job.tile_size),
      packed_bytes_([&] {
        const std::size_t size = job.call.weight ? 8 : size_of(coding_.dtype);
        // A transposition may write up to 16 more lines.
        return job.schedule.by_lanes() ? (longest_ + 16) * padded<std::byte>(job.tile_size * size)
                                       : job.tile_size * padded<std::byte>(longest_ * size);
      }()),
      packed_(packed_bytes_, job.call.mask ? 2 : 1),
      set_offsets_(job.tile_size),
      element_offsets_(job.schedule.tabulates_elements() ? longest_ : kSamplesAtOnce),
      absent_(job.selection.gives_indices ? 0 : job.tile_size) {}

template <class Key>
const Operand& KeyReader<Key>::operand_of(plan::Role role) const {
  const Call& call = job_.call;
  if (role == plan::kMask && call.mask) return *call.mask;
  return role == plan::kOther && call.weight ? *call.weight : call.input;
}

template <class Key>
const std::byte* KeyReader<Key>::data_of(plan::Role role) const {
  const Inputs& inputs = job_.addresses.inputs;
  return static_cast<const std::byte*>(role == plan::kMask    ? inputs.mask
                                       : role == plan::kOther ? inputs.weight
                                                              : inputs.first);
}

/// Lines in the role's buffer, each with room for a vector to overhang it.
template <class Key>
Lines KeyReader<Key>::buffered(plan::Role role, std::size_t count, std::size_t length) const {
  const std::size_t size = size_of(operand_of(role).dtype);
  const std::byte* data = packed_.row(role == plan::kMask ? 1 : 0);
  return {data,
          count,
          static_cast<std::ptrdiff_t>(padded<std::byte>(length * size)),
          length,
          static_cast<std::ptrdiff_t>(size),
          data + packed_bytes_};
}

template <class Key>
Lines KeyReader<Key>::in_native_order(plan::Role role, const Lines& lines) const {
  const Movers& movers = job_.selector.table.movers(static_cast<std::size_t>(lines.element_stride));
  for (std::size_t line = 0; line < lines.count && operand_of(role).swapped; ++line)
    movers.swap_bytes(
        const_cast<std::byte*>(lines.data) + static_cast<std::ptrdiff_t>(line) * lines.stride,
        lines.length);
  return lines;
}

/// A line of adjacent elements for each place of `outer`: where they lie, or else in the buffer.
template <class Key>
Lines KeyReader<Key>::lines_of(plan::Role role, const Side& outer, const Side& inner) const {
  const Operand& operand = operand_of(role);
  const Lines buffer = buffered(role, places_in(outer.box), places_in(inner.box));
  const std::ptrdiff_t size = buffer.element_stride;
  const std::byte* origin = data_of(role) + job_.schedule.start[role];
  // The part that the innermost loop of each side spans.
  Lines block = {origin + outer.box.offsets[role] + inner.box.offsets[role],
                 static_cast<std::size_t>(outer.box.extents[0]),
                 outer.loops[0].strides[role],
                 static_cast<std::size_t>(inner.box.extents[0]),
                 inner.box.extents[0] > 1 ? inner.loops[0].strides[role] : size,
                 data_of(role) + operand.span.end};
  const bool has_whole_lines = block.length == buffer.length;
  if (has_whole_lines && block.count == buffer.count && block.element_stride == size &&
      !operand.swapped && role != plan::kMask)
    return block;

  const Movers& movers = job_.selector.table.movers(static_cast<std::size_t>(size));
  const auto place = [&](std::int64_t line, std::int64_t i) {
    return const_cast<std::byte*>(buffer.data) + line * buffer.stride + i * size;
  };
  if (job_.schedule.by_lanes() && has_whole_lines && block.count == buffer.count &&
      block.stride == size && block.element_stride > 0) {
    movers.transpose(
        {block.data, block.length, block.element_stride, block.count, size, block.limit},
        place(0, 0), static_cast<std::size_t>(buffer.stride / size));
  } else if (block.length >= tuning::kMinPackedLine ||
             (has_whole_lines && block.count >= tuning::kMinPackedLine)) {
    for (std::int64_t line = 0; line < outer.box.size; line += outer.box.extents[0]) {
      const std::byte* from = origin + outer.box.offsets_of(outer.loops, line)[role];
      for (std::int64_t i = 0; i < inner.box.size; i += inner.box.extents[0]) {
        block.data = from + inner.box.offsets_of(inner.loops, i)[role];
        movers.pack(block, place(line, i), static_cast<std::size_t>(buffer.stride));
      }
    }
  } else {
    const bool by_lanes = job_.schedule.by_lanes();
    std::int64_t* lines = (by_lanes ? element_offsets_ : set_offsets_).row();
    std::int64_t* along = (by_lanes ? set_offsets_ : element_offsets_).row();
    outer.box.tabulate(outer.loops, role, lines);
    inner.box.tabulate(inner.loops, role, along);
    for (std::int64_t line = 0; line < outer.box.size; ++line)
      movers.gather(block.data + lines[line], along, buffer.length, place(line, 0));
  }
  return in_native_order(role, buffer);
}

template <class Key>
void KeyReader<Key>::count_absent(const Lines& lines, const KeyPlaces<Key>& to, bool has_nan) {
  const SelectionLoops<Key>& loops = job_.loops;
  const bool by_lanes = job_.schedule.by_lanes();
  has_absent_ = true;
  // An integer of the key's size may have the key of a hidden element, so only the mask can tell.
  const bool asks_mask =
      job_.call.mask && is_integer(coding_.dtype) && size_of(coding_.dtype) == sizeof(Key);
  // NaT has that key too, so the hidden elements are taken off its count.
  const bool counts_nat = has_nan && coding_.has_ticks;
  const auto hide = [counts_nat](Absent& absent, std::int64_t count) {
    absent.hidden += count;
    absent.nans -= counts_nat ? count : 0;
  };
  for (std::size_t line = 0; line < lines.count && asks_mask; ++line) {
    const std::byte* flags = mask_.data + static_cast<std::ptrdiff_t>(line) * mask_.stride;
    if (!by_lanes) hide(absent_[line], std::count(flags, flags + lines.length, std::byte{0}));
    for (std::size_t set = 0; set < lines.length && by_lanes; ++set)
      hide(absent_[set], flags[set] == std::byte{0} ? 1 : 0);
  }
  const auto count = [&](Key key, std::int64_t Absent::* total) {
    for (std::size_t set = 0; set < lines.count && !by_lanes; ++set)
      absent_[set].*total +=
          static_cast<std::int64_t>(loops.count(to.keys + set * to.line_pitch, lines.length, key));
    for (std::size_t first = 0; first < lines.length && by_lanes; first += loops.lanes) {
      Key counts[kMaxVectorBytes / sizeof(Key)];
      loops.count_in_lanes(keys(first / loops.lanes), lines.count, key, counts);
      for (std::size_t lane = 0; lane < std::min(loops.lanes, lines.length - first); ++lane)
        absent_[first + lane].*total += counts[lane];
    }
  };
  if (has_nan) count(coding_.template nan_key<Key>(), &Absent::nans);
  if (job_.call.mask && !asks_mask) count(kHiddenKey<Key>, &Absent::hidden);
}

template <class Key>
void KeyReader<Key>::encode(const Lines& lines, const KeyPlaces<Key>& to) {
  const bool has_nan = job_.loops.encode(lines, job_.call.mask ? &mask_ : nullptr, coding_, to);
  if (!absent_.empty() && (has_nan || job_.call.mask)) count_absent(lines, to, has_nan);
  for (std::size_t set = 0; job_.centres.lower != nullptr && set < lines.count; ++set) {
    job_.loops.to_gaps(to.keys + set * to.line_pitch, lines.length, job_.centres.from(set), false,
                       coding_.dtype);
  }
}

template <class Key>
void KeyReader<Key>::forget_absent() {
  if (std::exchange(has_absent_, false)) std::ranges::fill(absent_, Absent{});
}

template <class Key>
void KeyReader<Key>::read(const plan::AxisBox& tile, const plan::AxisBox& chunk) {
  const Side sets = {job_.schedule.kept, tile};
  const Side elements = {job_.schedule.reduced, chunk};
  const bool by_lanes = job_.schedule.by_lanes();
  const auto lines_for = [&](plan::Role role) {
    return by_lanes ? lines_of(role, elements, sets) : lines_of(role, sets, elements);
  };
  if (job_.call.mask) mask_ = lines_for(plan::kMask);
  const Lines lines = lines_for(plan::kInput);
  KeyPlaces<Key> to = {keys(0), keys_.pitch(), job_.loops.lanes};
  if (by_lanes) std::swap(to.line_pitch, to.vector_pitch);
  // Short rows were transposed from one stretch of memory, and the next tile's follows it.
  const plan::AxisLoop& across = sets.loops[0];
  if (by_lanes && across.strides[plan::kInput] == chunk.size * lines.element_stride) {
    to.upcoming = data_of(plan::kInput) + job_.schedule.start[plan::kInput] +
                  tile.offsets[plan::kInput] + tile.size * across.strides[plan::kInput];
  }
  encode(lines, to);
}

template <class Key>
void KeyReader<Key>::read_samples(const plan::AxisBox& tile, Range samples,
                                  const Buffer<Key>& rows) {
  const plan::SelectionSchedule& schedule = job_.schedule;
  const std::int64_t length = job_.call.space.set_size;
  const double spacing = static_cast<double>(length) / static_cast<double>(schedule.samples);
  const auto gathered = [&](plan::Role role, std::int64_t first, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      std::int64_t place = place_of_sample(first + static_cast<std::int64_t>(i), spacing);
      std::int64_t offset = 0;
      const plan::AxisLoop* loop = schedule.reduced.begin();
      for (; place >= loop->extent; place /= loop++->extent)
        offset += place % loop->extent * loop->strides[role];
      element_offsets_.row()[i] = offset + place * loop->strides[role];
    }
    const Lines buffer = buffered(role, places_in(tile), count);
    const Movers& movers =
        job_.selector.table.movers(static_cast<std::size_t>(buffer.element_stride));
    tile.tabulate(schedule.kept, role, set_offsets_.row());
    for (std::int64_t set = 0; set < tile.size; ++set) {
      movers.gather(
          data_of(role) + schedule.start[role] + tile.offsets[role] + set_offsets_.row()[set],
          element_offsets_.row(), count, const_cast<std::byte*>(buffer.data) + set * buffer.stride);
    }
    return in_native_order(role, buffer);
  };
  for (std::int64_t first = samples.first; first < samples.end; first += kSamplesAtOnce) {
    check_interrupt();
    const std::size_t count =
        std::min(static_cast<std::size_t>(samples.end - first), kSamplesAtOnce);
    if (job_.call.mask) mask_ = gathered(plan::kMask, first, count);
    encode(gathered(plan::kInput, first, count),
           {rows.row() + first, rows.pitch(), job_.loops.lanes});
  }
}

template <class Key>
void KeyReader<Key>::read_weights(const plan::AxisBox& tile, const plan::AxisBox& chunk,
                                  const Buffer<double>& rows) {
  const Lines lines =
      lines_of(plan::kOther, {job_.schedule.kept, tile}, {job_.schedule.reduced, chunk});
  const Converter convert =
      job_.selector.table.converter(operand_of(plan::kOther).dtype, DType::float64);
  const bool may_be_nan = is_float(coding_.dtype) || coding_.has_ticks;
  for (std::size_t set = 0; set < lines.count; ++set) {
    const auto line = static_cast<std::ptrdiff_t>(set);
    double* weights = rows.row(set);
    convert(lines.data + line * lines.stride, lines.length, reinterpret_cast<std::byte*>(weights));
    const std::byte* flags = mask_.data != nullptr ? mask_.data + line * mask_.stride : nullptr;
    for (std::size_t i = 0; i < lines.length; ++i) {
      const bool is_absent = (flags != nullptr && flags[i] == std::byte{0}) ||
                             (may_be_nan && keys(set)[i] == coding_.template nan_key<Key>());
      weights[i] = checked_weight(weights[i], !is_absent);
    }
  }
}

template class KeyReader<std::int32_t>;
template class KeyReader<std::int64_t>;

}  // namespace tenfold::cpu
