#pragma once

#include <string_view>

#include "graph/graph.hpp"

namespace tenfold::tflite {

/// Whether the bytes have TFLite's file identifier.
bool is_marked(std::string_view bytes);

/// Fills an empty module, which then borrows from `bytes`. Later subgraphs become its functions.
void read(std::string_view bytes, graph::Module& module);

}  // namespace tenfold::tflite
