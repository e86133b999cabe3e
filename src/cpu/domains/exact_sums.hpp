#pragma once

// The last resort of every sum that is rounded once: the sets that a fast pass left in doubt are
// read again into a `LongTotal`. algebra/certified_total.hpp says how a pass marks them.

#include <functional>
#include <optional>

#include "algebra/long_total.hpp"
#include "cpu/axes/program.hpp"
#include "cpu/domains/job.hpp"

namespace tenfold::cpu {

/// One set of one series.
struct SetPlace {
  const SeriesOffsets& series;
  std::int64_t set;
};

/// The exact sum of a set, and how many of its elements counted. The count may be too low if the
/// sum is NaN, but not so low that the set would get a fill value.
struct ExactSum {
  LongTotal total;
  std::int64_t count = 0;
};

/// Sums each set that `is_doubtful`, and gives it to `settle`. Both may be called on any thread.
void sum_again(const SeriesJob& job, const std::function<bool(const SetPlace&)>& is_doubtful,
               const std::function<void(const SetPlace&, ExactSum&)>& settle);

/// The job's output, as the results of sums.
class SumResults {
 public:
  explicit SumResults(const SeriesJob& job);

  /// From the start of the output.
  [[nodiscard]] std::int64_t offset_of(const SetPlace& place) const;
  [[nodiscard]] bool is_finite(const SetPlace& place) const;
  /// A set with too few elements keeps what it has.
  void write(const SetPlace& place, ExactSum& sum) const;
  /// Finds each result that is not finite again.
  void settle() const;

 private:
  const SeriesJob& job_;
  const Storage& tensor_;
  std::byte* data_;
  /// The bits of an element that are all set if it is not finite.
  std::uint64_t exponent_bits_;
};

/// Takes a sum for a stream, given the offset of its state in the first plane.
using StateSink = std::function<void(std::int64_t offset, ExactSum&)>;

/// Runs a program over axes, and then finds the sums that it left in doubt.
Outcome execute_and_settle(const Program& program, const Addresses& addresses, Executor* executor,
                           const StateSink& take_state = {});

/// How `SplitFold` is to cut the elements: `FoldSettings::split_scale`, and
/// `FoldRequest::is_spread`.
struct Splitting {
  double scale = 1;
  bool is_spread = false;
};

/// It follows from a sample. There is none if the elements seem to be too far apart for that fold,
/// or are too few to repay the sample.
std::optional<Splitting> splitting_for(const SeriesJob& job);

}  // namespace tenfold::cpu
