#pragma once

// Runs an order statistic. plan/selection.hpp lists the routes.

#include <string>

#include "core/call.hpp"
#include "cpu/kernel_table.hpp"
#include "plan/selection.hpp"

namespace tenfold::cpu {

/// Immutable once made. The call, which has a selection, must outlive it.
class Selector {
 public:
  /// With `by_digits`, quantiles take that route at any size.
  Selector(const Call& call, const KernelTable& table, bool by_digits = false);

  /// No output overlaps an input. A null executor is the default pool.
  Outcome execute(const Addresses& addresses, Executor* executor) const;
  [[nodiscard]] std::string explain() const;

  [[nodiscard]] bool has_wide_keys() const { return plan::key_bytes(call.input.dtype) == 8; }
  /// How long it takes to select from this many elements, in bytes that a fold would read.
  [[nodiscard]] std::int64_t work_of(std::int64_t elements) const;

  const Call& call;
  const Selection& selection;
  const KernelTable& table;
  plan::SelectionSchedule schedule;
};

}  // namespace tenfold::cpu
