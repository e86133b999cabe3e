#pragma once

// The graph that every format is read into. Ops carry the names and meanings of ONNX's newest
// opset, but one node, "Reduce", stands for all reductions. Text is borrowed from the model's file.

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/dim.hpp"
#include "graph/tensor.hpp"
#include "tenfold/op.hpp"

namespace tenfold::graph {

/// Subgraphs inside subgraphs. Protobuf's own parser stops at about the same depth.
inline constexpr int kMaxNesting = 32;

/// A dtype; or the name of a type that Tenfold cannot compute with, such as "string"; or unknown.
struct ElementType {
  ElementType() = default;
  ElementType(DType dtype) : name(name_of(dtype)), dtype(dtype) {}
  explicit ElementType(std::string_view foreign) : name(foreign) {}

  [[nodiscard]] bool known() const { return !name.empty(); }
  /// The dtype, or else that of an 8-bit float, whose elements can be read though no node takes
  /// them.
  [[nodiscard]] std::optional<DType> stored_as() const;
  friend bool operator==(const ElementType&, const ElementType&) = default;

  std::string_view name;
  std::optional<DType> dtype;
};

struct Type {
  ElementType element = {};
  /// Nothing if even the rank is unknown.
  std::optional<Shape> shape = {};
};

/// Gives a constant's elements. Weights stay in their file until this is called, and after it too
/// unless they must be decoded.
using Data = std::function<Tensor()>;

Data data_of(const Tensor& tensor);

/// What holds for a value on every run.
struct Fact : Type {
  Data data = {};
  /// The elements of a short integer vector or scalar that is only partly known, such as a shape.
  std::optional<std::vector<Dim>> terms = {};
};

using ValueId = std::uint32_t;
/// An optional input or output that is left out.
inline constexpr ValueId kOmitted = ~ValueId{0};

struct Value {
  enum class Role { computed, input, constant };

  /// Empty for a constant that the file has as an attribute, or does not have yet.
  std::string_view name = {};
  Role role = Role::computed;
  /// What the file says. It may be stale, unless this is an input or a constant.
  Type declared = {};
  /// A constant's elements, or an input's default. Empty if Tenfold cannot read them.
  Data stored = {};
  bool has_default = false;
  /// Something that Tenfold does not interpret refers to it by name.
  bool pinned = false;
  Fact fact = {};
  /// The elements in place of `stored`, if they are 8-bit floats.
  Data stored_float8 = {};

  void store(const ElementType& element, const Data& data) {
    (element.dtype ? stored : stored_float8) = data;
  }
};

struct Reduction {
  enum class Span {
    /// The axes in input 1, as a set. An empty list reduces nothing.
    listed,
    /// The same, but a list that turns out empty at run time means all axes.
    listed_or_all,
    all,
    /// `first_axis` and all after it.
    trailing,
  };

  Op op = Op::sum;
  Span span = Span::listed;
  std::int64_t first_axis = 0;
  bool keepdims = false;
  /// Arg ops give the last of equal elements.
  bool last = false;
  /// The result's type, if that is not the input's.
  std::optional<DType> dtype = {};

  /// How the file spelled it. None of this bears on the meaning.
  bool noop_flag = false;
  /// It leaves `keepdims`, or an arg op's axis, unsaid.
  bool uses_defaults = false;
  bool odd_keepdims = false;
  /// In a function, where each call sets some of the above.
  bool set_by_caller = false;
};

struct Attribute {
  std::string_view name;
  std::variant<std::int64_t, double, std::string_view, std::vector<std::int64_t>,
               std::vector<double>, ElementType>
      value;
};

struct Node;

struct Graph {
  /// The attribute that holds a subgraph, or the name of a function or of the main graph.
  std::string_view label = {};
  std::vector<ValueId> inputs = {};
  std::vector<ValueId> outputs = {};
  /// Each node comes after those that it reads from.
  std::list<Node> nodes = {};

  std::string_view source = {};
  /// It, or a graph inside it, no longer equals `source`.
  bool edited = false;
  /// Named values that edits removed, whose weights and types leave the file with them.
  std::vector<ValueId> removed = {};
};

struct Node {
  /// Nothing if the attribute is absent. Throws if it has another type.
  template <class T>
  [[nodiscard]] std::optional<T> find(std::string_view attribute) const {
    for (const Attribute& candidate : attributes) {
      if (candidate.name != attribute) continue;
      if (const T* value = std::get_if<T>(&candidate.value)) return *value;
      fail_mistyped(attribute);
    }
    return std::nullopt;
  }
  [[nodiscard]] std::int64_t integer(std::string_view attribute, std::int64_t otherwise) const;
  [[nodiscard]] double real(std::string_view attribute, double otherwise) const;
  [[nodiscard]] std::string_view text(std::string_view attribute, std::string_view otherwise) const;
  [[nodiscard]] std::vector<std::int64_t> integers(std::string_view attribute) const;
  [[nodiscard]] ValueId input(std::size_t index) const {
    return index < inputs.size() ? inputs[index] : kOmitted;
  }
  [[noreturn]] static void fail_mistyped(std::string_view attribute);

  /// Empty for an opaque node, whose attributes stay in `source`.
  std::string_view type = {};
  std::vector<ValueId> inputs = {};
  std::vector<ValueId> outputs = {};
  std::vector<Attribute> attributes = {};
  /// Of "Reduce", and of "GlobalLpPool", whose power is no row of the op table.
  Reduction reduction = {};
  std::vector<Graph> subgraphs = {};
  /// Values from around the node that its subgraphs read.
  std::vector<ValueId> captures = {};

  std::string_view name = {};
  /// The op's name in the file.
  std::string_view spelling = {};
  /// It is not the first of the nodes that one of the file's layers became.
  bool continues = false;
  /// Why Tenfold does not run it, where the op's name does not say.
  std::string_view refusal = {};
  /// The node's bytes in the file, which keep all that Tenfold does not interpret.
  std::string_view source = {};
  /// How many of `inputs` the file has as inputs; the rest were attributes.
  std::size_t source_inputs = 0;
  /// `source` no longer gives the op and its attributes, only notes such as the doc string.
  bool rewritten = false;
};

/// The kind of file that a model came from.
struct Origin {
  /// For scripts: "onnx".
  std::string_view format;
  /// For people: "ONNX, opset 18".
  std::string title;
  std::int64_t opset = 0;
};

/// A whole model. All its graphs share one table of values.
struct Module {
  ValueId add(Value value);
  /// A constant without a name.
  ValueId add_constant(const Tensor& tensor);
  /// Gives text a life as long as the module's and its copies'.
  std::string_view keep(std::string text);

  [[nodiscard]] const Fact& fact(ValueId id) const { return values[id].fact; }
  /// "node 'pool' (ReduceMean)", or for one without a name, "the ReduceMean node that gives 'y'".
  [[nodiscard]] std::string describe(const Node& node) const;
  /// "float32 [batch, 384]"
  [[nodiscard]] std::string describe(const Type& type) const;

  Origin origin;
  Graph main;
  /// Bodies that opaque nodes call.
  std::vector<Graph> functions;
  /// References to them stay valid as more are added.
  std::deque<Value> values;
  Symbols symbols;
  /// The nodes of the main graph that fail on every run, by their first output.
  std::map<ValueId, Error> faults;
  /// Constants whose elements are not to be had, each with the error of a run that needs it.
  std::map<ValueId, Error> unreadable;
  /// Whatever the text and the weights are borrowed from.
  std::vector<std::shared_ptr<const void>> storage;
};

/// Calls `visit` for each input that is present, and each capture.
template <class Visitor>
void for_each_read(const Node& node, const Visitor& visit) {
  for (const ValueId id : node.inputs) {
    if (id != kOmitted) visit(id);
  }
  for (const ValueId id : node.captures) visit(id);
}

/// Runs `work`, and puts what `where` gives before the message of any `Error`.
template <class Where, class Work>
decltype(auto) with_context(const Where& where, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error(error.code(), std::string(where()) + ": " + error.what());
  }
}

/// Orders the nodes so that each comes after those it reads from. Throws for a cycle.
void sort_nodes(const Module& module, Graph& graph);

}  // namespace tenfold::graph
