#pragma once

// Sets whose sums are hard to round, and the right results, from integer arithmetic alone.

#include <cstdint>
#include <vector>

#include "support/random_case.hpp"

namespace tenfold::test {

/// The exact sum of the terms over `divisor`, rounded to the nearest float of `dtype`, with ties to
/// even. The terms are finite.
double rounded_sum(const std::vector<double>& terms, std::int64_t divisor, DType dtype);

enum class Data : std::uint8_t {
  ordinary,
  /// 20 orders of magnitude, or all that the dtype has.
  wide,
  /// Ties and near ties, among pairs of any size that cancel.
  ties,
  mean_ties,
  /// The same among pairs of about the result's own size.
  tame_ties,
  tame_mean_ties,
  cancelling,
  centred,
  subnormal,
  overflowing,
  /// Ordinary, but for one set in 60.
  rare_ties,
  /// Mostly zeros, with each set on a scale of its own.
  sparse,
};
inline constexpr int kKindsOfData = static_cast<int>(Data::sparse) + 1;

/// Floats of `input`, which are hard for a result of `output`.
std::vector<double> hard_set(Random& random, Data data, std::size_t length, DType input,
                             DType output);

}  // namespace tenfold::test
