#pragma once

// A recipe as the text in an op's attribute. It is kept in OpenVINO's cache of compiled models, and
// is no format for users' files: another version of it is refused.

#include "shared/recipe.hpp"

namespace tenfold::openvino {

struct Stored {
  /// One of the op's inputs or outputs, as the model had it.
  struct Value {
    graph::ValueId id;
    DType dtype;
    /// -1 for a dynamic extent, and nothing for a dynamic rank.
    std::optional<std::vector<std::int64_t>> shape = {};
  };

  static Stored from_text(std::string_view text);
  [[nodiscard]] std::string to_text() const;

  plugin::Recipe recipe;
  std::vector<Value> inputs = {};
  std::vector<Value> outputs = {};
};

}  // namespace tenfold::openvino
