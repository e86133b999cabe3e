#include <nlohmann/json.hpp>

#include "core/interrupt.hpp"
#include "graph/report/report.hpp"

namespace tenfold::graph {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json dtype_of(const Type& type) { return type.element.known() ? Json(type.element.name) : Json(); }

Json shape_of(const Type& type, const Symbols& symbols) {
  if (!type.shape) return {};
  Json shape = Json::array();
  for (const Dim dim : *type.shape)
    shape.push_back(dim.known() ? Json(dim.number()) : or_null(symbols.name_of(dim)));
  return shape;
}

Json ports_of(const Module& module, const std::vector<ValueId>& ids) {
  Json ports = Json::array();
  for (const ValueId id : ids) {
    Json& port = ports.emplace_back();
    port["name"] = module.values[id].name;
    port["dtype"] = dtype_of(module.fact(id));
    port["shape"] = shape_of(module.fact(id), module.symbols);
  }
  return ports;
}

Json json_of(const Report& report, const Finding& finding) {
  const Node& node = *finding.node;
  const auto name_of = [&](ValueId id) {
    return id == kOmitted ? "" : report.module.values[id].name;
  };
  Json entry;
  entry["node"] = node.name;
  entry["scope"] = finding.scope;
  entry["op"] = finding.op;
  entry["op_type"] = node.spelling.empty() ? Json() : Json(node.spelling);
  entry["input"] = name_of(node.input(0));
  entry["output"] = name_of(node.outputs.empty() ? kOmitted : node.outputs[0]);
  entry["dtype"] = dtype_of(finding.input);
  entry["input_shape"] = shape_of(finding.input, report.symbols);
  entry["output_shape"] = shape_of(finding.output, report.symbols);
  entry["axes"] = or_null(finding.axes);
  entry["listed_axes"] = or_null(finding.listed_axes);
  entry["keepdims"] =
      node.reduction.set_by_caller ? Json() : Json(node.reduction.keepdims || !is_reduction(node));
  entry["bytes_read"] = finding.bytes_read.known() ? Json(finding.bytes_read.number()) : Json();
  entry["bytes_read_formula"] = or_null(report.symbols.name_of(finding.bytes_read));
  Json& flags = entry["flags"] = Json::array();
  for (const Flag& flag : finding.flags) flags.push_back(flag.name);
  entry["pattern"] = finding.pattern.empty() ? Json() : Json(finding.pattern);
  return entry;
}

}  // namespace

std::string to_json(const Report& report) {
  const Module& module = report.module;
  Json all;
  all["format"] = module.origin.format;
  all["opset"] = module.origin.opset > 0 ? Json(module.origin.opset) : Json();
  all["nodes"] = report.nodes;
  all["inputs"] = ports_of(module, module.main.inputs);
  all["outputs"] = ports_of(module, module.main.outputs);
  Json& faults = all["faults"] = Json::array();
  for (const auto& [id, fault] : module.faults) faults.push_back(fault.what());
  Json& reductions = all["reductions"] = Json::array();
  for (const Finding& finding : report.findings) {
    check_interrupt();
    reductions.push_back(json_of(report, finding));
  }
  return all.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace tenfold::graph
