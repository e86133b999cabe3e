#include "cpu/domains/transfer.hpp"

#include <cmath>
#include <cstring>

#include "algebra/empty_sets.hpp"
#include "core/fail.hpp"

namespace tenfold::cpu {
namespace {

/// Null where the two have the same bits.
Converter converter_between(const KernelTable& table, DType from, DType to) {
  const bool is_same =
      from == to || (is_integer(from) && is_integer(to) && size_of(from) == size_of(to));
  return is_same ? nullptr : table.converter(from, to);
}

template <class Integer>
void convert_flagging_rounding(const std::byte* from, std::size_t count, std::byte* to) {
  double largest = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const auto value = static_cast<double>(read_element<Integer>(from + 8 * i));
    largest = std::max(largest, std::abs(value));
    write_element(value, to + 8 * i);
  }
  if (largest >= 0x1p53) FloatFlags::raise_overflow();
}

/// Reads a second operand or weights with `read(tile)`. What all the lanes share is not copied out.
template <class Read>
Strip read_beside(Tile tile, Along::Role role, const Read& read) {
  const bool is_shared = tile.lane_strides[role] == 0 && tile.lane_step == 0;
  if (is_shared) tile.width = kFoldLanes;
  Strip strip = read(tile);
  strip.advances = !is_shared;
  return strip;
}

/// Adjacent lanes, and the rows in which they lie within their series.
struct Rectangle {
  std::int64_t first_lane;
  std::int64_t lanes;
  std::int64_t first_row;
  std::int64_t rows;

  /// The row whose place is the lowest, from which memory is moved.
  [[nodiscard]] std::int64_t lowest_row(const Places& places) const {
    return places.direction > 0 ? first_row : first_row + rows - 1;
  }
};

Rectangle rows_within(const Tile& tile, const Places& places, std::int64_t length,
                      std::int64_t lane) {
  std::int64_t start = places.first + lane * tile.lane_step;
  if (places.direction < 0) start = length - 1 - start;
  const std::int64_t first = std::clamp<std::int64_t>(-start, 0, places.rows);
  return {lane, 1, first, std::clamp(length - start, first, places.rows) - first};
}

bool is_within(const Tile& tile, const Places& places, std::int64_t length) {
  return rows_within(tile, places, length, 0).rows == places.rows &&
         rows_within(tile, places, length, tile.width - 1).rows == places.rows;
}

template <class Visitor>
void for_each_rectangle(const Tile& tile, const Places& places, std::int64_t length,
                        const Visitor& visit) {
  if (is_within(tile, places, length)) return visit(Rectangle{0, tile.width, 0, places.rows});
  for (std::int64_t lane = 0; lane < tile.width;) {
    Rectangle found = rows_within(tile, places, length, lane);
    for (lane = tile.lane_step == 0 ? tile.width : lane + 1; lane < tile.width; ++lane) {
      const Rectangle next = rows_within(tile, places, length, lane);
      if (next.first_row != found.first_row || next.rows != found.rows) break;
    }
    found.lanes = lane - found.first_lane;
    if (found.rows > 0) visit(found);
  }
}

/// A buffer holds rows in the order of their places, so rows that go backward start at its end.
std::size_t buffer_row(const Places& places, std::int64_t row) {
  return as_size(places.direction > 0 ? row : places.rows - 1 - row);
}

/// How many series of a tensor are moved together: all of the bundle, if their elements take turns
/// at even steps. The buffer then has each member's row after that of the member before it.
std::int64_t members_moved(const SeriesJob& job, Along::Role role, std::int64_t step) {
  const plan::SeriesLoop& bundle = job.schedule.bundle;
  return step != 0 && step == bundle.extent * bundle.strides[role] ? bundle.extent : 1;
}

/// The members that move together each prefetch a part of the memory that they share.
Upcoming members_share(Upcoming whole, const Tile& tile, const Places& places,
                       std::int64_t members) {
  if (members == 1) return whole;
  whole.row_stride /= members;
  whole.first_row = tile.member * places.rows;
  return whole;
}

/// Results round, which must not be held against a fold that may not.
class FlagKeeper {
 public:
  explicit FlagKeeper(const FoldLoops& loops) {
    if (loops.must_not_round) before_ = FloatFlags::read();
  }
  ~FlagKeeper() {
    if (before_) before_->restore_all_but_overflow();
  }
  FlagKeeper(const FlagKeeper&) = delete;
  FlagKeeper& operator=(const FlagKeeper&) = delete;

 private:
  std::optional<FloatFlags> before_;
};

constexpr Storage kOneBool = {DType::boolean, false, {0, 1}};
constexpr bool kTrue = true;

}  // namespace

Source::Source(const SeriesJob& job, const Storage& tensor, const void* data, Along::Role role,
               DType dtype, std::size_t capacity, bool flags_rounding)
    : job_(job),
      tensor_(tensor),
      data_(static_cast<const std::byte*>(data)),
      role_(role),
      size_(static_cast<std::int64_t>(size_of(tensor.dtype))),
      wanted_size_(size_of(dtype)),
      movers_(job.table.movers(as_size(size_))),
      convert_(converter_between(job.table, tensor.dtype, dtype)),
      is_native_(convert_ == nullptr && !tensor.swapped),
      buffers_(capacity * as_size(job.members()) * std::max(as_size(size_), wanted_size_),
               convert_ != nullptr ? 2 : 1) {
  if (flags_rounding && is_wide_integer(tensor.dtype) && dtype == DType::float64) {
    convert_ = tensor.dtype == DType::int64 ? &convert_flagging_rounding<std::int64_t>
                                            : &convert_flagging_rounding<std::uint64_t>;
  }
}

void Source::pack(std::int64_t offset, std::int64_t count, std::int64_t stride, std::int64_t length,
                  std::int64_t element_stride, std::size_t place, std::size_t pitch) {
  movers_.pack({data_ + offset, as_size(count), stride, as_size(length), element_stride,
                data_ + tensor_.span.end},
               buffers_.row(0) + place * as_size(size_), pitch * as_size(size_));
}

const std::byte* Source::converted(std::size_t count) {
  if (tensor_.swapped) movers_.swap_bytes(buffers_.row(0), count);
  if (convert_ == nullptr) return buffers_.row(0);
  convert_(buffers_.row(0), count, buffers_.row(1));
  return buffers_.row(1);
}

const std::byte* Source::line(const SeriesOffsets& at, std::int64_t first, std::int64_t count) {
  const plan::SeriesLoop& inner = job_.schedule.steps[0];
  const plan::SeriesLoop& outer = job_.schedule.steps[1];
  if (count == 0) return buffers_.row(0);
  const auto offset_of = [&](std::int64_t place) {
    return at[role_] + job_.schedule.offset_of(place, role_);
  };
  if (inner.strides[role_] == size_ && first % inner.extent + count <= inner.extent &&
      !tensor_.swapped) {
    const std::int64_t offset = offset_of(first);
    if (convert_ != nullptr) {
      convert_(data_ + offset, as_size(count), buffers_.row(1));
      return buffers_.row(1);
    }
    if (tensor_.span.end - offset - count * size_ >= std::int64_t{kMaxVectorBytes})
      return data_ + offset;
  }
  for (std::int64_t done = 0; done < count;) {
    const std::int64_t place = first + done;
    const std::int64_t length = std::min(inner.extent - place % inner.extent, count - done);
    const std::int64_t lines =
        length < inner.extent
            ? 1
            : std::min(outer.extent - place / inner.extent % outer.extent, (count - done) / length);
    pack(offset_of(place), lines, outer.strides[role_], length, inner.strides[role_], as_size(done),
         as_size(length));
    done += lines * length;
  }
  return converted(as_size(count));
}

const std::byte* Source::listed(const SeriesOffsets& at, const std::int64_t* list,
                                std::int64_t count, std::int64_t* offsets) {
  const plan::SeriesLoop& inner = job_.schedule.steps[0];
  const std::int64_t stride = inner.strides[role_];
  for (std::int64_t i = 0; i < count; ++i)
    offsets[i] =
        list[i] < inner.extent ? list[i] * stride : job_.schedule.offset_of(list[i], role_);
  movers_.gather(data_ + at[role_], offsets, as_size(count), buffers_.row(0));
  return converted(as_size(count));
}

const std::byte* Source::part(std::int64_t stride, std::int64_t first, std::int64_t count) {
  if (is_native_ && stride == size_) return data_ + first * stride;
  pack(first * stride, 1, 0, count, stride, 0, as_size(count));
  return converted(as_size(count));
}

const std::byte* Source::along(const SeriesOffsets& at, const SeriesOffsets& strides,
                               std::int64_t count) {
  if (is_native_ && strides[role_] == size_ && has_room({at, strides, count}, at[role_]))
    return data_ + at[role_];
  // Stale lanes could be slow to add.
  const std::size_t whole = in_whole_lanes(count);
  pack(at[role_], 1, 0, count, strides[role_], 0, whole);
  std::memset(buffers_.row(0) + count * size_, 0, (whole - as_size(count)) * as_size(size_));
  return converted(whole);
}

Strip Source::rows(const Tile& tile, const Places& places) {
  const std::int64_t step = job_.schedule.steps[0].strides[role_];
  const std::int64_t lane_stride = tile.lane_strides[role_];
  if (is_within(tile, places, job_.series.length)) {
    const std::int64_t first = tile.at[role_] + places.first * step;
    const std::int64_t last = first + (places.rows - 1) * places.direction * step;
    if (is_native_ && lane_stride == size_ && has_room(tile, std::max(first, last)))
      return {data_ + first, step * places.direction};
    if (step == tile.width * lane_stride && job_.members() == 1) return adjacent_rows(tile, places);
  }

  const std::int64_t members = members_moved(job_, role_, step);
  const std::int64_t member = members > 1 ? tile.member : 0;
  if (member == 0) pack_rows(tile, places, members);
  const auto bytes = static_cast<std::int64_t>(in_whole_lanes(tile.width) * wanted_size_);
  return {packed_rows_ + buffer_row(places, 0) * as_size(members * bytes) + member * bytes,
          members * bytes * places.direction};
}

Upcoming Source::upcoming(const Tile& tile, const Places& places, NextPanel next) const {
  const std::int64_t step = job_.schedule.steps[0].strides[role_];
  const std::int64_t lane_stride = tile.lane_strides[role_];
  const std::int64_t place = std::clamp<std::int64_t>(places.first + next.rows * places.direction,
                                                      0, job_.series.length - 1);
  const std::int64_t offset = tile.at[role_] + place * step + next.lanes * lane_stride;
  const std::byte* start = address(std::clamp(offset, tensor_.span.begin, tensor_.span.end));
  return members_share({start, step * places.direction, lane_stride}, tile, places,
                       members_moved(job_, role_, step));
}

/// Rows that follow each other are brought as one line, with no room between them.
Strip Source::adjacent_rows(const Tile& tile, const Places& places) {
  const std::int64_t stride = tile.lane_strides[role_];
  const std::int64_t count = places.rows * tile.width;
  const std::int64_t lowest = places.direction > 0 ? places.first : places.first - places.rows + 1;
  const std::int64_t offset = tile.at[role_] + lowest * tile.width * stride;
  std::byte* start = buffers_.row(convert_ != nullptr ? 1 : 0);
  if (convert_ != nullptr && stride == size_ && !tensor_.swapped) {
    convert_(data_ + offset, as_size(count), start);
  } else {
    pack(offset, 1, 0, count, stride, 0, as_size(count));
    converted(as_size(count));
  }
  // Stale lanes could be slow to add.
  std::memset(start + as_size(count) * wanted_size_, 0, kFoldLanes * wanted_size_);
  const auto bytes = tile.width * static_cast<std::int64_t>(wanted_size_);
  return {start + buffer_row(places, 0) * as_size(bytes), bytes * places.direction};
}

void Source::pack_rows(const Tile& tile, const Places& places, std::int64_t members) {
  const std::int64_t step = job_.schedule.steps[0].strides[role_];
  const std::int64_t lane_stride = tile.lane_strides[role_];
  const bool is_whole = is_within(tile, places, job_.series.length);
  const std::size_t pitch = in_whole_lanes(tile.width);
  const std::size_t count = pitch * as_size(places.rows * members);
  if (!is_whole || pitch != as_size(tile.width))
    std::memset(buffers_.row(0), 0, count * as_size(size_));
  for_each_rectangle(tile, places, job_.series.length, [&](const Rectangle& part) {
    const std::int64_t row = part.lowest_row(places);
    const std::size_t place =
        buffer_row(places, row) * as_size(members) * pitch + as_size(part.first_lane);
    const std::int64_t offset = tile.at[role_] + part.first_lane * lane_stride +
                                (places.first + row * places.direction) * step;
    if (lane_stride != 0 || is_whole) {
      return pack(offset, part.rows * members, step / members, part.lanes, lane_stride, place,
                  pitch);
    }
    // Packing would repeat each element past the end of its row, over zeros that must stay.
    for (std::int64_t i = 0; i < part.rows; ++i) {
      std::byte* to = buffers_.row(0) + (place + as_size(i) * pitch) * as_size(size_);
      const std::byte* from = data_ + offset + i * step;
      if (size_ == 1) std::memset(to, std::to_integer<int>(*from), as_size(part.lanes));
      for (std::int64_t lane = 0; lane < part.lanes && size_ > 1; ++lane)
        std::memcpy(to + lane * size_, from, as_size(size_));
    }
  });
  packed_rows_ = converted(count);
}

Strip Source::listed_rows(const Tile& tile, const std::int64_t* list, std::int64_t count) {
  const std::size_t pitch = in_whole_lanes(tile.width);
  if (pitch != as_size(tile.width)) std::memset(buffers_.row(0), 0, pitch * as_size(count * size_));
  const auto offset_of = [&](std::int64_t i) {
    return tile.at[role_] + job_.schedule.offset_of(list[i], role_);
  };
  const std::int64_t near_bytes = tile.lane_strides[role_] == size_ ? tile.width * size_ : 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::byte* upcoming = data_ + offset_of(i + tuning::kListedRowsAhead);
    for (std::int64_t byte = 0; byte < near_bytes; byte += tuning::kLineBytes)
      __builtin_prefetch(upcoming + byte);
    pack(offset_of(i), 1, 0, tile.width, tile.lane_strides[role_], as_size(i) * pitch, pitch);
  }
  return {converted(pitch * as_size(count)), static_cast<std::ptrdiff_t>(pitch * wanted_size_)};
}

PanelReader::PanelReader(const FoldJob& job, std::size_t capacity)
    : job_(job),
      elements_(job, job.call.input, job.addresses.inputs.first, Along::input, job.loops.element,
                capacity, job.loops.flags_wide_integers),
      mask_(job, job.call.mask ? static_cast<const Storage&>(*job.call.mask) : kOneBool,
            job.call.mask ? job.addresses.inputs.mask : &kTrue, Along::mask, DType::boolean,
            capacity) {
  if (job.call.other) {
    second_.emplace(job, *job.call.other, job.addresses.inputs.second, Along::second,
                    job.loops.second_element, capacity, job.loops.flags_wide_integers);
  }
  if (job.call.weight) {
    weights_.emplace(job, *job.call.weight, job.addresses.inputs.weight, Along::weights,
                     job.loops.constants.is_narrow[2] ? DType::float32 : DType::float64, capacity);
  }
}

/// Copying a blank panel is several times as fast as the instruction with which GCC clears one.
Panel PanelReader::panel_of(std::size_t rows, std::size_t width, Strip elements) const {
  Panel panel = blank_;
  panel.rows = rows;
  panel.width = width;
  panel.elements = elements;
  return panel;
}

Panel PanelReader::line(const SeriesOffsets& at, std::int64_t first, std::int64_t count) {
  Panel panel = panel_of(1, as_size(count), {elements_.line(at, first, count)});
  if (job_.call.mask) panel.mask = {mask_.line(at, first, count)};
  if (second_) panel.second = {second_->line(at, first, count), 0, true};
  if (weights_) panel.weights = {weights_->line(at, first, count), 0, true};
  panel.first_place = job_.first_place + first;
  return panel;
}

Panel PanelReader::along(const SeriesOffsets& at, const SeriesOffsets& strides,
                         std::int64_t count) {
  Panel panel = panel_of(1, in_whole_lanes(count), {elements_.along(at, strides, count)});
  if (job_.call.mask) panel.mask = {mask_.along(at, strides, count)};
  if (second_) panel.second = {second_->along(at, strides, count), 0, true};
  if (weights_) panel.weights = {weights_->along(at, strides, count), 0, true};
  return panel;
}

Panel PanelReader::rows(const Tile& tile, const Places& places, NextPanel next) {
  Panel panel =
      panel_of(as_size(places.rows), in_whole_lanes(tile.width), elements_.rows(tile, places));
  if (job_.call.mask || !is_within(tile, places, job_.series.length))
    panel.mask = mask_.rows(tile, places);
  if (second_)
    panel.second = read_beside(tile, Along::second,
                               [&](const Tile& own) { return second_->rows(own, places); });
  if (weights_)
    panel.weights = read_beside(tile, Along::weights,
                                [&](const Tile& own) { return weights_->rows(own, places); });
  panel.first_place = job_.first_place + places.first;
  panel.row_step = places.direction;
  panel.lane_step = tile.lane_step;

  panel.upcoming = elements_.upcoming(tile, places, next);
  if (second_ && panel.second.advances)
    panel.upcoming_second = second_->upcoming(tile, places, next);
  return panel;
}

Panel PanelReader::listed_rows(const Tile& tile, const std::int64_t* list, std::int64_t count) {
  const plan::SeriesLoop& steps = job_.schedule.steps[0];
  Panel panel = panel_of(as_size(count), in_whole_lanes(tile.width), {});
  panel.is_listed = elements_.is_direct(tile) && steps.extent == job_.series.length &&
                    !job_.loops.constants.reads_blocks;
  panel.elements =
      panel.is_listed ? Strip{elements_.address(tile.at[Along::input]), steps.strides[Along::input]}
                      : elements_.listed_rows(tile, list, count);
  if (job_.call.mask) panel.mask = mask_.listed_rows(tile, list, count);
  if (second_)
    panel.second = read_beside(tile, Along::second, [&](const Tile& own) {
      return second_->listed_rows(own, list, count);
    });
  if (weights_)
    panel.weights = read_beside(tile, Along::weights, [&](const Tile& own) {
      return weights_->listed_rows(own, list, count);
    });
  panel.first_place = job_.first_place;
  panel.list = list;
  panel.upcoming = {panel.elements.data};
  return panel;
}

const Operand& labels_in(const Call& call) {
  if (!call.labels) fail(ErrorCode::internal, "the call has no labels or offsets");
  return *call.labels;
}

BinReader::BinReader(const SeriesJob& job, std::size_t capacity)
    : elements_(job, labels_in(job.call), job.addresses.inputs.labels, Along::labels,
                job.bins->element(), capacity) {
  if (const auto& mask = job.call.mask)
    mask_.emplace(job, *mask, job.addresses.inputs.mask, Along::mask, DType::boolean, capacity);
}

BinLine BinReader::line(const SeriesOffsets& at, std::int64_t first, std::int64_t count,
                        const std::uint32_t* offsets) {
  return {elements_.line(at, first, count), mask_ ? mask_->line(at, first, count) : nullptr,
          as_size(count), offsets};
}

BinReader::Rows BinReader::rows(const Tile& tile, const Places& places) {
  return {elements_.rows(tile, places), mask_ ? mask_->rows(tile, places) : Strip(),
          as_size(tile.width)};
}

Panel rows_of(Panel panel, std::int64_t first, std::int64_t count) {
  for (Strip* strip : {&panel.elements, &panel.mask, &panel.second, &panel.weights})
    strip->data += first * strip->row_stride;
  panel.first_place += first * panel.row_step;
  panel.upcoming.first_row += first;
  panel.upcoming_second.first_row += first;
  panel.rows = as_size(count);
  return panel;
}

Sink::Sink(const SeriesJob& job, DType dtype, std::size_t capacity)
    : job_(job),
      tensor_(job.call.outputs[job.output]),
      data_(static_cast<std::byte*>(job.addresses.outputs[job.output])),
      size_(static_cast<std::int64_t>(size_of(tensor_.dtype))),
      given_size_(size_of(dtype)),
      movers_(job.table.movers(as_size(size_))),
      convert_(converter_between(job.table, dtype, tensor_.dtype)),
      buffers_(capacity * as_size(job.members()) * given_size_, convert_ != nullptr ? 2 : 1) {}

bool Sink::is_direct(const Tile& tile, const Places& sets) const {
  return convert_ == nullptr && !tensor_.swapped && !job_.verifies &&
         tile.width % kFoldLanes == 0 &&
         in_this_output(tile.lane_strides[Along::output]) == size_ &&
         is_within(tile, sets, job_.series.sets);
}

Emission Sink::open(const Tile& tile, const Places& sets) {
  const std::int64_t step = job_.series.set_stride;
  const auto address_of = [&](std::int64_t set) {
    return data_ + in_this_output(tile.at[Along::output] +
                                  std::clamp<std::int64_t>(set, 0, job_.series.sets - 1) * step);
  };
  Emission emission = {address_of(sets.first), in_this_output(step) * sets.direction};
  emission.upcoming = {emission.results, emission.row_stride,
                       in_this_output(tile.lane_strides[Along::output])};
  if (is_direct(tile, sets)) {
    emission.upcoming.data = address_of(sets.first + sets.rows * sets.direction);
    return emission;
  }
  const std::int64_t members = members_moved(job_, Along::output, step);
  const std::int64_t member = members > 1 ? tile.member : 0;
  const auto bytes = static_cast<std::int64_t>(in_whole_lanes(tile.width) * given_size_);
  emission.upcoming = members_share(emission.upcoming, tile, sets, members);
  emission.results =
      buffers_.row(0) + buffer_row(sets, 0) * as_size(members * bytes) + member * bytes;
  emission.row_stride = members * bytes * sets.direction;
  return emission;
}

std::byte* Sink::converted(std::byte* results, std::size_t count) const {
  if (convert_ != nullptr)
    convert_(std::exchange(results, buffers_.row(1)), count, buffers_.row(1));
  if (tensor_.swapped) movers_.swap_bytes(results, count);
  return results;
}

void Sink::verify(const std::byte* misfits, std::int64_t count) const {
  std::uint64_t any = 0;
  for (std::int64_t i = 0; i < count; ++i) any |= read_element<std::uint64_t>(misfits + 8 * i);
  if (any == 0) return;
  const OpRow& row = *job_.call.statistics[job_.output];
  if (is_float(tensor_.dtype)) refuse_rounded_integer(row.name);
  if (row.result == ResultRule::input) refuse_missing_integer(row, job_.call.series.has_value());
  if (job_.call.ticks == Ticks::none) refuse_overflow(row.name, tensor_.dtype);
  fail(ErrorCode::overflow, "the {} does not fit the unit of these durations: use a longer one",
       row.name);
}

void Sink::commit(const Tile& tile, const Places& sets) {
  const std::int64_t step = job_.series.set_stride;
  const std::int64_t members = members_moved(job_, Along::output, step);
  if (tile.member < members - 1 || is_direct(tile, sets)) return;
  const std::size_t pitch = in_whole_lanes(tile.width);
  const std::byte* results = job_.verifies
                                 ? buffers_.row(0)
                                 : converted(buffers_.row(0), pitch * as_size(sets.rows * members));
  const std::int64_t lane_stride = tile.lane_strides[Along::output];
  const std::int64_t start = tile.at[Along::output] - (members - 1) * (step / members);
  for_each_rectangle(tile, sets, job_.series.sets, [&](const Rectangle& part) {
    const std::int64_t row = part.lowest_row(sets);
    const std::size_t place =
        buffer_row(sets, row) * as_size(members) * pitch + as_size(part.first_lane);
    if (job_.verifies) {
      for (std::size_t i = 0; i < as_size(part.rows * members); ++i)
        verify(results + (place + i * pitch) * given_size_, part.lanes);
      return;
    }
    const std::int64_t offset =
        start + part.first_lane * lane_stride + (sets.first + row * sets.direction) * step;
    movers_.unpack(results + place * as_size(size_), pitch * as_size(size_),
                   {data_ + in_this_output(offset), as_size(part.rows * members),
                    in_this_output(step / members), as_size(part.lanes),
                    in_this_output(lane_stride), nullptr});
  });
}

void Sink::commit_line(std::byte* results, std::int64_t offset, std::int64_t stride,
                       std::int64_t count) const {
  if (job_.verifies) return verify(results, count);
  movers_.unpack(
      converted(results, as_size(count)), 0,
      {data_ + in_this_output(offset), 1, 0, as_size(count), in_this_output(stride), nullptr});
}

void Sink::commit_lines(std::size_t pitch, std::int64_t offset, Lines to) const {
  if (job_.verifies) {
    for (std::size_t line = 0; line < to.count; ++line)
      verify(open_line() + line * pitch * given_size_, static_cast<std::int64_t>(to.length));
    return;
  }
  to.data = data_ + in_this_output(offset);
  to.stride = in_this_output(to.stride);
  to.element_stride = in_this_output(to.element_stride);
  movers_.unpack(converted(open_line(), to.count * pitch), pitch * as_size(size_), to);
}

StateWriter::StateWriter(const FoldJob& job, std::size_t capacity)
    : job_(job),
      sink_(job, job.loops.constants.result, capacity),
      merged_(job.carried_loops(), job.carry != nullptr ? capacity : 0),
      scaled_(job.call.yield == Yield::state || job.careful != nullptr ? capacity : 0,
              std::max(job.call.outputs.size(), job.carried_loops().planes)),
      job_of_second_(job) {
  ++job_of_second_.output;
  if (job.fills_pair && job.call.yield == Yield::results)
    sink_of_second_.emplace(job_of_second_, job.loops.constants.result, capacity);
}

template <class Write>
void StateWriter::for_each_output(const Write& write) {
  const FoldConstants& constants = job_.carried_loops().constants;
  write(sink_, constants);
  if (!sink_of_second_) return;
  FoldConstants of_second = constants;
  of_second.finisher = job_.call.statistics[job_of_second_.output]->finisher;
  write(*sink_of_second_, of_second);
}

States StateWriter::scaled(States states, std::int64_t count) const {
  if (job_.loops.to_scaled == nullptr) return states;
  const States to = {reinterpret_cast<std::byte*>(scaled_.row()), 8 * scaled_.pitch()};
  job_.loops.to_scaled(states, as_size(count), job_.loops.constants, to);
  return to;
}

/// Returns whether the states themselves were wanted, and so there is nothing to finish.
bool StateWriter::take_whole_series(States states, const SeriesOffsets& at, std::int64_t stride,
                                    std::int64_t count) const {
  const Call& call = job_.call;
  const FoldLoops& loops = job_.loops;
  if (call.series) return false;
  if (call.yield == Yield::results) {
    for (std::size_t output = job_.output; output <= job_.output + (job_.fills_pair ? 1 : 0);
         ++output) {
      const OpRow& row = *call.statistics[output];
      const double most = highest_lacking_count(row, call.correction);
      if (most >= 0 && !call.has_initial(row) &&
          loops.any_too_few(states, as_size(count), loops.constants, most))
        job_.too_few |= 1U << output;
    }
    return false;
  }
  states = scaled(states, count);
  for (std::size_t plane = 0; plane < call.outputs.size(); ++plane) {
    std::byte* to = static_cast<std::byte*>(job_.addresses.outputs[plane]) + at[Along::output];
    job_.table.movers(8).unpack(cells_of(states).at(0, plane), 0,
                                {to, 1, 0, as_size(count), stride, nullptr});
  }
  return true;
}

States StateWriter::after_carry(States states, const Cells& carried, std::int64_t count) const {
  const FoldLoops& loops = job_.carried_loops();
  loops.clear(merged_.row(), in_whole_lanes(count));
  copy_cells(carried, cells_of(merged_.row()), as_size(count), loops.planes);
  loops.merge(merged_.row(), scaled(states, count), as_size(count));
  copy_cells(cells_of(merged_.row()), carried, as_size(count), loops.planes);
  return merged_.row();
}

void StateWriter::write_lanes(States states, const Tile& tile, std::int64_t set) {
  const FlagKeeper keeper(job_.loops);
  if (take_whole_series(states, tile.at, tile.lane_strides[Along::output], tile.width)) return;
  if (job_.carry != nullptr) {
    SeriesOffsets at = tile.at;
    at[Along::carry] += set;
    states = after_carry(states, job_.carried(at, tile.lane_strides[Along::carry]), tile.width);
  }
  if (job_.skips_results) return;
  for_each_output([&](Sink& sink, const FoldConstants& constants) {
    job_.carried_loops().finish(states, as_size(tile.width), constants,
                                sink.open(tile, {set, 1}).results);
    sink.commit(tile, {set, 1});
  });
}

void StateWriter::write_sets(States states, SeriesOffsets at, std::int64_t first_set,
                             std::int64_t count) {
  const FlagKeeper keeper(job_.loops);
  if (take_whole_series(states, at, 0, count)) return;
  at[Along::carry] += first_set;
  if (job_.carry != nullptr) states = after_carry(states, job_.carried(at, 1), count);
  if (job_.skips_results) return;
  const std::int64_t step = job_.series.set_stride;
  for_each_output([&](const Sink& sink, const FoldConstants& constants) {
    job_.carried_loops().finish(states, as_size(count), constants, sink.open_line());
    sink.commit_line(sink.open_line(), at[Along::output] + first_set * step, step, count);
  });
}

}  // namespace tenfold::cpu
