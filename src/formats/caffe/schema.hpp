#pragma once

// Which fields BVLC's Caffe has. Its forks add their own, whose effect Tenfold cannot know.

#include "formats/caffe/field.hpp"

namespace tenfold::caffe {

/// A message, and the fields that Tenfold knows it to have.
struct Known {
  /// The first field that is not known; null if there is none.
  [[nodiscard]] const Field* foreign() const;
  /// Throws for a field that is one letter away from a known one that the message lacks.
  void check_spelling() const;

  const Field& message;
  std::vector<std::string_view> fields;
};

/// Throws if the message is a solver.
Known known_in_network(const Field& network);
Known known_in_layer(const Field& layer);
/// Of the block that belongs to the type, such as reduction_param. Caffe ignores the others.
Known known_in_parameters(std::string_view type, const Field& layer);

}  // namespace tenfold::caffe
