// Raises a whole model's opset. Most new versions of an op only add types or optional attributes,
// so their nodes stay as the bytes that they were.

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "formats/onnx/onnx.hpp"
#include "formats/onnx/schema.hpp"
#include "formats/onnx/signatures.hpp"
#include "formats/onnx/spelling.hpp"
#include "formats/onnx/wire.hpp"
#include "graph/compute.hpp"

namespace tenfold::onnx {
namespace {

using graph::kOmitted;
using graph::Module;
using graph::Node;

/// Before this one, the arithmetic ops broadcast by other rules.
constexpr std::int64_t kOldestRaised = 7;

enum class Remedy : std::uint8_t { respell, none };

/// An opset at which old nodes of some ops stop being valid, or come to mean something else.
struct Change {
  std::string_view op_types;
  std::int64_t opset;
  Remedy remedy;
  /// Those that went, or whose values changed. If there are any, a node with none is not affected.
  std::string_view attributes = {};
};

// The tests check this table against ONNX's schemas.
constexpr auto kChanges = std::to_array<Change>({
    {"BatchNormalization", 9, Remedy::respell, "spatial"},
    {"Scan Upsample", 9, Remedy::none},
    {"Upsample", 10, Remedy::none},
    {"Slice", 10, Remedy::respell, "starts ends axes"},
    {"TopK", 10, Remedy::respell, "k"},
    {"Clip", 11, Remedy::respell, "min max"},
    {"Pad", 11, Remedy::respell, "pads value"},
    {"OneHot Resize Scatter", 11, Remedy::none},
    {"Dropout", 12, Remedy::respell, "ratio"},
    {"ReduceSum Squeeze Unsqueeze", 13, Remedy::respell, "axes"},
    {"Split", 13, Remedy::respell, "split"},
    {"Softmax LogSoftmax", 13, Remedy::respell},
    {"Hardmax", 13, Remedy::none},
    {"RoiAlign", 16, Remedy::none},
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
     "ReduceSumSquare",
     18, Remedy::respell, "axes"},
    {"Split", 18, Remedy::respell},
    {"DFT", 20, Remedy::none},
    {"GridSample", 20, Remedy::none, "mode"},
    {"GroupNormalization", 21, Remedy::none},
});

bool has_any(const Node& node, std::string_view names) {
  for (Fields field(node.source); field.next(NodeField::attribute);) {
    if (lists(names, bytes_in(field.bytes(), AttributeField::name))) return true;
  }
  return false;
}

class Raiser {
 public:
  Raiser(Module& module, std::int64_t from, std::int64_t to)
      : module_(module), from_(from), to_(to) {}

  /// Whether anything in it was re-spelled.
  bool raise(graph::Graph& graph) {
    read_.insert(graph.outputs.begin(), graph.outputs.end());
    for (const Node& node : graph.nodes)
      graph::for_each_read(node, [&](graph::ValueId id) { read_.insert(id); });
    for (Node& node : graph.nodes) {
      check_interrupt();
      for (graph::Graph& subgraph : node.subgraphs) graph.edited = raise(subgraph) || graph.edited;
      if (!is_default_domain(bytes_in(node.source, NodeField::domain))) continue;
      graph::with_context([&] { return module_.describe(node); }, [&] { raise(node); });
      graph.edited = graph.edited || node.rewritten;
    }
    return graph.edited;
  }

 private:
  [[nodiscard]] bool passes(std::int64_t opset) const { return from_ < opset && opset <= to_; }

  [[noreturn]] static void refuse(std::int64_t opset) {
    fail(ErrorCode::unsupported_op,
         "its op changed at opset {}, and Tenfold cannot re-spell this node; {}export the model "
         "again at a later opset",
         opset, opset > kOldestWrittenOpset ? "stay below that, or " : "");
  }

  void raise(Node& node) {
    if (passes(10) && node.spelling == "Dropout" && node.outputs.size() > 1) {
      // Its mask became bool, which nothing that reads or declares it would expect.
      const graph::ValueId mask = node.outputs[1];
      if (mask != kOmitted &&
          (read_.contains(mask) || module_.values[mask].declared.element.known()))
        refuse(10);
    }
    // Two versions took away only one value of an attribute, and the outputs of training.
    if (passes(13) && node.spelling == "Resize" &&
        node.source.find("tf_half_pixel_for_nn") != std::string_view::npos)
      refuse(13);
    if (passes(14) && node.spelling == "BatchNormalization" && node.outputs.size() > 1) refuse(14);
    for (const Change& change : kChanges) {
      if (!passes(change.opset) || !lists(change.op_types, node.spelling)) continue;
      if (!change.attributes.empty() && !has_any(node, change.attributes)) continue;
      if (change.remedy == Remedy::none || node.type.empty() || !respell(node, change))
        refuse(change.opset);
    }
  }

  /// The graph has the old attributes as inputs already.
  bool respell(Node& node, const Change& change) {
    if (node.type == "BatchNormalization" && node.integer("spatial", 1) != 1) return false;
    if (const auto value = node.find<double>("value"); value && node.type == "Pad") {
      node.inputs.resize(2);
      node.inputs.push_back(module_.add_constant(graph::Tensor::scalar(*value)));
    }
    if ((node.type == "Clip" || node.type == "Pad") && !cast_scalars(node)) return false;
    if (change.opset == 18 && node.type == "Split" && node.input(1) == kOmitted)
      node.attributes.push_back({"num_outputs", std::ssize(node.outputs)});
    std::erase_if(node.attributes, [&](const graph::Attribute& attribute) {
      return lists(change.attributes, attribute.name);
    });
    node.rewritten = true;
    return spell(module_, node, to_).has_value();
  }

  /// As inputs, bounds and fills must have the type of the data.
  bool cast_scalars(Node& node) {
    const graph::Engine engine;
    const std::optional<DType> dtype = module_.fact(node.inputs[0]).element.dtype;
    for (graph::ValueId& id : std::span(node.inputs).subspan(node.type == "Pad" ? 2 : 1)) {
      if (id == kOmitted) continue;
      if (!dtype || !module_.values[id].stored) return false;
      id = module_.add_constant(graph::Compute(engine).cast(module_.values[id].stored(), *dtype));
    }
    return true;
  }

  Module& module_;
  std::int64_t from_;
  std::int64_t to_;
  std::unordered_set<graph::ValueId> read_;
};

}  // namespace

void raise_opset(Document& document, Module& module, std::int64_t opset) {
  if (opset == document.opset) return;
  check_written_opset(opset);
  if (opset < document.opset || document.opset < kOldestRaised) {
    fail(ErrorCode::invalid_argument,
         "it has opset {}, and Tenfold only raises an opset, from {} or later; `convert` writes "
         "any opset of a model that Tenfold can run",
         document.opset, kOldestRaised);
  }
  if (!module.functions.empty()) {
    fail(ErrorCode::unsupported_op,
         "the function {} has an opset of its own, and its body is never changed; inline it first",
         in_quotes(module.functions[0].label));
  }
  Raiser(module, document.opset, opset).raise(module.main);
  if (document.ir_version < kSeparateInitializersIr) {
    for (Fields field(module.main.source); field.next(GraphField::initializer);)
      document.listed_constants.insert(bytes_in(field.bytes(), TensorField::name));
    module.main.edited = true;
  }
  document.opset = module.origin.opset = opset;
  document.ir_version = std::max(document.ir_version, ir_version_of(opset));
  document.is_raised = true;
  module.origin.title = formatted("ONNX, opset {}", opset);
}

}  // namespace tenfold::onnx
