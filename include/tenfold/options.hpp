#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "tenfold/executor.hpp"
#include "tenfold/view.hpp"

namespace tenfold {

/// Holds a value of any dtype without rounding.
using Scalar = std::variant<std::int64_t, std::uint64_t, double>;

/// How a quantile is found when it falls between two elements. The names and meanings are NumPy's.
enum class QuantileMethod {
  linear,
  // These give one of the elements.
  lower,
  higher,
  nearest,
  inverted_cdf,
  closest_observation,
  // These may give a value between two, as `linear` may.
  midpoint,
  averaged_inverted_cdf,
  interpolated_inverted_cdf,
  hazen,
  weibull,
  median_unbiased,
  normal_unbiased,
};

// The elements along the axes that a call names are a *series*. Without a domain, each series is
// one set. With one, it has several, and their results take the place of those axes.

/// A set for each label from 0 to `size` - 1. The labels are integers in the shape of the named
/// axes, taken in ascending order. A negative one belongs to no group.
struct Groups {
  View labels;
  std::int64_t size = 0;
  /// A group in which fewer elements count gets the fill value, or else NaN. By default it is 1 if
  /// there is a fill value, and otherwise 0.
  std::optional<std::int64_t> min_count = {};
};

/// Set i runs from offset i to just before offset i + 1. The offsets are integers that do not fall.
struct Segments {
  View offsets;
  /// As for groups.
  std::optional<std::int64_t> min_count = {};
};

/// A set at each place: the `size` elements that end there, or that are centred there as in pandas.
struct Windows {
  std::int64_t size = 1;
  /// A window in which fewer elements count gets the fill value. By default it is `size`.
  std::optional<std::int64_t> min_count = {};
  bool center = false;
};

/// A set at each place: all the elements up to it or, with `reverse`, from it on.
struct Prefixes {
  bool reverse = false;
  /// There is one more result, for the empty set. It comes first, or with `reverse` last.
  bool include_initial = false;
};

/// Which ends of its span a window by keys holds.
enum class Closed { right, left, both, neither };

/// A set at each place: the elements whose keys lie within `width` before its own or, with
/// `center`, within half of that to each side. As in pandas, a window that is not centred ends at
/// its own place, even if later ones have the same key.
struct WindowsByKey {
  /// A number for each place, such as a time in ticks. The keys never fall, and none is NaN,
  /// infinite or NaT.
  View keys;
  Scalar width = std::int64_t{1};
  Closed closed = Closed::right;
  /// A window in which fewer elements count gets the fill value.
  std::int64_t min_count = 1;
  bool center = false;
};

/// A window along each of the named axes at once. The result has the input's shape.
struct Boxes {
  /// One for each named axis, taken in ascending order.
  Dims sizes;
  /// A box in which fewer elements count gets the fill value. By default that is the whole box.
  std::optional<std::int64_t> min_count = {};
  bool center = false;
};

/// What becomes of the places after an axis' last whole block: they are an error, are left out, or
/// make a smaller block.
enum class Boundary { exact, trim, pad };

/// The named axes are each cut into blocks, and have one result for each.
struct Blocks {
  /// As for boxes.
  Dims sizes;
  Boundary boundary = Boundary::exact;
  /// As for groups.
  std::optional<std::int64_t> min_count = {};
};

/// A set at each place: all the elements up to it, with weights that fade as in pandas' `ewm`.
struct Decay {
  /// At each place, the earlier weights lose this share. It lies in (0, 1].
  double alpha = 0;
  /// With keys, which are as for windows, the weights halve over each `halflife` instead.
  std::optional<View> keys = {};
  double halflife = 0;
  /// If false, the weights are scaled to add to 1 after each element, and the next has `alpha`.
  bool adjust = true;
  /// Whether the weights stay as they are at a place whose element does not count.
  bool ignore_na = false;
  std::int64_t min_count = 1;
};

/// Makes each group a series of its own, whose results go to its elements' places. It is for
/// windows, prefixes, decays and the normalisations, along one axis. Keys then need only keep from
/// falling within each group.
struct Within {
  /// As for `Groups`. An element in no group gets the fill value, or else NaN.
  View labels;
  std::int64_t size = 0;
};

/// Lets groups or prefixes be found a chunk at a time, with the chunks cut along the series. Each
/// call goes on from the states that the last one left, so its results take in the earlier chunks.
struct Carry {
  /// Where the chunk starts in the whole series. An arg op counts from there, in windows too.
  std::int64_t first_index = 0;
  /// Empty before the first chunk. Its layout may differ between releases, so it is not to be
  /// stored.
  std::vector<std::uint64_t> states = {};

  /// The states that other calls left, each of which had only some of this call's groups.
  struct Part {
    /// For each of its groups, that group's number in this call.
    std::vector<std::int64_t> groups;
    std::vector<std::uint64_t> states;
  };
  /// The call merges these into `states` before it reads its chunk, which may be empty. So chunks
  /// of groups or segments can be reduced side by side, and then merged in a tree.
  std::vector<Part> parts = {};
  /// The call only leaves its states. It writes no output, and so has no result that might not fit.
  bool skips_results = false;
};

/// What the elements of an int64 input stand for. In dates and durations the least int64 is NaT,
/// "not a time", which acts as NaN does. A result that is a time is an int64 of the same unit.
enum class Ticks { none, dates, durations };

/// New members are added at the end, so set these by name: `{.last = true}`.
struct Options {
  /// `argmin` and `argmax`: a tie goes to the last index instead of the first.
  bool last = false;
  /// One more element in every set of a minimum or a maximum, or of a sum or a product that is the
  /// call's only op. An integer result must hold it exactly.
  std::optional<Scalar> initial = {};
  /// Null for `default_executor()`. It must outlive the call or the plan.
  Executor* executor = nullptr;
  /// Variances divide by the count less this.
  double correction = 0;
  /// Bools that broadcast to the input's shape: only elements where it is true count.
  std::optional<View> mask = {};
  /// For views on a CUDA device: the `cudaStream_t` on which the work is ordered.
  void* stream = nullptr;
  /// They broadcast to the input's shape. A norm's result is multiplied by one, and then has the
  /// other added. A weight is also taken by the variances, the statistics of two series, the
  /// histograms, and a quantile by `inverted_cdf`.
  std::optional<View> weight = {};
  std::optional<View> bias = {};
  /// For the norms: by default 1e-5, or 1e-12 for `l2_normalize`.
  std::optional<double> eps = {};
  /// The quantiles to find, from 0 to 1; or the percentiles, from 0 to 100.
  std::vector<double> q = {};
  QuantileMethod method = QuantileMethod::linear;
  /// `top_k`: how many elements to give, and whether those are the least instead of the greatest.
  std::int64_t k = 0;
  bool smallest = false;
  /// If false, `top_k` gives its elements in the order of their indices, instead of best first.
  bool sorted = true;
  std::variant<std::monostate, Groups, Segments, Windows, Prefixes, WindowsByKey, Boxes, Blocks,
               Decay>
      domain = {};
  /// With a domain: the result of a set in which nothing counts, or of a window with too few.
  std::optional<Scalar> fill_value = {};
  /// A plan only notes that there is one, and takes the one to use with its inputs.
  Carry* carry = nullptr;
  /// An integer result that its dtype cannot hold is an error, unless this is set. A sum or a
  /// product then wraps, and any other result saturates.
  bool wrap = false;
  /// `top_k`: NaN ranks above every number, as in PyTorch. Otherwise it comes last in either order.
  bool nan_is_greatest = false;
  /// A variance's deviations are measured from this, which broadcasts to the input's shape. A plan
  /// takes its address as the second operand's.
  std::optional<View> mean = {};
  /// A weighted mean has a second result, the sum of the weights.
  bool returned = false;
  /// There is one more output, the last, of bools that are true where too few elements count. Such
  /// a set is then no error, and needs no NaN, so integer results keep their dtype.
  bool marks_missing = false;
  Ticks ticks = Ticks::none;
  /// Skewness and kurtosis are corrected for the bias of a sample, as with SciPy's `bias=False`.
  bool unbiased = false;
  /// Kurtosis is 3 for a normal distribution instead of 0, as with SciPy's `fisher=False`.
  bool pearson = false;
  /// A median absolute deviation is divided by this.
  std::optional<double> scale = {};
  /// `histogram`: the edges of its bins, which never fall. A bin holds its left edge, and the last
  /// its right one too. A 64-bit integer is rounded to float64 unless all the edges are integers.
  std::vector<Scalar> edges = {};
  /// `bincount`: how many bins it has. An element that is not the number of one is an error.
  std::int64_t bins = 0;
  std::optional<Within> within = {};
};

}  // namespace tenfold
