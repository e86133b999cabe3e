#pragma once

// A last axis of bins takes the place of the reduced axes, and all the sets share the bins. Counts
// are int64. With `Options::weight`, each bin has the sum of its elements' weights instead, exact
// and rounded once. `describe_results` gives its dtype.

#include <cstdint>

#include "tenfold/reduce.hpp"

namespace tenfold {

/// Bin i has the elements from edge i to just under edge i + 1, and the last bin has its right edge
/// too. NaN, and an element outside the edges, is in no bin.
TENFOLD_API void histogram(const View& input, List<double> edges, const Axes& axes,
                           const MutableView& output, const Options& options = {});

/// Bin i has the integers that equal i. Throws for one that is negative, or not under `bins`.
TENFOLD_API void bincount(const View& input, std::int64_t bins, const Axes& axes,
                          const MutableView& output, const Options& options = {});

}  // namespace tenfold
