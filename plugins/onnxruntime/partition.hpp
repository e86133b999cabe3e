#pragma once

#include "recipe.hpp"

namespace tenfold::ort {

struct Group {
  std::vector<const graph::Node*> nodes;
  Recipe recipe;
};

/// The nodes of the main graph that Tenfold should run, in groups that do not overlap.
std::vector<Group> partition(const graph::Module& module);

}  // namespace tenfold::ort
