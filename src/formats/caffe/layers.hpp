#pragma once

// What Caffe's layers mean, as the graph's nodes.

#include "formats/caffe/field.hpp"
#include "graph/builder.hpp"

namespace tenfold::caffe {

struct Operation {
  /// The layer's own block of parameters. Throws if it or the layer has a field that Caffe does
  /// not.
  [[nodiscard]] const Field& parameters(std::string_view block,
                                        const std::vector<std::string_view>& known) const;
  /// Throws unless there is exactly one.
  [[nodiscard]] graph::ValueId bottom() const;

  std::string_view type;
  const Field& layer;
  graph::Builder::Values bottoms;
  std::size_t tops;
};

/// The tops; none for a layer that Tenfold does not run.
graph::Builder::Values translate(graph::Builder& b, const Operation& operation);

/// The shape of a common layer that is not run, since the file declares none.
std::optional<graph::Shape> shape_of_top(const graph::Builder& b, const Operation& operation);

}  // namespace tenfold::caffe
