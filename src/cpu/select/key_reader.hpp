#pragma once

#include <vector>

#include "cpu/select/job.hpp"

namespace tenfold::cpu {

/// The elements of a set that have no value. Their keys are the greatest.
struct Absent {
  Absent& operator+=(const Absent& more) {
    hidden += more.hidden;
    nans += more.nans;
    return *this;
  }

  /// How many of `elements` have a value.
  [[nodiscard]] std::int64_t values_among(std::int64_t elements) const {
    return elements - hidden - nans;
  }

  std::int64_t hidden = 0;
  std::int64_t nans = 0;
};

/// Each sample lies in its own stretch of `spacing` elements, with no pattern that data is likely
/// to share.
std::int64_t place_of_sample(std::int64_t sample, double spacing);

/// Brings pieces of any layout to a buffer as keys: a row for each set or, if the schedule says so,
/// a strip for each vector of sets.
template <class Key>
class KeyReader {
 public:
  explicit KeyReader(const SelectionJob<Key>& job);

  void read(const plan::AxisBox& tile, const plan::AxisBox& chunk);
  /// Each set has `schedule.samples` samples. This reads a range of them, which starts at a
  /// multiple of `kSamplesAtOnce`, to their places in the set's row.
  void read_samples(const plan::AxisBox& tile, Range samples, const Buffer<Key>& rows);
  /// The weights of the rows that were just read, with 0 for absent elements. Throws for a bad one.
  void read_weights(const plan::AxisBox& tile, const plan::AxisBox& chunk,
                    const Buffer<double>& rows);

  /// A row or a strip, which the caller may overwrite.
  [[nodiscard]] Key* keys(std::size_t index) const { return keys_.row(index); }

  /// For quantiles: each set's absent elements, in all that was read since `forget_absent`.
  [[nodiscard]] std::span<const Absent> absent() const { return absent_; }
  [[nodiscard]] bool has_absent() const { return has_absent_; }
  void forget_absent();

  static constexpr std::size_t kSamplesAtOnce = 128;

 private:
  /// The places of a piece along one of its two sides.
  struct Side {
    const plan::AxisNest& loops;
    const plan::AxisBox& box;
  };

  [[nodiscard]] const std::byte* data_of(plan::Role role) const;
  [[nodiscard]] const Operand& operand_of(plan::Role role) const;
  [[nodiscard]] Lines buffered(plan::Role role, std::size_t count, std::size_t length) const;
  [[nodiscard]] Lines lines_of(plan::Role role, const Side& outer, const Side& inner) const;
  [[nodiscard]] Lines in_native_order(plan::Role role, const Lines& lines) const;
  void encode(const Lines& lines, const KeyPlaces<Key>& to);
  void count_absent(const Lines& lines, const KeyPlaces<Key>& to, bool has_nan);

  const SelectionJob<Key>& job_;
  Coding coding_;
  std::size_t longest_;
  Buffer<Key> keys_;
  /// The packed elements or weights, and then the packed mask.
  std::size_t packed_bytes_;
  Buffer<std::byte> packed_;
  Buffer<std::int64_t> set_offsets_;
  Buffer<std::int64_t> element_offsets_;
  Lines mask_ = {};
  std::vector<Absent> absent_;
  bool has_absent_ = false;
};

}  // namespace tenfold::cpu
