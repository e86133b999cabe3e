#pragma once

// The ops that Tenfold knows. Each has one shape rule, which serves before a run, on what is known,
// and during it, to check the operands and size the results. Some also have a kernel.

#include <limits>
#include <span>

#include "graph/graph.hpp"
#include "tenfold/reduce.hpp"

namespace tenfold::graph {

/// The longest list of axes or extents, and the largest tensor that inference computes.
inline constexpr std::int64_t kMaxListLength = 256;

/// The elements of an integer vector or scalar, as far as they are known. Nothing if not even their
/// number is, or if there are more than `limit`.
std::optional<std::vector<Dim>> terms_of(const Fact& fact, std::int64_t limit = kMaxListLength);
/// The same, if all are numbers.
std::optional<std::vector<std::int64_t>> known_list(const Fact& fact);
/// Of an input, which is an empty list if it is omitted.
std::optional<std::vector<std::int64_t>> known_list(const Module& module, ValueId id);

/// The number of elements, if the shape is wholly known. Throws if it overflows.
std::optional<std::int64_t> count_of(const Type& type);

/// What a shape rule reads and fills in. A rule throws only for what would fail on every run.
struct Site {
  Site(const Node& node, Symbols& symbols);

  [[nodiscard]] bool has(std::size_t input) const {
    return input < inputs.size() && inputs[input] != nullptr;
  }
  [[nodiscard]] const Fact& in(std::size_t input) const { return *inputs[input]; }
  Fact& out(std::size_t output = 0) { return outputs[output]; }

  /// `terms_of` an input that must be a list of integers; `what` it lists is for the message.
  [[nodiscard]] std::optional<std::vector<Dim>> list(std::size_t input, std::string_view what,
                                                     std::int64_t limit = kMaxListLength) const;
  /// The same, if every element is known.
  [[nodiscard]] std::optional<std::vector<std::int64_t>> numbers(std::size_t input,
                                                                 std::string_view what) const;
  /// The type that the inputs from `first` to before `end` must share.
  [[nodiscard]] ElementType common_element(
      std::size_t first = 0, std::size_t end = std::numeric_limits<std::size_t>::max()) const;

  const Node& node;
  Symbols& symbols;
  /// Null where omitted.
  std::vector<const Fact*> inputs;
  /// At least `kOutputRoom`, so that a rule need not ask which optional outputs the node has.
  std::vector<Fact> outputs;
  static constexpr std::size_t kOutputRoom = 3;
};

/// How a run computes.
struct Engine {
  /// Reduce with the reference implementation, and compose the normalisations from their parts.
  bool reference = false;
  Executor* executor = &default_executor();
};

/// What a kernel reads and fills in. The shape rule has passed on these operands.
struct Call {
  [[nodiscard]] const Tensor& in(std::size_t input) const { return *inputs[input]; }
  [[nodiscard]] DType dtype(std::size_t output = 0) const;
  [[nodiscard]] Dims shape(std::size_t output = 0) const;
  [[nodiscard]] Tensor allocate() const { return Tensor::allocate(dtype(), shape()); }
  [[nodiscard]] Executor& executor() const { return *engine.executor; }

  const Node& node;
  const Site& site;
  const Engine& engine;
  std::span<const Tensor* const> inputs;
  /// In order. A kernel may give more than the node asks for.
  std::vector<Tensor> outputs = {};
};

struct Operator {
  static constexpr std::size_t kAny = std::numeric_limits<std::size_t>::max();

  std::string_view type;
  /// The first `required` inputs may not be omitted; with `allowed` at `kAny`, none may.
  std::size_t required;
  std::size_t allowed;
  void (*rule)(Site&);
  /// Null for an op that the interpreter does not run.
  void (*kernel)(Call&) = nullptr;
};

/// Null for an op that Tenfold does not know.
const Operator* find_operator(std::string_view type);

/// Checks the number of inputs, applies the rule, and checks the results against the limits.
void apply_rule(const Operator& op, Site& site);

/// Runs a node whose op has a kernel. Omitted inputs are null. Gives at least the node's outputs.
std::vector<Tensor> run_node(const Node& node, std::span<const Tensor* const> inputs,
                             const Engine& engine);

/// "CumSum", into memory of the caller's.
void run_cumsum(const Tensor& input, std::size_t axis, bool reverse, bool exclusive,
                const MutableView& output, const Engine& engine);

/// Counts a negative axis from the end. Throws if it is out of range.
std::size_t wrap_axis(std::int64_t axis, std::size_t rank);

/// NumPy's broadcasting. Throws if the shapes cannot meet.
Shape broadcast(const Shape& a, const Shape& b, const Symbols& symbols);

}  // namespace tenfold::graph
