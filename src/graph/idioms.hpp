#pragma once

// Layers that several formats have and ONNX lacks, as the graph's nodes.

#include "graph/builder.hpp"

namespace tenfold::graph {

/// An infinite bound clips nothing.
ValueId clipped(Builder& b, ValueId x, double low, double high);

ValueId squared_difference(Builder& b, ValueId x, ValueId y);
/// These round toward minus infinity, for floats and integers alike.
ValueId floor_quotient(Builder& b, ValueId x, ValueId y);
ValueId floor_remainder(Builder& b, ValueId x, ValueId y);

/// What a 0 among the extents of a reshape stands for.
enum class Zero { itself, copied_extent };

/// Unlike ONNX's Reshape, it finds the extent that -1 stands for even if another is 0, by leaving
/// the zeros out of both shapes. `extents` is as from `Builder::list`.
ValueId reshape(Builder& b, ValueId x, ValueId extents, Zero zero);

/// Each mask has a bit for each entry of the lists.
struct StridedSlice {
  /// As from `Builder::list`.
  ValueId begins;
  ValueId ends;
  Builder::Integers steps;
  std::uint64_t open_begins;
  std::uint64_t open_ends;
  std::uint64_t ellipses;
  std::uint64_t new_axes;
  std::uint64_t dropped_axes;
};

/// NumPy's basic indexing.
ValueId strided_slice(Builder& b, ValueId x, const StridedSlice& slice);

}  // namespace tenfold::graph
