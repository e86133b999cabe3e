#include "cpu/domains/members.hpp"

#include <numeric>

#include "core/fail.hpp"

namespace tenfold::cpu {
namespace {

/// A label or an offset of this dtype, which was read as an int64.
std::string text_of(std::int64_t value, DType dtype) {
  return dtype == DType::uint64 ? std::to_string(static_cast<std::uint64_t>(value))
                                : std::to_string(value);
}

/// Calls `visit(place, slot)` for each. See `in_register` for why it takes several at a time.
template <class Visitor>
void for_each_slot(const std::uint64_t* slots, std::int64_t first, std::int64_t end,
                   const Visitor& visit) {
  constexpr std::int64_t kAtOnce = 8;
  for (; first + kAtOnce <= end; first += kAtOnce) {
    std::uint64_t own[kAtOnce];
    for (std::int64_t i = 0; i < kAtOnce; ++i) own[i] = in_register(slots[first + i]);
    for (std::int64_t i = 0; i < kAtOnce; ++i) visit(first + i, own[i]);
  }
  for (; first < end; ++first) visit(first, slots[first]);
}

}  // namespace

LabelReader::LabelReader(const SeriesJob& job) : job_(job), labels_(labels_in(job.call)) {
  const std::size_t capacity = as_size(std::min(job.series.length, tuning::kLabelPiece));
  if (job.bins != nullptr) {
    elements_.emplace(job, capacity);
  } else {
    source_.emplace(job, labels_, job.addresses.inputs.labels, Along::labels, DType::int64,
                    capacity);
  }
}

void LabelReader::read_bins(BinReader& elements, const SeriesOffsets& series, Range places,
                            std::uint64_t* slots) {
  using Numbers = std::array<std::uint32_t, padded<std::uint32_t>(tuning::kLabelPiece)>;
  static constexpr Numbers kNoOffsets = {};
  const BinLine line =
      elements.line(series, places.first, places.end - places.first, kNoOffsets.data());
  Numbers bins;
  job_.bins->find(line, bins.data());
  std::copy_n(bins.begin(), line.count, slots);
  upcoming_ = line.elements + line.count * size_of(job_.bins->element());
}

Runs LabelReader::read(std::int64_t first, std::int64_t count, std::uint64_t* slots,
                       const SeriesOffsets& series) {
  if (elements_) read_bins(*elements_, series, {first, first + count}, slots);
  if (!source_) return {starts_, 0};
  const std::byte* labels = source_->line({}, first, count);
  const std::int64_t size = job_.series.sets;
  const bool is_signed = labels_.dtype != DType::uint64;
  const LabelSummary summary =
      job_.table.check_labels(labels, as_size(count), is_signed, as_size(size), slots, starts_);
  upcoming_ = labels + 8 * count;
  if (!summary.has_one_too_large) return {starts_, summary.runs};
  for (std::int64_t i = 0; i < count; ++i) {
    const auto label = read_element<std::int64_t>(labels + 8 * i);
    if (label < size && (label >= 0 || is_signed)) continue;
    fail(ErrorCode::invalid_argument, "a label is {}, but must be under the number of groups, {}",
         text_of(label, labels_.dtype), size);
  }
  fail(ErrorCode::invalid_argument,
       "a label was not under the number of groups, {}, when it was read", size);
}

Members::Members(const SeriesJob& job)
    : sets_(job.series.sets),
      is_listed_(job.series.kind == SetKind::groups),
      starts_(as_size(sets_ + 1)),
      list_(is_listed_ ? as_size(job.series.length + tuning::kListedRowsAhead) : 0) {
  if (job.series.kind == SetKind::whole) {
    starts_.row()[0] = 0;
    starts_.row()[1] = job.series.length;
    return;
  }
  is_listed_ ? sort_labels(job) : read_offsets(job, labels_in(job.call));
}

Members::Members(const SeriesJob& job, const std::vector<std::uint8_t>& is_wanted,
                 const SeriesOffsets& series)
    : Members(job.series.sets, wanted_members(job, is_wanted, series)) {}

std::vector<Members::Member> Members::wanted_members(const SeriesJob& job,
                                                     const std::vector<std::uint8_t>& is_wanted,
                                                     const SeriesOffsets& series) {
  std::vector<Member> members;
  LabelReader reader(job);
  const Buffer<std::uint64_t> slots(tuning::kLabelPiece);
  for (std::int64_t first = 0; first < job.series.length; first += tuning::kLabelPiece) {
    check_interrupt();
    const std::int64_t count = std::min(tuning::kLabelPiece, job.series.length - first);
    reader.read(first, count, slots.row(), series);
    for (std::int64_t i = 0; i < count; ++i) {
      const std::uint64_t slot = slots.row()[i];
      if (slot < is_wanted.size() && is_wanted[slot] != 0) members.push_back({first + i, slot});
    }
  }
  return members;
}

Members::Members(std::int64_t sets, const std::vector<Member>& members)
    : sets_(sets), is_listed_(true), starts_(as_size(sets + 1)), list_(members.size()) {
  std::int64_t* ends = starts_.row();
  std::fill_n(ends, sets + 1, 0);
  for (const Member& member : members) ++ends[member.group];
  std::partial_sum(ends, ends + sets + 1, ends);
  // Filling each group from its end leaves its start.
  for (std::size_t i = members.size(); i-- > 0;)
    list_.row()[--ends[members[i].group]] = members[i].place;
}

void Members::read_offsets(const SeriesJob& job, const Operand& offsets) {
  constexpr std::int64_t kPiece = tuning::kLabelPiece;
  Source source(job, offsets, job.addresses.inputs.labels, Along::labels, DType::int64, kPiece);
  std::int64_t* own = starts_.row();
  const std::int64_t length = job.series.length;
  std::int64_t least = 0;
  for (std::int64_t first = 0; first <= sets_; first += kPiece) {
    check_interrupt();
    const std::int64_t count = std::min(kPiece, sets_ + 1 - first);
    std::memcpy(own + first, source.part(offsets.strides[0], first, count), 8 * as_size(count));
    for (std::int64_t i = first; i < first + count; least = own[i++]) {
      if (own[i] >= least && own[i] <= length) continue;
      const std::string text = text_of(own[i], offsets.dtype);
      if (own[i] < 0 || own[i] > length) {
        fail(ErrorCode::invalid_argument,
             "offset {} is {}, but must be from 0 to the axis' length, {}", i, text, length);
      }
      fail(ErrorCode::invalid_argument, "offsets must not fall, but offset {} is {}, after {}", i,
           text, least);
    }
  }
}

/// A counting sort, which is stable, so that the parts that threads take do not show in the result.
void Members::sort_labels(const SeriesJob& job) {
  constexpr std::int64_t kPiece = tuning::kLabelPiece;
  const std::int64_t length = job.series.length;
  const std::int64_t parts =
      std::clamp<std::int64_t>(length / std::max(2 * sets_, 16 * kPiece), 1, job.concurrency());
  const std::int64_t part_length = plan::round_up(plan::divide_up(length, parts), kPiece);
  const Buffer<std::uint64_t> copy(as_size(length));
  const Buffer<std::int64_t> counts(as_size(sets_ + 1), as_size(parts));
  std::uint64_t* slots = copy.row();
  const auto for_each_piece = [&](const auto& make_visitor) {
    run_tasks(parts > 1 ? *job.threads : serial_executor(), parts, [&](std::int64_t part) {
      const auto visit = make_visitor(counts.row(as_size(part)));
      const std::int64_t end = std::min((part + 1) * part_length, length);
      for (std::int64_t first = part * part_length; first < end; first += kPiece) {
        check_interrupt();
        visit(first, std::min(first + kPiece, end));
      }
    });
  };
  for_each_piece([&](std::int64_t* own) {
    std::fill_n(own, sets_ + 1, 0);
    return [&job, own, slots](std::int64_t first, std::int64_t end) {
      LabelReader(job).read(first, end - first, slots + first);
      for_each_slot(slots, first, end,
                    [own](std::int64_t /*place*/, std::uint64_t slot) { ++own[slot]; });
    };
  });

  std::int64_t total = 0;
  for (std::int64_t set = 0; set <= sets_; ++set) {
    starts_.row()[set] = total;
    for (std::size_t part = 0; part < as_size(parts); ++part)
      total += std::exchange(counts.row(part)[set], total);
  }
  std::int64_t* places = list_.row();
  std::fill_n(places + length, tuning::kListedRowsAhead, 0);
  for_each_piece([=](std::int64_t* own) {
    return [=](std::int64_t first, std::int64_t end) {
      for_each_slot(slots, first, end, [=](std::int64_t place, std::uint64_t slot) {
        slots[place] = as_size(own[slot]++);
      });
      for_each_slot(slots, first, end,
                    [=](std::int64_t place, std::uint64_t to) { places[to] = place; });
    };
  });
}

Range Members::share_of(std::int64_t part, std::int64_t parts) const {
  if (parts == 1) return {0, sets_};
  // Finishing a set takes about as long as reading this many of its elements.
  constexpr std::int64_t kCostOfASet = 4;
  const auto cost_before = [this](std::int64_t set) {
    return Int128{starts()[set] - starts()[0]} + set * kCostOfASet;
  };
  const auto start = [&](std::int64_t each) {
    const Int128 wanted = cost_before(sets_) * each / parts;
    return std::partition_point(
               starts(), starts() + sets_,
               [&](const std::int64_t& own) { return cost_before(&own - starts()) < wanted; }) -
           starts();
  };
  return {start(part), start(part + 1)};
}

std::int64_t Members::end_of_batch(Range sets, std::int64_t most) const {
  return std::upper_bound(starts() + sets.first, starts() + sets.end + 1,
                          starts()[sets.first] + most) -
         starts() - 1;
}

void check_members(const SeriesJob& job) {
  if (job.series.kind == SetKind::segments) return void(Members(job));
  if (job.series.kind != SetKind::groups) return;
  LabelReader reader(job);
  const Buffer<std::uint64_t> slots(tuning::kLabelPiece);
  for (std::int64_t first = 0; first < job.series.length; first += tuning::kLabelPiece) {
    check_interrupt();
    reader.read(first, std::min(tuning::kLabelPiece, job.series.length - first), slots.row());
  }
}

}  // namespace tenfold::cpu
