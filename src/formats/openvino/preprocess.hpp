#pragma once

// The <pre-process> element, which subtracts a mean from each channel of one input.

#include "formats/openvino/weights.hpp"

namespace tenfold::openvino {

struct PreProcess {
  struct Input {
    std::string_view layer;
    /// What the other layers read.
    graph::ValueId* value;
  };

  /// Puts the centred input in the place of the one that the element refers to. `inputs` are in
  /// the file's order.
  void apply(graph::Builder& b, std::vector<Input> inputs) const;

  pugi::xml_node element;
  Weights& weights;
  bool legacy;
};

}  // namespace tenfold::openvino
