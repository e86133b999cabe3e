#pragma once

// The order statistics. None changes or copies its input.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "tenfold/reduce.hpp"

namespace tenfold {

// An output has the shape that `reduce` takes, after a first axis with an entry for each q. For one
// q, that axis may be left out. Its dtype is any float type or, if the method gives one of the
// elements, the input's. A NaN makes a set's results NaN, except in the functions that pass over
// it.

TENFOLD_API void median(const View& input, const Axes& axes, const MutableView& output,
                        const Options& options = {});
TENFOLD_API void nanmedian(const View& input, const Axes& axes, const MutableView& output,
                           const Options& options = {});
TENFOLD_API void quantile(const View& input, List<double> q, const Axes& axes,
                          const MutableView& output, const Options& options = {});
TENFOLD_API void nanquantile(const View& input, List<double> q, const Axes& axes,
                             const MutableView& output, const Options& options = {});
TENFOLD_API void percentile(const View& input, List<double> q, const Axes& axes,
                            const MutableView& output, const Options& options = {});
TENFOLD_API void nanpercentile(const View& input, List<double> q, const Axes& axes,
                               const MutableView& output, const Options& options = {});

/// The median of the distances from the median, over `Options::scale`.
TENFOLD_API void median_abs_deviation(const View& input, const Axes& axes,
                                      const MutableView& output, const Options& options = {});
TENFOLD_API void nanmedian_abs_deviation(const View& input, const Axes& axes,
                                         const MutableView& output, const Options& options = {});

/// The k greatest elements along an axis, or the least, and their indices as int64. Both outputs
/// have the input's shape, with k along the axis, and the same strides in elements. NaN ranks last,
/// and a tie goes to the lower index.
TENFOLD_API void top_k(const View& input, std::int64_t k, std::int64_t axis,
                       const MutableView& values, const MutableView& indices,
                       const Options& options = {});

/// Finds exact quantiles of an array that can only be seen in chunks, by reading all the chunks a
/// few times. Each reading fills a *tally*, and tallies of different chunks add up entry by entry:
///
///   for (int i = 0; i < search.readings(); ++i) {
///     std::vector<std::uint64_t> tally(search.tally_size());
///     for (const View& chunk : chunks) search.count(chunk, tally);
///     search.narrow(tally);
///   }
///   search.result(output);
class TENFOLD_API QuantileSearch {
 public:
  /// Each chunk has the dtype of `like`, and its extents along the axes that are kept. The options
  /// give q and the method, and by having a weight, which is not read, that the chunks will have
  /// weights. A tally has about `counters` entries for each set; with more, fewer readings are
  /// needed.
  QuantileSearch(Op op, const View& like, const Axes& axes, const Options& options = {},
                 std::size_t counters = std::size_t{1} << 17U);
  QuantileSearch(QuantileSearch&& other) noexcept;
  QuantileSearch& operator=(QuantileSearch&& other) noexcept;
  ~QuantileSearch();

  [[nodiscard]] int readings() const;
  /// Each set has an equal part of a tally, in row-major order.
  [[nodiscard]] std::size_t tally_size() const;

  /// Adds to `tally`. Of the options, the mask, the weight and the executor count.
  void count(const View& chunk, std::span<std::uint64_t> tally, const Options& options = {}) const;
  /// Ends a reading. Throws if the tally shows that the chunks have changed since the last.
  void narrow(std::span<const std::uint64_t> tally);
  /// Throws until all the readings have ended.
  Outcome result(const MutableView& output) const;

 private:
  struct Progress;
  std::unique_ptr<Progress> progress_;
};

}  // namespace tenfold
