#pragma once

#include "cpu/select/key_reader.hpp"

namespace tenfold::cpu {

/// Whether a set in which this many elements count has quantiles that are numbers.
inline bool has_quantiles(const Call& call, std::int64_t count, bool has_nan) {
  return count > 0 && (!has_nan || call.statistics[0]->elements == Elements::not_nan);
}

inline bool has_quantiles(const Call& call, const Absent& absent) {
  return has_quantiles(call, absent.others(call.domain.set_size), absent.nans > 0);
}

/// Collects the keys around each quantile of a tile's sets, and then writes their results. Threads
/// may set different sets at once.
template <class Key>
class QuantileWriter {
 public:
  explicit QuantileWriter(const SelectionJob<Key>& job);

  void set(std::size_t set, std::size_t quantile, Key lower, Key upper, double fraction) {
    neighbours_.row(0)[place_of(quantile, set)] = lower;
    neighbours_.row(1)[place_of(quantile, set)] = upper;
    work_.row(kFractions)[place_of(quantile, set)] = fraction;
  }
  /// `found` has the key of each of the targets' ranks.
  void set(std::size_t set, const Targets& targets, const Key* found);
  /// The same for a sorted strip, whose first lane is this set: for all its lanes, or for one.
  void set_lanes(std::size_t first_set, const Targets& targets, const Key* strip);
  void set_lane(std::size_t first_set, std::size_t lane, std::int64_t count, const Key* strip);
  /// For a set without quantiles, because it has a NaN or else is empty. Throws unless its results
  /// can be NaN.
  void set_missing(std::size_t set, bool has_nan);

  void write(const plan::AxisBox& tile);

 private:
  [[nodiscard]] std::size_t place_of(std::size_t quantile, std::size_t set) const {
    return quantile * pitch_ + set;
  }
  void widen(std::size_t side, std::size_t count) const;
  void interpolate(std::size_t count) const;

  const SelectionJob<Key>& job_;
  std::size_t pitch_;
  /// The lower neighbours, and the upper.
  Buffer<Key> neighbours_;
  enum Row : std::uint8_t {
    kHigh = 0,
    kLow = 2,
    kFractions = 4,
    kValues,
    kElements,
    kOffsets,
    kRows
  };
  Buffer<double> work_;
};

}  // namespace tenfold::cpu
