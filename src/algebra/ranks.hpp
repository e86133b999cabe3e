#pragma once

// Which ranks a quantile is made from. A *rank* counts from 0 in ascending order. An element with a
// weight counts as many times as its *mass*, an integer, so that the order of adding cannot matter.

#include <cstdint>
#include <vector>

#include "core/real.hpp"
#include "core/selection.hpp"

namespace tenfold {

/// A sum of masses, or a rank among elements that have them.
using Mass = UInt128;

/// A quantile lies this fraction, from 0 to under 1, of the way from a rank to the next.
struct Position {
  std::int64_t rank;
  double fraction;
};

/// Where quantile `q` lies among `count` sorted elements, with `count` at least 1. It follows
/// NumPy's float64 arithmetic, whose roundings decide cases such as q = 0.1 of 10 elements.
Position position_of(QuantileMethod method, double q, std::int64_t count);

/// Turns weights into masses under 2^63. Each is rounded up, by under 2^-62 of the largest weight.
class MassScale {
 public:
  explicit MassScale(double largest_weight = 1);

  [[nodiscard]] std::uint64_t operator()(double weight) const {
    const double scaled = weight * factors_[0] * factors_[1];
    const auto whole = static_cast<std::int64_t>(scaled);
    return static_cast<std::uint64_t>(whole) +
           (static_cast<double>(whole) < scaled || (whole == 0 && weight > 0) ? 1 : 0);
  }

 private:
  /// Their product may be too large for a double.
  double factors_[2];
};

/// The ranks that a call's quantiles need from one set.
struct Targets {
  void aim_by_count(const Selection& selection, std::int64_t count);
  /// Returns false if the total is 0, or throws if the selection needs a weight.
  [[nodiscard]] bool aim_by_mass(const Selection& selection, Mass total);

  /// Ascending, with repeats.
  std::vector<Mass> ranks;
  /// What each of those is for: 2 i for the rank at or below quantile i, and 2 i + 1 for the one at
  /// or above it.
  std::vector<std::size_t> slots;
  /// One for each quantile.
  std::vector<double> fractions;

 private:
  void sort();

  std::vector<Mass> by_slot_;
};

/// The tick that lies this fraction of the way from a to b, as NumPy finds it: it measures from the
/// nearer of the two, and cuts that step short.
std::int64_t tick_between(std::int64_t a, std::int64_t b, double fraction);
/// The mean of two, cut as any mean of such ticks is.
std::int64_t tick_midway(std::int64_t a, std::int64_t b, Ticks ticks);

/// a + (b - a) `fraction` for finite a and b, rounded once. With `to_odd`, a result that is not
/// exact has an odd last bit, and so can be rounded again to a narrower type. It is slow.
double exactly_interpolated(Real a, Real b, double fraction, bool to_odd);

}  // namespace tenfold
