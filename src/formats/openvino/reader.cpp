#include <algorithm>

#include "formats/openvino/layers.hpp"
#include "formats/openvino/openvino.hpp"
#include "formats/openvino/preprocess.hpp"
#include "formats/openvino/wiring.hpp"
#include "graph/operator.hpp"

namespace tenfold::openvino {
namespace {

namespace fs = std::filesystem;
using graph::Builder;
using graph::ValueId;

/// The first of a port's names, in which a comma is escaped; or `preferred`, if that is among them.
std::string name_among(std::string_view names, std::string_view preferred) {
  std::vector<std::string> all = {""};
  for (std::size_t at = 0; at < names.size(); ++at) {
    if (names[at] == ',') {
      all.emplace_back();
    } else {
      all.back() += names[names.substr(at, 2) == "\\," ? ++at : at];
    }
  }
  return all[0].empty() || std::ranges::count(all, preferred) > 0 ? std::string(preferred) : all[0];
}

class Reader {
 public:
  Reader(const std::optional<fs::path>& path, graph::Module& module, bool legacy)
      : weights_(path), module_(module), legacy_(legacy) {}

  void read_graph(pugi::xml_node element, graph::Graph& graph, int depth) {
    if (depth > graph::kMaxNesting)
      fail(ErrorCode::limit_exceeded, "its subgraphs are nested over {} deep", graph::kMaxNesting);
    using enum Wiring::Kind;
    const Wiring wiring(element, !legacy_ ? current : depth > 0 ? legacy_body : legacy);
    Builder b(module_, graph);
    std::vector<Builder::Values> values(wiring.layers.size());
    std::vector<bool> is_read;
    const auto read = [&](std::size_t index) {
      const Wired& layer = wiring.layers[index];
      Builder::Values inputs;
      for (const auto [from, output] : layer.sources) {
        inputs.push_back(from == Wired::kLoose
                             ? b.input("", type_of(layer, layer.inputs[inputs.size()], {}))
                             : values[from][output]);
      }
      is_read.resize(module_.values.size());
      for (const ValueId id : inputs) is_read[id] = true;
      values[index] = read_layer(b, layer, inputs, depth);
    };
    const auto first_reader = std::ranges::find_if(
        wiring.order, [&](std::size_t index) { return !wiring.layers[index].sources.empty(); });
    std::for_each(wiring.order.begin(), first_reader, read);
    if (depth == 0) pre_process(b, element.child("pre-process"), wiring, values);
    std::for_each(first_reader, wiring.order.end(), read);
    is_read.resize(module_.values.size());
    for (std::size_t index = 0; index < values.size(); ++index) {
      const Wired& layer = wiring.layers[index];
      const Attributes attributes = {layer.element};
      if (attributes.text("type") == "Result" && !legacy_) {
        const ValueId id = values[layer.sources[0].layer][layer.sources[0].output];
        b.output(
            id, module_.keep(name_among(attributes.text("output_names"), module_.values[id].name)));
      }
      // The legacy IR's outputs are whatever nothing reads.
      for (const ValueId id : values[index]) {
        if (legacy_ && !is_read[id] && attributes.text("type") != "Const")
          b.output(id, module_.values[id].name);
      }
    }
    b.finish();
  }

 private:
  [[nodiscard]] bool is_input(const Wired& layer) const {
    return Attributes{layer.element}.text("type") == (legacy_ ? "Input" : "Parameter");
  }

  void pre_process(Builder& b, pugi::xml_node element, const Wiring& wiring,
                   std::vector<Builder::Values>& values) {
    std::vector<PreProcess::Input> inputs;
    for (std::size_t index = 0; index < values.size(); ++index) {
      const Wired& layer = wiring.layers[index];
      if (is_input(layer) && !values[index].empty())
        inputs.push_back({Attributes{layer.element}.text("name"), values[index].data()});
    }
    PreProcess{element, weights_, legacy_}.apply(b, std::move(inputs));
  }

  /// From <data> if that says, as for Parameter and Const, and otherwise from the port.
  static graph::Type type_of(const Wired& layer, pugi::xml_node port, const Attributes& data) {
    const char* precision =
        port.attribute("precision").as_string(layer.element.attribute("precision").value());
    const graph::ElementType element = element_type_of(data.text("element_type", precision));
    std::string_view shape = trimmed(data.text("shape"));
    if (shape.starts_with('[') && shape.ends_with(']')) shape = shape.substr(1, shape.size() - 2);
    if (shape == "...") return {element};
    std::vector<std::int64_t> extents;
    if (data.has("shape")) {
      for (const std::string_view item : items_of(shape)) extents.push_back(parse_extent(item));
    } else {
      for (const pugi::xml_node dim : port.children("dim"))
        extents.push_back(parse_extent(dim.text().get()));
      // A port looks the same for a scalar and for an unknown rank.
      if (extents.empty() && data.element.empty() && !layer.sources.empty()) return {element};
    }
    return graph::declared_type(element, extents);
  }

  ValueId read_source(Builder& b, const Wired& wired, std::string_view name, bool is_constant) {
    if (wired.outputs.size() != 1) fail(ErrorCode::bad_file, "it must have one output");
    const Attributes data = {wired.element.child("data")};
    graph::Type type = type_of(wired, wired.outputs[0], data);
    if (!is_constant) return b.input(name, type);
    const pugi::xml_node blob = wired.element.child("blobs").child("custom");
    if (const pugi::xml_attribute own = blob.attribute("precision"))
      type.element = element_type_of(own.value());
    return weights_.constant(b, name, type, legacy_ ? Attributes{blob} : data);
  }

  Builder::Values read_layer(Builder& b, const Wired& wired, const Builder::Values& inputs,
                             int depth) {
    const Attributes attributes = {wired.element};
    graph::Layer layer = {attributes.text("name"), attributes.text("type"), inputs, {}};
    const bool is_source = layer.spelling == "Const" || is_input(wired);
    const bool is_result = layer.spelling == "Result" && !legacy_;
    Builder::Values sources;
    graph::with_context(
        [&] { return wired.describe(); },
        [&] {
          for (const pugi::xml_node port : wired.outputs) {
            const std::string plain =
                wired.outputs.size() == 1
                    ? std::string(layer.name)
                    : formatted("{:.300}.{}", layer.name, layer.outputs.size());
            layer.outputs.push_back(
                {module_.keep(name_among(port.attribute("names").value(), plain)),
                 type_of(wired, port, {})});
          }
          if (is_source)
            sources = {read_source(b, wired, layer.outputs.empty() ? "" : layer.outputs[0].name,
                                   layer.spelling == "Const")};
          if (is_result && (inputs.size() != 1 || !layer.outputs.empty()))
            fail(ErrorCode::bad_file, "it must have one input, and no output");
        });
    if (is_source || is_result) return sources;
    for (const char* label : {"body", "then_body", "else_body"}) {
      if (const pugi::xml_node body = wired.element.child(label))
        read_graph(body, layer.subgraphs.emplace_back(graph::Graph{.label = label}), depth + 1);
    }
    const Operation operation = {layer.spelling,
                                 attributes.text("version"),
                                 {wired.element.child("data")},
                                 inputs,
                                 layer.outputs.size()};
    return b.layer(std::move(layer),
                   [&] { return (legacy_ ? translate_legacy : translate)(b, operation); });
  }

  Weights weights_;
  graph::Module& module_;
  bool legacy_;
};

}  // namespace

void read(std::string_view xml, const std::optional<fs::path>& path, graph::Module& module) {
  const auto document = std::make_shared<pugi::xml_document>();
  module.storage.push_back(document);
  const pugi::xml_parse_result parsed = document->load_buffer(xml.data(), xml.size());
  if (parsed.status == pugi::status_out_of_memory) throw std::bad_alloc();
  if (!parsed) {
    const std::string_view before = xml.substr(0, static_cast<std::size_t>(parsed.offset));
    fail(ErrorCode::bad_file, "it is truncated, damaged or not XML: on line {}: {}",
         std::ranges::count(before, '\n') + 1, parsed.description());
  }
  const pugi::xml_node net = document->document_element();
  if (lower_case(net.name()) != "net" || net.child("layers").empty())
    fail(ErrorCode::bad_file, "it is XML, but not OpenVINO IR: it has no <net> with <layers>");
  const std::int64_t version = Attributes{net}.integer("version");
  const bool legacy = version >= 5 && version <= 7;
  if (!legacy && version != 10 && version != 11)
    fail(ErrorCode::bad_file, "it has version {} of OpenVINO IR; Tenfold reads 5 to 7, 10 and 11",
         version);
  module.origin = {"openvino", formatted("OpenVINO IR, version {}", version)};
  Reader(path, module, legacy).read_graph(net, module.main, 0);
}

}  // namespace tenfold::openvino
