#pragma once

#include <string_view>

#include "graph/graph.hpp"

namespace tenfold::caffe {

/// Fills an empty module from a network's prototxt, as it is in the test phase.
void read(std::string_view text, graph::Module& module);

}  // namespace tenfold::caffe
