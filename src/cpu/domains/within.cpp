#include "cpu/domains/within.hpp"

#include <bit>
#include <cstring>
#include <limits>
#include <numeric>
#include <span>
#include <vector>

#include "core/fail.hpp"
#include "core/float_mode.hpp"
#include "core/places.hpp"
#include "cpu/domains/members.hpp"
#include "cpu/normalize/normalizer.hpp"

namespace tenfold::cpu {
namespace {

Series groups_of(const Call& call) {
  Series groups(call.space.set_size, call.within ? call.within->size : 0, SetKind::groups);
  groups.axis = static_cast<std::size_t>(std::countr_zero(call.space.reduced_axes));
  groups.set_stride = call.series ? call.series->set_stride : call.output_strides[groups.axis];
  return groups;
}

Along::Role role_of(const void* Inputs::* address) {
  return address == &Inputs::first    ? Along::input
         : address == &Inputs::second ? Along::second
         : address == &Inputs::mask   ? Along::mask
         : address == &Inputs::weight ? Along::weights
                                      : Along::bias;
}

std::int64_t results_in_a_set(const Call& call) {
  return call.selection ? call.selection->results : 1;
}

/// Some groups of one size, each in `width` series at a time. They follow from the labels and the
/// shape alone, since they shape the order of arithmetic.
struct GroupBatch {
  /// Where the places of each start in the list of members.
  std::span<const std::int64_t> starts;
  std::int64_t size;
  /// 0 for a group whose places are adjacent, which is not gathered.
  std::int64_t width;
};

class Batches {
 public:
  Batches(const SeriesJob& job, const Members& members) {
    sort_by_size(job, members);
    const plan::SeriesLoop& lanes = job.schedule.lanes;
    const bool are_interleaved = lanes.depth() < job.schedule.steps[0].depth();
    for (std::size_t first = 0, count = 0; first < starts_.size(); first += count) {
      const std::int64_t size = sizes_[first];
      const std::int64_t room = std::max<std::int64_t>(tuning::kElementsOfABatch / size, 1);
      std::int64_t width =
          std::min(std::max<std::int64_t>(room, are_interleaved ? kFoldLanes : 1), lanes.extent);
      // Each group has keys of its own.
      const bool is_alone = size >= tuning::kLongGroup || job.call.keys;
      const std::size_t most = is_alone ? 1 : as_size(std::max<std::int64_t>(room / width, 1));
      for (count = 1; count < most && first + count < starts_.size(); ++count) {
        if (sizes_[first + count] != size) break;
      }
      const std::int64_t* places = members.list() + starts_[first];
      if (count == 1 && places[size - 1] - places[0] == size - 1) width = 0;
      all.push_back({std::span(starts_).subspan(first, count), size, width});
    }
  }

  std::vector<GroupBatch> all;

 private:
  /// Short groups are sorted by counting. The long ones follow them, in their own order.
  void sort_by_size(const SeriesJob& job, const Members& members) {
    const std::int64_t longest = std::min(tuning::kLongGroup, job.series.length);
    std::vector<std::size_t> ends(as_size(longest + 2));
    const auto rank_of = [&](std::int64_t group) {
      return as_size(std::min(members.size_of(group), longest));
    };
    for (std::int64_t group = 0; group < job.series.sets; ++group) ++ends[rank_of(group) + 1];
    ends[1] = 0;
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    starts_.resize(ends.back());
    sizes_.resize(ends.back());
    for (std::int64_t group = 0; group < job.series.sets; ++group) {
      if (members.size_of(group) == 0) continue;
      const std::size_t place = ends[rank_of(group)]++;
      starts_[place] = members.starts()[group];
      sizes_[place] = members.size_of(group);
    }
  }

  std::vector<std::int64_t> starts_;
  std::vector<std::int64_t> sizes_;
};

/// Moves a row of `width` elements for each of some places, between a tensor and a buffer.
struct RowMover {
  template <bool kGathers>
  void move(std::byte* tensor, std::int64_t step, std::int64_t lane_stride, std::size_t size,
            std::byte* buffer) const {
    const std::size_t bytes = size * width;
    const bool is_adjacent = width == 1 || as_size(lane_stride) == size;
    const auto for_each_row = [&, list = places](const auto& move_row) {
      for (std::size_t i = 0; i < list.size(); ++i) {
        const std::size_t ahead =
            std::min<std::size_t>(i + 2 * tuning::kListedRowsAhead, list.size() - 1);
        __builtin_prefetch(tensor + list[ahead] * step);
        move_row(tensor + list[i] * step, buffer + i * bytes);
      }
    };
    // A call would take longer than a short row, so those have their lengths compiled in.
    const auto copy = [&](auto length) {
      for_each_row([length](std::byte* row, std::byte* own) {
        std::memcpy(kGathers ? own : row, kGathers ? row : own, length);
      });
    };
    if (is_adjacent && bytes == 4) return copy(std::integral_constant<std::size_t, 4>());
    if (is_adjacent && bytes == 8) return copy(std::integral_constant<std::size_t, 8>());
    if (is_adjacent && bytes == 16) return copy(std::integral_constant<std::size_t, 16>());
    if (is_adjacent && bytes == 32) return copy(std::integral_constant<std::size_t, 32>());
    if (is_adjacent) return copy(bytes);
    const Movers& movers = table.movers(size);
    for_each_row([&](std::byte* row, std::byte* own) {
      const Lines line = {row, 1, 0, width, lane_stride, row};
      kGathers ? movers.pack(line, own, bytes) : movers.unpack(own, bytes, line);
    });
  }

  const KernelTable& table;
  std::span<const std::int64_t> places;
  std::size_t width;
};

class BatchRunner {
 public:
  BatchRunner(const SeriesJob& job, const Members& members, const GroupBatch& batch,
              Executor* threads)
      : job_(job),
        batch_(batch),
        list_(members.list()),
        executor_(threads != nullptr ? threads : &serial_executor()),
        call_(job.call) {
    call_.within.reset();
    call_.labels.reset();
    if (call_.series) call_.series->defers_places = true;
  }

  void run() { batch_.width == 0 ? run_in_place() : run_gathered(); }

 private:
  void execute(const Addresses& addresses) const {
    if (!call_.series) return Normalizer(call_, job_.table).execute(addresses, executor_);
    SeriesProgram(call_, job_.table).execute(addresses, executor_);
  }

  void set_space(const Dims& shape, std::size_t axis, std::int64_t set_stride) {
    call_.output_strides[axis] = call_.series ? 0 : set_stride;
    if (call_.series) {
      call_.series->shorten(axis, batch_.size);
      call_.series->set_stride = set_stride;
    }
    call_.move_to(Space(shape, {static_cast<std::int64_t>(axis)}));
    if (call_.keys)
      call_.keys->span = span_of({batch_.size}, call_.keys->strides, call_.keys->dtype);
  }

  void run_in_place() {
    const std::size_t axis = job_.series.axis;
    const std::int64_t first = list_[batch_.starts[0]];
    const std::int64_t step = job_.series.set_stride;
    Inputs inputs = job_.addresses.inputs;
    const auto advance = [first](const void*& address, std::int64_t stride) {
      address = static_cast<const std::byte*>(address) + first * stride;
    };
    for (const Call::Read& read : call_.reads())
      advance(inputs.*read.address, read.operand->strides[axis]);
    if (call_.keys) advance(inputs.keys, call_.keys->strides[0]);
    PerAxis<void*> outputs;
    for (std::size_t i = 0; i < call_.outputs.size(); ++i)
      outputs.push_back(output(i) + call_.offset_in_output(i, first * step));
    Dims shape = call_.space.shape;
    shape[axis] = batch_.size;
    set_space(shape, axis, step);
    execute({inputs, outputs});
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!gives_index(*call_.statistics[i])) continue;
      const PlaceWriter writer(call_, i);
      for (std::int64_t number = 0; number < job_.schedule.series_count; ++number) {
        const std::int64_t start = job_.schedule.start_of(number)[Along::output];
        for (std::int64_t set = first; set < first + batch_.size; ++set) {
          writer.renumber(output(i) + call_.offset_in_output(i, start + set * step),
                          [first](std::int64_t place) { return first + place; });
        }
      }
    }
  }

  /// The buffers have the axes place, group and series. So the groups fill lanes, if they are
  /// enough, and otherwise each one's places lie together.
  void run_gathered() {
    const std::int64_t groups = std::ssize(batch_.starts);
    const std::int64_t count = groups * batch_.size;
    const bool are_in_lanes = groups * batch_.width >= 2 * std::int64_t{kFoldLanes};
    place_step_ = are_in_lanes ? groups : 1;
    group_step_ = are_in_lanes ? 1 : batch_.size;
    const Buffer<std::int64_t> merged(groups > 1 ? as_size(count) : 0);
    const std::int64_t* places = groups > 1 ? merged.row() : list_ + batch_.starts[0];
    for (std::int64_t group = 0; groups > 1 && group < groups; ++group) {
      const std::int64_t* own = list_ + batch_.starts[as_size(group)];
      for (std::int64_t i = 0; i < batch_.size; ++i)
        merged.row()[group * group_step_ + i * place_step_] = own[i];
    }
    const std::size_t tensors = call_.reads().size() + (call_.keys ? 1 : 0) +
                                call_.outputs.size() * as_size(results_in_a_set(call_));
    const Buffer<std::uint64_t> buffers(as_size(count * batch_.width), tensors);
    const plan::SeriesLoop& lanes = job_.schedule.lanes;
    for (std::int64_t outer = 0; outer < job_.schedule.series_count / lanes.extent; ++outer) {
      for (std::int64_t lane = 0; lane < lanes.extent; lane += batch_.width) {
        check_interrupt();
        const std::size_t width = as_size(std::min(batch_.width, lanes.extent - lane));
        run_tile({job_.table, {places, as_size(count)}, width},
                 plan::advanced(job_.schedule.start_of_outer(outer), lanes.strides, lane), buffers);
      }
    }
  }

  void run_tile(const RowMover& mover, const SeriesOffsets& at,
                const Buffer<std::uint64_t>& buffers) {
    const auto width = static_cast<std::int64_t>(mover.width);
    const SeriesOffsets& lane_strides = job_.schedule.lanes.strides;
    const auto strides_of = [&](DType dtype) -> Dims {
      const auto size = static_cast<std::int64_t>(size_of(dtype));
      return {place_step_ * width * size, group_step_ * width * size, size};
    };
    auto* room = reinterpret_cast<std::byte*>(buffers.row());
    const std::size_t each = 8 * buffers.pitch();
    const auto source = [](const void* data) {
      return static_cast<std::byte*>(const_cast<void*>(data));
    };
    Inputs inputs = job_.addresses.inputs;
    for (const auto& [operand, address] : call_.reads()) {
      const Along::Role role = role_of(address);
      mover.move<true>(source(inputs.*address) + at[role], job_.schedule.steps[0].strides[role],
                       lane_strides[role], size_of(operand->dtype), room);
      operand->strides = strides_of(operand->dtype);
      inputs.*address = std::exchange(room, room + each);
    }
    if (call_.keys && job_.call.keys) {
      const std::size_t size = size_of(call_.keys->dtype);
      RowMover{mover.table, mover.places, 1}.move<true>(source(inputs.keys),
                                                        job_.call.keys->strides[0], 0, size, room);
      call_.keys->strides = {static_cast<std::int64_t>(size)};
      inputs.keys = std::exchange(room, room + each);
    }
    const std::int64_t results = results_in_a_set(call_);
    PerAxis<void*> outputs;
    for (std::size_t i = 0; i < call_.outputs.size(); ++i)
      outputs.push_back(room + i * as_size(results) * each);
    if (call_.selection) call_.selection->result_stride = static_cast<std::int64_t>(each);
    call_.output_strides = strides_of(call_.outputs[0].dtype);
    set_space({batch_.size, std::ssize(batch_.starts), width}, 0, call_.output_strides[0]);
    execute({inputs, outputs});

    const std::int64_t result_stride = job_.call.selection ? job_.call.selection->result_stride : 0;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (call_.series && gives_index(*call_.statistics[i])) renumber(i, mover, room);
      for (std::int64_t q = 0; q < results; ++q, room += each) {
        mover.move<false>(
            output(i) + call_.offset_in_output(i, at[Along::output] + q * result_stride),
            call_.offset_in_output(i, job_.series.set_stride),
            call_.offset_in_output(i, lane_strides[Along::output]), size_of(call_.outputs[i].dtype),
            room);
      }
    }
  }

  void renumber(std::size_t output, const RowMover& mover, std::byte* results) const {
    const PlaceWriter writer(call_, output);
    for (std::size_t i = 0; i < mover.places.size(); ++i) {
      const std::size_t group = i / as_size(group_step_) % batch_.starts.size();
      const std::int64_t* places = list_ + batch_.starts[group];
      for (std::size_t lane = 0; lane < mover.width; ++lane, results += 8)
        writer.renumber(results, [places](std::int64_t place) { return places[place]; });
    }
  }

  [[nodiscard]] std::byte* output(std::size_t i) const {
    return static_cast<std::byte*>(job_.addresses.outputs[i]);
  }

  const SeriesJob& job_;
  const GroupBatch& batch_;
  const std::int64_t* list_;
  Executor* executor_;
  /// The ordinary call on the batch.
  Call call_;
  /// In rows of the buffers.
  std::int64_t place_step_ = 0;
  std::int64_t group_step_ = 0;
};

Element filling_for_strays(const Call& call, std::size_t output) {
  const OpRow& row = *call.statistics[output];
  const DType dtype = call.outputs[output].dtype;
  const std::optional<Scalar> given = call.within ? call.within->fill : std::nullopt;
  if (tells_presence(row) || (call.marks_missing && !given)) return {};
  if (!given && !is_float(dtype) && !gives_ticks(row, call.ticks)) {
    fail(ErrorCode::invalid_argument,
         "an element in no group is NaN, which {} lacks; give a fill_value, or ask for float64",
         name_of(dtype));
  }
  return call.filling(output, given.value_or(std::numeric_limits<double>::quiet_NaN()));
}

/// Gives the elements that are in no group their fill value.
void fill_strays(const SeriesJob& job, std::span<const std::int64_t> places) {
  const Call& call = job.call;
  for (std::size_t i = 0; i < call.outputs.size() && !places.empty(); ++i) {
    const std::size_t size = size_of(call.outputs[i].dtype);
    Element fill = filling_for_strays(call, i);
    if (call.outputs[i].swapped) std::reverse(fill.begin(), fill.begin() + size);
    const std::int64_t step = call.offset_in_output(i, job.series.set_stride);
    for (std::int64_t number = 0; number < job.schedule.series_count; ++number) {
      check_interrupt();
      for (std::int64_t q = 0; q < results_in_a_set(call); ++q) {
        const std::int64_t start = job.schedule.start_of(number)[Along::output] +
                                   (call.selection ? q * call.selection->result_stride : 0);
        std::byte* series =
            static_cast<std::byte*>(job.addresses.outputs[i]) + call.offset_in_output(i, start);
        for (const std::int64_t place : places)
          std::memcpy(series + place * step, fill.data(), size);
      }
    }
  }
}

void run_batches(const SeriesJob& job, const Members& members) {
  const Batches batches(job, members);
  const auto is_large = [&](const GroupBatch& batch) {
    return batch.size >= tuning::kLongGroup &&
           batch.size > job.series.length / (4 * job.concurrency());
  };
  for (const GroupBatch& batch : batches.all) {
    if (is_large(batch)) BatchRunner(job, members, batch, job.threads).run();
  }
  // The batches differ in size, so each task takes the next that is left.
  std::atomic<std::size_t> next = 0;
  const auto take_batches = [&](Range /*tasks*/) {
    for (std::size_t i = next++; i < batches.all.size(); i = next++) {
      if (!is_large(batches.all[i])) BatchRunner(job, members, batches.all[i], nullptr).run();
    }
  };
  share(job.threads, std::ssize(batches.all), job.work(), take_batches, 1);
}

}  // namespace

WithinProgram::WithinProgram(const Call& call, const KernelTable& table)
    : call_(call), table_(table), groups_(groups_of(call)), schedule_(call, groups_) {}

Outcome WithinProgram::execute(const Addresses& addresses, Executor* executor) const {
  const DefaultFloatMode mode;
  std::atomic<std::uint32_t> too_few = 0;
  SeriesJob job = {call_, groups_, schedule_, table_, addresses, nullptr, too_few};
  if (schedule_.series_count == 0 || groups_.length == 0 || results_in_a_set(call_) == 0) {
    check_members(job);
    return {};
  }
  with_threads(job.work(), executor, [&](Executor* threads) {
    job.threads = threads;
    const Members members(job);
    fill_strays(job,
                {members.list() + members.starts()[groups_.sets], members.list() + groups_.length});
    run_batches(job, members);
  });
  return {};
}

std::string WithinProgram::explain() const {
  return formatted("{} of {} {}\n  within each of {} groups, gathered by size\n  runs on: {}\n",
                   call_.name, name_of(call_.input.dtype), to_string(call_.space.shape),
                   groups_.sets, table_.name);
}

}  // namespace tenfold::cpu
