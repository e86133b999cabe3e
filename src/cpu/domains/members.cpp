#include "cpu/domains/members.hpp"

#include <numeric>

#include "core/fail.hpp"

namespace tenfold::cpu {
namespace {

const Operand& labels_in(const Call& call) {
  if (!call.labels) fail(ErrorCode::internal, "the call has no labels or offsets");
  return *call.labels;
}

/// One that was read as 8 bytes.
std::string text_of(std::int64_t value, DType dtype) {
  return dtype == DType::uint64 ? std::to_string(static_cast<std::uint64_t>(value))
                                : std::to_string(value);
}

}  // namespace

LabelReader::LabelReader(const SeriesJob& job, std::size_t capacity)
    : job_(job),
      labels_(labels_in(job.call)),
      source_(job, labels_, job.addresses.inputs.labels, Along::labels, DType::int64, capacity) {}

bool LabelReader::read(std::int64_t first, std::int64_t count, std::uint64_t* slots) {
  const std::byte* labels = source_.line({}, first, count);
  const std::int64_t size = job_.series.sets;
  const bool is_signed = labels_.dtype != DType::uint64;
  const LabelSummary summary =
      job_.table.check_labels(labels, as_size(count), is_signed, as_size(size), slots);
  upcoming_ = labels + 8 * count;
  if (!summary.has_one_too_large) return summary.changes * tuning::kLeastLabelRun <= as_size(count);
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
      starts_(as_size(sets_ + 3)),
      list_(is_listed_ ? as_size(job.series.length + tuning::kListedRowsAhead) : 0) {
  is_listed_ ? sort_labels(job) : read_offsets(job, labels_in(job.call));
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

/// A counting sort. The counts stand two places on, so that placing leaves each start in its own.
void Members::sort_labels(const SeriesJob& job) {
  constexpr std::int64_t kPiece = tuning::kLabelPiece;
  const std::int64_t length = job.series.length;
  const Buffer<std::uint64_t> copy(as_size(length));
  std::uint64_t* slots = copy.row();
  std::int64_t* own = starts_.row();
  std::fill_n(own, sets_ + 3, 0);
  LabelReader reader(job, kPiece);
  for (std::int64_t first = 0; first < length; first += kPiece) {
    check_interrupt();
    const std::int64_t count = std::min(kPiece, length - first);
    reader.read(first, count, slots + first);
    for (std::int64_t i = first; i < first + count; ++i) ++own[slots[i] + 2];
  }
  std::partial_sum(own, own + sets_ + 3, own);
  std::int64_t* places = list_.row();
  in_steps(as_size(length), [=](std::size_t first, std::size_t count) {
    for (std::size_t i = first; i < first + count; ++i)
      places[own[slots[i] + 1]++] = static_cast<std::int64_t>(i);
  });
  std::fill_n(places + length, tuning::kListedRowsAhead, 0);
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

}  // namespace tenfold::cpu
