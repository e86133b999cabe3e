#pragma once

// Statistics over groups, segments, blocks, moving windows, prefixes and decays. Each function is
// short for `evaluate` with `Options::domain`, which also takes pairs and weighted means.
//
// The output has the input's shape, with the sets in place of the named axes. For several quantiles
// it has a first axis too. Its dtype is as for `reduce`, or else float64. An arg op gives a place
// in the whole series, and -1 for an empty set.

#include <cstdint>

#include "tenfold/reduce.hpp"

namespace tenfold {

TENFOLD_API void grouped(Op op, const View& input, const Groups& groups, const Axes& axes,
                         const MutableView& output, const Options& options = {});
TENFOLD_API void segmented(Op op, const View& input, const View& offsets, std::int64_t axis,
                           const MutableView& output, const Options& options = {});
/// A window with too few elements is NaN unless the options have a fill value, so an output of
/// integers needs one.
TENFOLD_API void moving(Op op, const View& input, const Windows& windows, std::int64_t axis,
                        const MutableView& output, const Options& options = {});
TENFOLD_API void moving_by(Op op, const View& input, const WindowsByKey& windows, std::int64_t axis,
                           const MutableView& output, const Options& options = {});
TENFOLD_API void boxes(Op op, const View& input, const Boxes& boxes, const Axes& axes,
                       const MutableView& output, const Options& options = {});
TENFOLD_API void blocks(Op op, const View& input, const Blocks& blocks, const Axes& axes,
                        const MutableView& output, const Options& options = {});
/// It takes sums, means and variances, whose results are floats. pandas' variance has a
/// `correction` of 1.
TENFOLD_API void ewm(Op op, const View& input, const Decay& decay, std::int64_t axis,
                     const MutableView& output, const Options& options = {});
TENFOLD_API void cumulative(Op op, const View& input, const Prefixes& prefixes, std::int64_t axis,
                            const MutableView& output, const Options& options = {});

// These go forward, unless the options have `Prefixes` that say otherwise.

TENFOLD_API void cumsum(const View& input, std::int64_t axis, const MutableView& output,
                        const Options& options = {});
TENFOLD_API void cumprod(const View& input, std::int64_t axis, const MutableView& output,
                         const Options& options = {});
TENFOLD_API void nancumsum(const View& input, std::int64_t axis, const MutableView& output,
                           const Options& options = {});
TENFOLD_API void nancumprod(const View& input, std::int64_t axis, const MutableView& output,
                            const Options& options = {});

}  // namespace tenfold
