#pragma once

#include "core/call.hpp"
#include "cpu/selection_loops.hpp"
#include "cpu/threads/buffer.hpp"

namespace tenfold::cpu {

/// Whether a set in which this many elements count has quantiles that are numbers.
inline bool has_quantiles(const Call& call, std::int64_t count, bool has_nan) {
  return count > 0 && (!has_nan || call.passes_over_nan());
}

/// Collects the keys around each quantile of some sets, and then finds their values. Threads may
/// set different sets at once.
template <class Key>
class QuantileValues {
 public:
  /// It has room for `pitch` sets.
  QuantileValues(const Call& call, const Selection& selection, const KernelTable& table,
                 std::size_t pitch);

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
  /// Throws unless the results can be NaN.
  void set_nan(std::size_t set);

  /// For a median absolute deviation: takes what these sets have so far as their centres. What they
  /// are set to next are the gaps in their middle.
  Centres<Key> keep_centres(std::size_t first_set, std::size_t count);

  /// The results of the first `sets`, in the output's dtype and this machine's byte order.
  std::byte* finish(std::size_t sets);
  [[nodiscard]] std::size_t place_of(std::size_t quantile, std::size_t set) const {
    return quantile * pitch_ + set;
  }

 private:
  void widen(const Key* keys, std::size_t side, std::size_t count) const;
  void find_deviations(std::size_t count) const;
  void interpolate(std::size_t count) const;
  void check_nothing_was_rounded(std::size_t sets) const;

  const Call& call_;
  const Selection& selection_;
  const KernelTable& table_;
  SelectionLoops<Key> loops_;
  std::size_t results_;
  std::size_t pitch_;
  /// The keys just below each quantile, and in a second row those just above it. A deviation has
  /// its centres in two more.
  Buffer<Key> neighbours_;
  enum Row : std::uint8_t { kHigh = 0, kLow = 2, kFractions = 4, kValues, kElements, kRows };
  Buffer<double> work_;
};

}  // namespace tenfold::cpu
