#pragma once

// Chooses the nodes that Tenfold runs, and says why it leaves the other reductions.

#include <functional>
#include <limits>

#include "recipe.hpp"

namespace tenfold::plugin {

struct Group {
  /// The first gives the result.
  std::vector<const graph::Node*> nodes;
  Recipe recipe;
};

/// What a runtime does that Tenfold must not spoil.
struct Habits {
  /// Between its own nodes it holds float16 values as float32, and models rely on that range.
  bool widens_float16 = false;
  /// It fuses written-out norms over the last axes after the plugin has chosen.
  bool fuses_norms_later = false;
  /// How many groups of several nodes it takes. The reductions of any more are taken one by one.
  std::size_t most_patterns = std::numeric_limits<std::size_t>::max();
  /// Why the runtime had better keep all of a group's nodes; empty if it had not.
  std::function<std::string_view(const Group&)> objection = {};
};

struct Declined {
  const graph::Node* node;
  std::string_view reason;
};

struct Partition {
  /// They do not overlap.
  std::vector<Group> groups;
  /// Each reduction that is in no group.
  std::vector<Declined> declined;
};

/// Of the main graph.
Partition partition(const graph::Module& module, const Habits& habits);

/// For a "Reduce", "TopK" or "CumSum" node, whose result has this dtype. It reads all that it needs
/// at run time.
Recipe recipe_of_lone(const graph::Module& module, const graph::Node& node, DType dtype);

/// A line of JSON for each group and each declined node, with their names as the runtime has them.
std::string line_of(const Group& group);
std::string line_of(const Declined& declined);

}  // namespace tenfold::plugin
