#pragma once

// What OpenVINO's layers mean, as the graph's nodes.

#include "formats/openvino/attributes.hpp"
#include "graph/builder.hpp"

namespace tenfold::openvino {

struct Operation {
  /// Throws if there is none.
  [[nodiscard]] graph::ValueId in(std::size_t input) const;

  std::string_view type;
  /// Such as "opset1"; empty in the legacy IR.
  std::string_view version;
  Attributes data;
  graph::Builder::Values inputs;
  std::size_t outputs;
};

/// The outputs; none for a layer that Tenfold does not know.
graph::Builder::Values translate(graph::Builder& b, const Operation& operation);
/// The same for versions 5 to 7, of which only the reductions are known.
graph::Builder::Values translate_legacy(graph::Builder& b, const Operation& operation);

}  // namespace tenfold::openvino
