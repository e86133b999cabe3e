#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "graph/graph.hpp"

namespace tenfold::graph {

/// Some of the axes of a tensor of known rank.
struct AxisSet {
  static AxisSet from(std::size_t first, std::size_t rank) {
    const auto below = [](std::size_t count) { return (std::uint64_t{1} << count) - 1; };
    return {static_cast<std::uint32_t>(below(rank) & ~below(first)), rank};
  }

  [[nodiscard]] bool has(std::size_t axis) const { return (mask >> axis & 1U) != 0; }
  [[nodiscard]] bool empty() const { return mask == 0; }
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(std::popcount(mask)); }
  [[nodiscard]] std::size_t first() const {
    return static_cast<std::size_t>(std::countr_zero(mask));
  }
  /// Not empty, and holding every axis after its first.
  [[nodiscard]] bool trailing() const { return !empty() && *this == from(first(), rank); }
  [[nodiscard]] AxisSet others() const { return {from(0, rank).mask & ~mask, rank}; }
  void add(std::size_t axis) { mask |= 1U << axis; }

  /// In ascending order.
  [[nodiscard]] std::vector<std::int64_t> list() const {
    std::vector<std::int64_t> axes;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (has(axis)) axes.push_back(static_cast<std::int64_t>(axis));
    }
    return axes;
  }
  [[nodiscard]] Shape pick(const Shape& shape) const {
    Shape picked;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (has(axis)) picked.push_back(shape[axis]);
    }
    return picked;
  }
  [[nodiscard]] Shape reduce(Shape shape, bool keepdims) const {
    if (!keepdims) return others().pick(shape);
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (has(axis)) shape[axis] = 1;
    }
    return shape;
  }

  friend bool operator==(const AxisSet&, const AxisSet&) = default;

  std::uint32_t mask = 0;
  std::size_t rank = 0;
};

/// The axes of a reduction, given its input's rank and, if it has one, its list of axes. Nothing if
/// they are not known. Throws for an axis out of range.
std::optional<AxisSet> reduced_axes(const Reduction& reduction, std::size_t rank, const Fact* axes);

/// The same for a node of an inferred module; nothing too if an axis is out of range.
std::optional<AxisSet> reduced_axes(const Module& module, const Node& node);

/// Whether a reduction reduces no axis, whatever its input's rank.
bool lists_no_axes(const Module& module, const Node& node);

/// The axes of "Softmax", "LayerNormalization" and their kin. Throws for one out of range.
AxisSet normalized_axes(const Node& node, std::size_t rank);

/// For each axis of a "Transpose" node's result, the input's axis. Throws unless each is named
/// once.
std::vector<std::int64_t> permutation_of(const Node& transpose, std::size_t rank);

}  // namespace tenfold::graph
