#pragma once

// Builds a graph a layer at a time, for formats whose layers each stand for several of its nodes.
// Facts are inferred as it goes, so that a translation can ask for them.

#include <unordered_map>

#include "core/fail.hpp"
#include "graph/graph.hpp"

namespace tenfold::graph {

/// Leaves the layer that is being translated opaque, and says why.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> text, Args&&... args) {
  fail(ErrorCode::unsupported_op, text, std::forward<Args>(args)...);
}

/// Negative extents are unknown. Throws for a rank or a size past the limits.
Type declared_type(ElementType element, std::span<const std::int64_t> extents);

class UniqueNames {
 public:
  /// `wish` itself the first time, and then with "_2", "_3" and so on.
  std::string take(std::string_view wish);

 private:
  std::unordered_map<std::string, std::size_t> counts_;
};

struct Layer {
  struct Output {
    std::string_view name;
    Type declared = {};
  };

  std::string_view name;
  std::string_view spelling;
  std::vector<ValueId> inputs;
  std::vector<Output> outputs;
  /// Only an opaque layer keeps them.
  std::vector<Graph> subgraphs = {};
};

class Builder {
 public:
  using Values = std::vector<ValueId>;
  using Integers = std::vector<std::int64_t>;

  Builder(Module& module, Graph& graph) : module_(module), graph_(graph) {}

  ValueId input(std::string_view name, const Type& type);
  /// `data` is empty if Tenfold cannot read it.
  ValueId constant(std::string_view name, const Type& type, const Data& data);
  /// A constant without elements. A run that needs it fails with `reason`.
  ValueId unreadable(std::string_view name, const Type& type, const Error& reason);
  /// `translate` adds nodes, and gives the layer's outputs. If it gives none or refuses, the layer
  /// is opaque.
  Values layer(Layer layer, const std::function<Values()>& translate);
  void output(ValueId id, std::string_view name);
  /// Makes the names unique. Inputs have the first right to theirs, and outputs the next.
  void finish();

  // For translations.

  [[nodiscard]] Module& module() const { return module_; }
  [[nodiscard]] const Fact& fact(ValueId id) const { return module_.fact(id); }
  /// These refuse if it is not known.
  [[nodiscard]] DType dtype(ValueId id) const;
  [[nodiscard]] const Shape& shape(ValueId id) const;
  [[nodiscard]] std::int64_t rank(ValueId id) const { return std::ssize(shape(id)); }
  [[nodiscard]] Integers numbers(ValueId id, std::string_view what) const;
  /// An input of one integer, as the attribute "axis".
  [[nodiscard]] Attribute axis_in(ValueId id) const;

  Values add(Node node, std::size_t outputs);
  ValueId add(std::string_view type, Values inputs, std::vector<Attribute> attributes = {});
  ValueId reduce(const Reduction& reduction, ValueId x, ValueId axes = kOmitted);
  ValueId cumsum(ValueId x, ValueId axis, bool exclusive, bool reverse) {
    return add("CumSum", {x, axis},
               {{"exclusive", std::int64_t{exclusive ? 1 : 0}},
                {"reverse", std::int64_t{reverse ? 1 : 0}}});
  }
  /// The last node still shows in reports, but is not run.
  void refuse_last(std::string reason) {
    graph_.nodes.back().refusal = module_.keep(std::move(reason));
  }

  ValueId integers(const Integers& values) {
    return module_.add_constant(Tensor::integers(values));
  }
  ValueId scalar(double value, DType dtype) {
    return module_.add_constant(Tensor::scalar(value, dtype));
  }
  /// `x` itself if it has that type.
  ValueId cast(ValueId x, DType dtype);
  /// Integers of any type and shape, as a vector of int64.
  ValueId list(ValueId x);
  /// A binary op whose second operand is a number, in the type of `x`.
  ValueId with(std::string_view type, ValueId x, double number) {
    return add(type, {x, scalar(number, dtype(x))});
  }

 private:
  Module& module_;
  Graph& graph_;
  /// The layer that is being translated, and how many nodes came before it.
  const Layer* layer_ = nullptr;
  std::size_t nodes_before_ = 0;
};

}  // namespace tenfold::graph
