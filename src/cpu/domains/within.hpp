#pragma once

// Runs windows, prefixes, a decay or a normalisation with each group as a series of its own. Groups
// of one size are gathered side by side, and are then an ordinary call, whose results go back to
// their places. So this knows nothing of the statistic, nor of the domain.

#include <string>

#include "cpu/kernel_table.hpp"
#include "plan/series.hpp"

namespace tenfold::cpu {

/// Immutable once made. The call must outlive it.
class WithinProgram {
 public:
  WithinProgram(const Call& call, const KernelTable& table);

  /// No output overlaps an input, unless it is the input of a normalisation itself. A null executor
  /// is the default pool.
  Outcome execute(const Addresses& addresses, Executor* executor) const;
  [[nodiscard]] std::string explain() const;

 private:
  const Call& call_;
  const KernelTable& table_;
  Series groups_;
  plan::SeriesSchedule schedule_;
};

}  // namespace tenfold::cpu
