#pragma once

#include <optional>
#include <vector>

#include "graph/graph.hpp"

namespace tenfold::plugin {

/// What the matcher could see of a pattern's input: its shape, and its elements if it is one number
/// or a list of integers. `SessionOptions.add_initializer` replaces a constant only after the
/// patterns are chosen, and no call tells a plugin of that, so each run must look for itself.
class Assumption {
 public:
  /// It keeps nothing that the fact borrows.
  explicit Assumption(const graph::Fact& fact);

  [[nodiscard]] bool holds_for(const graph::Tensor& tensor) const;

 private:
  std::optional<graph::Shape> shape_;
  std::optional<std::vector<graph::Dim>> integers_;
  std::optional<std::uint64_t> number_;
};

}  // namespace tenfold::plugin
