#pragma once

#include <array>

#include "graph/axis_set.hpp"
#include "graph/operator.hpp"

namespace tenfold::graph {

/// Lets a kernel be composed of other ops.
class Compute {
 public:
  explicit Compute(const Engine& engine) : engine_(engine) {}

  /// An op that needs no attribute.
  template <std::same_as<Tensor>... Operands>
  Tensor operator()(std::string_view type, const Operands&... operands) const {
    return run_node({.type = type}, std::array{&operands...}, engine_)[0];
  }

  [[nodiscard]] Tensor cast(const Tensor& tensor, DType dtype) const {
    const Node node = {.type = "Cast", .attributes = {{"to", ElementType(dtype)}}};
    return run_node(node, std::array{&tensor}, engine_)[0];
  }

  /// Keeps the axes.
  [[nodiscard]] Tensor reduce(Op op, const Tensor& tensor, AxisSet axes) const {
    const Tensor list = Tensor::integers(axes.list());
    const Node node = {.type = "Reduce", .reduction = {.op = op, .keepdims = true}};
    return run_node(node, std::array{&tensor, &list}, engine_)[0];
  }

 private:
  const Engine& engine_;
};

}  // namespace tenfold::graph
