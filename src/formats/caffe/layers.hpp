#pragma once

// What Caffe's layers mean, as the graph's nodes.

#include "formats/caffe/schema.hpp"
#include "graph/builder.hpp"

namespace tenfold::caffe {

struct Operation {
  /// The layer's own block of parameters.
  [[nodiscard]] const Field& parameters() const { return known_in_parameters(type, layer).message; }
  /// Throws unless there is exactly one.
  [[nodiscard]] graph::ValueId bottom() const;

  std::string_view type;
  const Field& layer;
  graph::Builder::Values bottoms;
  std::size_t tops;
  bool training;
};

/// The tops; none for a layer that Tenfold does not run.
graph::Builder::Values translate(graph::Builder& b, const Operation& operation);

/// The shape of a common layer that is not run, since the file declares none.
std::optional<graph::Shape> shape_of_top(const graph::Builder& b, const Operation& operation);

}  // namespace tenfold::caffe
