#pragma once

// Labels and offsets are the caller's, and another thread may change them during a call. So each is
// read once, into a copy, and only the copy is checked and used.

#include <vector>

#include "cpu/domains/transfer.hpp"

namespace tenfold::cpu {

/// Turns labels into *slots*: a group's number, or the number of groups for one that has none.
class LabelReader {
 public:
  explicit LabelReader(const SeriesJob& job);

  /// Reads at most `tuning::kLabelPiece`, and returns their runs, or none if those are short.
  /// Throws for a label that is too large. `slots` has room for a vector more. Only the labels of
  /// bins differ from one `series` to the next.
  Runs read(std::int64_t first, std::int64_t count, std::uint64_t* slots,
            const SeriesOffsets& series = {});
  /// Where the labels that follow those lie, if they have 8 bytes.
  [[nodiscard]] const std::byte* upcoming() const { return upcoming_; }

 private:
  void read_bins(BinReader& elements, const SeriesOffsets& series, Range places,
                 std::uint64_t* slots);

  const SeriesJob& job_;
  const Operand& labels_;
  /// One of the two reads the labels.
  std::optional<Source> source_;
  std::optional<BinReader> elements_;
  const std::byte* upcoming_ = nullptr;
  std::int64_t starts_[tuning::kLabelPiece / tuning::kLeastLabelRun + 2];
};

/// The places of each group or segment. Set i has those from `starts[i]` to `starts[i + 1]`: of the
/// list if there is one, or else of the series.
class Members {
 public:
  /// Throws for a bad label or offset.
  explicit Members(const SeriesJob& job);
  /// Of only some groups, or some bins of a series. The others are empty.
  Members(const SeriesJob& job, const std::vector<std::uint8_t>& is_wanted,
          const SeriesOffsets& series);

  [[nodiscard]] const std::int64_t* starts() const { return starts_.row(); }
  [[nodiscard]] std::int64_t size_of(std::int64_t set) const {
    return starts()[set + 1] - starts()[set];
  }
  /// Null for segments. Within a group the places ascend.
  [[nodiscard]] const std::int64_t* list() const { return is_listed_ ? list_.row() : nullptr; }

  /// Part `part` of `parts`, which have about as many elements and sets as each other.
  [[nodiscard]] Range share_of(std::int64_t part, std::int64_t parts) const;
  /// The end of the sets from the range's first on that have at most `most` elements together.
  [[nodiscard]] std::int64_t end_of_batch(Range sets, std::int64_t most) const;

 private:
  struct Member {
    std::int64_t place;
    std::uint64_t group;
  };

  Members(std::int64_t sets, const std::vector<Member>& members);
  static std::vector<Member> wanted_members(const SeriesJob& job,
                                            const std::vector<std::uint8_t>& is_wanted,
                                            const SeriesOffsets& series);
  void read_offsets(const SeriesJob& job, const Operand& offsets);
  void sort_labels(const SeriesJob& job);

  std::int64_t sets_;
  bool is_listed_;
  Buffer<std::int64_t> starts_;
  Buffer<std::int64_t> list_;
};

/// Throws for a bad label or offset, in a call that has no series to use them on.
void check_members(const SeriesJob& job);

}  // namespace tenfold::cpu
