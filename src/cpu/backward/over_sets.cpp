#include <bit>
#include <cstring>
#include <vector>

#include "core/fail.hpp"
#include "core/float_mode.hpp"
#include "cpu/backward/backward.hpp"
#include "cpu/domains/members.hpp"

namespace tenfold::cpu {
namespace {

/// How many series are done at a time.
constexpr std::int64_t kSpreadLanes = 1024;

/// The set of each place, or the number of sets for one that is in none.
void find_sets(const SeriesJob& job, std::uint64_t* slots) {
  const Series& series = job.series;
  if (series.kind == SetKind::groups) {
    LabelReader reader(job);
    for (std::int64_t first = 0; first < series.length; first += tuning::kLabelPiece)
      reader.read(first, std::min(tuning::kLabelPiece, series.length - first), slots + first);
    return;
  }
  const Members members(job);
  std::fill_n(slots, series.length, series.sets);
  for (std::int64_t set = 0; set < series.sets; ++set)
    std::fill_n(slots + members.starts()[set], members.size_of(set), set);
}

/// Makes a row for each set, as the input's gradient stores it, and a last one of zeros.
void find_rows(const SeriesJob& job, const Tile& tile, const std::vector<std::int64_t>& sizes,
               std::byte* rows) {
  const Storage& result = job.call.outputs[0];
  const DType dtype = job.call.input.dtype;
  const std::size_t width = as_size(tile.width);
  const std::size_t bytes = width * size_of(dtype);
  share(job.threads, job.series.sets, 24 * job.series.sets * tile.width, [&](Range sets) {
    Source source(job, result, job.addresses.outputs[0], Along::output, DType::float64,
                  in_whole_lanes(tile.width));
    const Buffer<double> shares(width, 2);
    auto* stored = reinterpret_cast<std::byte*>(shares.row(1));
    const Converter convert =
        dtype == DType::float64 ? nullptr : job.table.converter(DType::float64, dtype);
    for (std::int64_t set = sets.first; set < sets.end; ++set) {
      SeriesOffsets at = tile.at;
      at[Along::output] += set * job.series.set_stride;
      const std::byte* given = source.along(at, tile.lane_strides, tile.width);
      const double share =
          sizes.empty() ? 1
                        : 1 / static_cast<double>(std::max<std::int64_t>(sizes[as_size(set)], 1));
      double* own = shares.row(convert != nullptr ? 0 : 1);
      for (std::size_t i = 0; i < width; ++i) own[i] = read_element<double>(given + 8 * i) * share;
      if (convert != nullptr) convert(reinterpret_cast<const std::byte*>(own), width, stored);
      if (job.call.input.swapped) job.table.movers(size_of(dtype)).swap_bytes(stored, width);
      std::memcpy(rows + as_size(set) * bytes, stored, bytes);
    }
  });
  std::memset(rows + as_size(job.series.sets) * bytes, 0, bytes);
}

void spread_rows(const SeriesJob& job, const Tile& tile, const std::byte* rows,
                 const std::uint64_t* slots, std::byte* to) {
  const std::size_t size = size_of(job.call.input.dtype);
  const std::size_t bytes = as_size(tile.width) * size;
  const std::int64_t step = job.schedule.steps[0].strides[Along::input];
  const std::int64_t lane_stride = tile.lane_strides[Along::input];
  const Movers& movers = job.table.movers(size);
  share(job.threads, job.series.length, 12 * job.series.length * tile.width, [&](Range places) {
    for (std::int64_t place = places.first; place < places.end; ++place) {
      if (place % 4096 == 0) check_interrupt();
      __builtin_prefetch(rows + slots[std::min(place + 8, places.end - 1)] * bytes);
      std::byte* row = to + tile.at[Along::input] + place * step;
      if (tile.width == 1 || as_size(lane_stride) == size) {
        std::memcpy(row, rows + slots[place] * bytes, bytes);
      } else {
        movers.unpack(rows + slots[place] * bytes, 0,
                      {row, 1, 0, as_size(tile.width), lane_stride, nullptr});
      }
    }
  });
}

}  // namespace

void backward_over_sets(const KernelTable& table, Op op, const Axes& axes, const View& gradient,
                        const MutableView& of_input, const Options& options) {
  // This is the forward call, but the tensor that it would read is written, and its output read.
  const View input = of_input;
  const MutableView result = {const_cast<void*>(gradient.data),
                              gradient.dtype,
                              gradient.shape,
                              gradient.strides,
                              gradient.device,
                              gradient.byte_swapped};
  const Options domain = {.domain = options.domain};
  const Call call(op, input, axes, result, domain);
  if (!call.series || std::popcount(call.space.reduced_axes) != 1 || call.series->least_count > 0) {
    fail(ErrorCode::invalid_argument,
         "backward takes groups and segments along one axis, with no min_count");
  }
  if (element_count(input.shape) > 1) check_writable(input.shape, call.input.strides, input.dtype);
  const Addresses addresses = {inputs_of(input, domain), {&result.data, 1}};
  call.check(addresses);
  if (call.overwrites_inputs(addresses))
    fail(ErrorCode::invalid_argument, "the gradient of the input overlaps what is read");
  const Series& series = *call.series;
  const plan::SeriesSchedule schedule(call, series);
  const DefaultFloatMode mode;
  std::atomic<std::uint32_t> too_few = 0;
  SeriesJob job = {call, series, schedule, table, addresses, nullptr, too_few};
  const Buffer<std::uint64_t> slots(as_size(series.length));
  find_sets(job, slots.row());
  if (element_count(input.shape) == 0) return;
  std::vector<std::int64_t> sizes(op == Op::mean ? as_size(series.sets + 1) : 0);
  for (std::int64_t place = 0; op == Op::mean && place < series.length; ++place)
    ++sizes[slots.row()[place]];
  const bool are_interleaved = schedule.lanes.depth() < schedule.steps[0].depth();
  const plan::SeriesLoop& lanes = schedule.lanes;
  const std::int64_t width = are_interleaved ? std::min(lanes.extent, kSpreadLanes) : 1;
  const Buffer<std::byte> rows(as_size((series.sets + 1) * width) * size_of(input.dtype));
  with_threads(job.work(), options.executor, [&](Executor* threads) {
    job.threads = threads;
    for (std::int64_t outer = 0; outer < schedule.series_count / lanes.extent; ++outer) {
      for (std::int64_t lane = 0; lane < lanes.extent; lane += width) {
        const Tile tile = {plan::advanced(schedule.start_of_outer(outer), lanes.strides, lane),
                           lanes.strides, std::min(width, lanes.extent - lane)};
        find_rows(job, tile, sizes, rows.row());
        spread_rows(job, tile, rows.row(), slots.row(), static_cast<std::byte*>(of_input.data));
      }
    }
  });
}

}  // namespace tenfold::cpu
