#pragma once

// What a runtime answers where the formats leave it open, and the engine would answer otherwise.

#include <functional>
#include <optional>

#include "graph/tensor.hpp"
#include "tenfold/op.hpp"

namespace tenfold::plugin {

/// Both runtimes make the mean of nothing 0, and saturate integer results. They differ in these.
struct Conventions {
  /// The maximum and the minimum of no floats are the type's finite limits, and not infinities.
  bool has_finite_identities = false;
  bool wraps_int32_products = false;

  /// The result for an empty set, of rank 0. Nothing if the engine's is the runtime's.
  [[nodiscard]] std::optional<graph::Tensor> of_nothing(Op op, DType dtype) const;

  /// Whether the result must come from `saturate`.
  [[nodiscard]] bool saturates(Op op, DType dtype) const;
};

/// Fills a dense output of integers. `reduce` writes the same results to any view.
void saturate(Op op, const MutableView& output,
              const std::function<void(const MutableView&, bool wrap)>& reduce);

}  // namespace tenfold::plugin
