#pragma once

// The bins of `histogram` and `bincount`.

#include <cstdint>
#include <vector>

#include "core/op_table.hpp"
#include "core/scalars.hpp"
#include "tenfold/options.hpp"

namespace tenfold {

/// The kernels number the bins in 32 bits.
inline constexpr std::int64_t kMostBins = (std::int64_t{1} << 31U) - 2;

/// Returns the number, unless it is negative or more than memory holds.
std::int64_t checked_bins(std::int64_t bins);

/// How many bins an op has, given `Options::edges` and `Options::bins`. Throws if they make no
/// sense.
std::int64_t count_bins(const OpRow& row, const std::vector<Scalar>& edges, std::int64_t bins);

/// The dtype of the bins' counts, or of the sums of their weights. As in NumPy, `bincount` gives
/// float64 for any weights.
DType dtype_of_bins(const OpRow& row, const std::optional<View>& weight);

/// The elements of a vector in the CPU's memory.
std::vector<Scalar> edges_in(const View& view);

/// The edges of bins of one width, as NumPy finds them for a given range, rounded to a float
/// `dtype`.
std::vector<Scalar> even_edges(double low, double high, std::int64_t bins, DType dtype);

}  // namespace tenfold
