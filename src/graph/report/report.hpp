#pragma once

// What `tenfold inspect` shows of an inferred module.

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/graph.hpp"

namespace tenfold::graph {

/// A spelling that some engines misread.
struct Flag {
  std::string_view name;
  std::string_view meaning;
};

/// One reduction.
struct Finding {
  const Node* node;
  /// Empty in the main graph; otherwise such as "loop/body" or "function Norm".
  std::string scope;
  std::string_view op;
  Type input;
  Type output;
  /// Sorted, distinct and not negative. Nothing if they or the rank are unknown.
  std::optional<std::vector<std::int64_t>> axes;
  /// As the file lists them. Nothing if it has no list, or none that is known.
  std::optional<std::vector<std::int64_t>> listed_axes;
  Dim bytes_read;
  std::vector<Flag> flags;
  /// The formula that it is part of, such as "layer_norm"; or empty.
  std::string_view pattern = {};
};

struct Report {
  Report(const Module& module, const std::unordered_map<const Node*, std::string_view>& patterns);

  const Module& module;
  /// Those of the module, and the products in `bytes_read`.
  Symbols symbols;
  std::vector<Finding> findings;
  /// With those in subgraphs and functions.
  std::size_t nodes = 0;
};

/// Whether it is one that lists its axes, and no normalisation.
bool is_reduction(const Node& node);

/// The node's name, or for want of one its first output's.
std::string_view label_of(const Module& module, const Node& node);

/// "[1, 2]", "all", "2 on" or "at run time".
std::string axes_text(const Finding& finding);

std::string to_text(const Report& report);
std::string to_json(const Report& report);
std::string to_dot(const Report& report);

}  // namespace tenfold::graph
