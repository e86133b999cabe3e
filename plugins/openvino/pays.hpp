#pragma once

#include <unordered_set>

#include "shared/partition.hpp"

namespace tenfold::openvino {

/// Knows where a custom op is faster than OpenVINO's own. `make bench-extension` measures it.
class Payoff {
 public:
  explicit Payoff(const graph::Module& module);

  /// Empty if the group pays.
  [[nodiscard]] std::string_view why_not(const plugin::Group& group) const;

 private:
  const graph::Module& module_;
  /// The values that OpenVINO would hold in its convolutions' layout.
  std::unordered_set<graph::ValueId> in_blocked_layout_;
};

}  // namespace tenfold::openvino
