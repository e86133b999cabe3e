#include "core/bins.hpp"

#include <unistd.h>

#include <cmath>

#include "core/fail.hpp"
#include "core/float_mode.hpp"
#include "core/tensor_checks.hpp"

namespace tenfold {
namespace {

/// A bin's edge is held in a few forms, beside its count.
constexpr std::int64_t kBytesPerBin = 64;

}  // namespace

std::int64_t checked_bins(std::int64_t bins) {
  if (bins < 0) fail(ErrorCode::invalid_argument, "there cannot be {} bins", bins);
  // The system might grant the memory, and then end the process for touching it.
  static const std::int64_t kMemory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (bins > kMemory / kBytesPerBin)
    fail(ErrorCode::out_of_memory, "{} bins are too many for {} MiB of memory", bins,
         kMemory / (1 << 20));
  if (bins > kMostBins)
    fail(ErrorCode::limit_exceeded, "{} bins are too many: the limit is {}", bins, kMostBins);
  return bins;
}

std::int64_t count_bins(const OpRow& row, const std::vector<Scalar>& edges, std::int64_t bins) {
  if (row.options.has(Option::bins)) return checked_bins(bins);
  if (edges.empty()) fail(ErrorCode::invalid_argument, "a histogram needs the edges of its bins");
  const DefaultFloatMode mode;
  for (std::size_t i = 0; i < edges.size(); ++i) {
    const Scalar& before = edges[i > 0 ? i - 1 : 0];
    if (std::isnan(as_double(edges[i]))) fail(ErrorCode::invalid_argument, "edge {} is NaN", i);
    // Rounding keeps the order, so only two edges that round alike need the slow, exact test.
    if (as_double(edges[i]) <= as_double(before) && as_real(edges[i]) < as_real(before)) {
      fail(ErrorCode::invalid_argument,
           "the edges must increase monotonically, but edge {} is {}, after {}", i,
           as_double(edges[i]), as_double(before));
    }
  }
  return checked_bins(std::ssize(edges) - 1);
}

DType dtype_of_bins(const OpRow& row, const std::optional<View>& weight) {
  if (!weight) return DType::int64;
  return row.options.has(Option::bins) ? DType::float64 : result_dtype(Op::sum, weight->dtype);
}

std::vector<Scalar> edges_in(const View& view) {
  if (view.shape.size() != 1) {
    fail(ErrorCode::shape_mismatch, "the edges have shape {}, but must be a list",
         to_string(view.shape));
  }
  const std::int64_t stride = checked_strides(view, "list of edges")[0];
  if (view.shape[0] > 0 && view.data == nullptr)
    fail(ErrorCode::invalid_argument, "the edges' data is null");
  checked_bins(std::max<std::int64_t>(view.shape[0] - 1, 0));
  const DefaultFloatMode mode;
  std::vector<Scalar> edges;
  edges.reserve(static_cast<std::size_t>(view.shape[0]));
  for (std::int64_t i = 0; i < view.shape[0]; ++i) {
    const std::byte* edge = static_cast<const std::byte*>(view.data) + i * stride;
    if (is_float(view.dtype)) {
      edges.emplace_back(load_real<double>(edge, view.dtype, view.byte_swapped));
      continue;
    }
    const Real integer = load_real(edge, view.dtype, view.byte_swapped);
    edges.push_back(view.dtype == DType::uint64 ? Scalar(static_cast<std::uint64_t>(integer))
                                                : Scalar(static_cast<std::int64_t>(integer)));
  }
  return edges;
}

std::vector<Scalar> even_edges(double low, double high, std::int64_t bins, DType dtype) {
  if (!std::isfinite(low) || !std::isfinite(high) || low > high)
    fail(ErrorCode::invalid_argument, "the range [{}, {}] is not finite, or falls", low, high);
  if (checked_bins(bins) == 0) fail(ErrorCode::invalid_argument, "a histogram needs a bin");
  const DefaultFloatMode mode;
  // Halves keep the span of the widest range finite.
  const double part = std::isinf(high - low) ? 0.5 : 1;
  const double step = (high * part - low * part) / static_cast<double>(bins);
  std::vector<Scalar> edges;
  for (std::int64_t i = 0; i <= bins; ++i) {
    const double edge = std::min((static_cast<double>(i) * step + low * part) / part, high);
    const Element rounded = to_element(i == bins ? high : edge, dtype);
    edges.emplace_back(load_real<double>(rounded.data(), dtype, false));
  }
  return edges;
}

}  // namespace tenfold
