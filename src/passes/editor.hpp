#pragma once

#include <functional>

#include "passes/match/matcher.hpp"

namespace tenfold::passes {

/// What the format that will be written can say.
class Vocabulary {
 public:
  virtual ~Vocabulary() = default;

  /// The format's name for a new node, if it has a way to write it.
  [[nodiscard]] virtual std::optional<std::string_view> spelling_of(const graph::Module& module,
                                                                    const Node& node) const = 0;
  /// Whether the format's usual runtime has a kernel for a node that it can write.
  [[nodiscard]] virtual bool runs(const graph::Module& module, const Node& node) const = 0;
  /// The first opset that has an op, if that is later than the model's.
  [[nodiscard]] virtual std::optional<std::int64_t> later_opset_with(
      std::string_view op_type) const = 0;
};

/// Changes one graph, and keeps its index true.
class Editor : public Matcher {
 public:
  Editor(graph::Module& module, graph::Graph& graph, const Vocabulary& vocabulary)
      : Matcher(module, graph), module_(module), graph_(graph), vocabulary_(vocabulary) {}

  /// Calls `visit` with the value of each node that has one output, in order. It may replace that
  /// value by a `Rewrite`, whose nodes are then visited in turn.
  void sweep(const std::function<void(ValueId)>& visit);

  [[nodiscard]] const graph::Module& module() const { return module_; }
  [[nodiscard]] std::size_t rewrites() const { return rewrites_; }

 private:
  friend class Rewrite;

  /// Puts `nodes` in place of the visited node. With none, its readers get `result` instead.
  void replace(std::list<Node> nodes, ValueId result);
  void remove_unread(std::vector<ValueId> released);

  graph::Module& module_;
  graph::Graph& graph_;
  const Vocabulary& vocabulary_;
  std::list<Node>::iterator visited_;
  std::list<Node>::iterator next_;
  /// Readers all come later, so each is redirected when the sweep reaches it.
  std::unordered_map<ValueId, ValueId> redirects_;
  std::size_t rewrites_ = 0;
};

/// A replacement for the value that a sweep is visiting. Nothing changes unless `commit` succeeds.
class Rewrite {
 public:
  explicit Rewrite(Editor& editor)
      : editor_(editor), values_before_(editor.module_.values.size()) {}
  ~Rewrite();
  Rewrite(const Rewrite&) = delete;
  Rewrite& operator=(const Rewrite&) = delete;

  ValueId add(Node node);
  ValueId add(std::string_view type, std::vector<ValueId> inputs,
              std::vector<graph::Attribute> attributes = {});
  ValueId constant(const graph::Tensor& tensor) { return editor_.module_.add_constant(tensor); }
  ValueId integers(const std::vector<std::int64_t>& values) {
    return constant(graph::Tensor::integers(values));
  }
  /// Of the dtype of `like`.
  ValueId scalar(double value, ValueId like);

  ValueId reduce(const Reducer& reducer);
  /// Of the reduced axes, only those in `dropped` go.
  ValueId reduce(Reducer reducer, AxisSet dropped);
  /// These give `x` itself for no axes.
  ValueId squeeze(ValueId x, AxisSet axes);
  ValueId unsqueeze(ValueId x, AxisSet axes);

  /// Lets a node stay as unrunnable as the one that it replaces was.
  void keep_op() { keeps_op_ = true; }

  /// False if the result's type is not the old one's, or the format cannot write or run a node.
  /// What only the old node needed goes with it.
  bool commit(ValueId result);

 private:
  Editor& editor_;
  std::list<Node> nodes_;
  std::size_t values_before_;
  bool keeps_op_ = false;
  bool committed_ = false;
};

}  // namespace tenfold::passes
