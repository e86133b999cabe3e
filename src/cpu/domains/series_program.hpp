#pragma once

// Runs a call that has a domain, or that runs over axes on its folds. drivers.hpp lists the ways.

#include <memory>
#include <string>

#include "cpu/domains/bin_finder.hpp"
#include "cpu/kernel_table.hpp"
#include "plan/series.hpp"

namespace tenfold::cpu {

/// Immutable once made. The call must outlive it.
class SeriesProgram {
 public:
  SeriesProgram(const Call& call, const KernelTable& table);

  /// No output overlaps an input. A null executor is the default pool.
  Outcome execute(const Addresses& addresses, Executor* executor) const;
  [[nodiscard]] std::string explain() const;

  const Call& call;
  Series series;
  const KernelTable& table;
  plan::SeriesSchedule schedule;
  /// Null unless the sets are bins.
  std::shared_ptr<const BinFinder> bins;
};

}  // namespace tenfold::cpu
