#include "formats/openvino/wiring.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "core/fail.hpp"
#include "formats/openvino/attributes.hpp"

namespace tenfold::openvino {
namespace {

/// The inputs, the results, the layers that assign to a variable, and all that those read.
std::vector<bool> live_among(const std::vector<Wired>& layers) {
  std::vector<bool> is_live(layers.size());
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const std::string_view type = Attributes{layers[i].element}.text("type");
    if (type == "Parameter" || type == "Result" || type == "Assign") found.push_back(i);
  }
  while (!found.empty()) {
    const std::size_t layer = found.back();
    found.pop_back();
    if (layer == Wired::kLoose || is_live[layer]) continue;
    is_live[layer] = true;
    for (const Wired::Source& source : layers[layer].sources) found.push_back(source.layer);
  }
  return is_live;
}

}  // namespace

std::string Wired::describe() const {
  return formatted("layer {} ({})", in_quotes(element.attribute("name").value()),
                   printable(element.attribute("type").value()));
}

Wiring::Wiring(pugi::xml_node graph, Kind kind) {
  // By the ids of the layer and the port.
  using Ports = std::map<std::pair<std::int64_t, std::int64_t>, Wired::Source>;
  constexpr std::size_t kLoose = Wired::kLoose;
  Ports inputs, outputs;
  for (const pugi::xml_node element : graph.child("layers").children("layer")) {
    Wired& layer = layers.emplace_back(Wired{element});
    graph::with_context(
        [&] { return layer.describe(); },
        [&] {
          const std::int64_t id = Attributes{element}.integer("id");
          const auto add = [&](Ports& ports, pugi::xml_node port, std::size_t place) {
            if (!ports
                     .try_emplace({id, Attributes{port}.integer("id")},
                                  Wired::Source{layers.size() - 1, place})
                     .second) {
              fail(ErrorCode::bad_file, "its id {}, or the id of one of its ports, is used twice",
                   id);
            }
          };
          for (const pugi::xml_node port : element.child("input").children("port")) {
            add(inputs, port, layer.sources.size());
            layer.sources.push_back({kLoose, 0});
            layer.inputs.push_back(port);
          }
          for (const pugi::xml_node port : element.child("output").children("port")) {
            add(outputs, port, layer.outputs.size());
            layer.outputs.push_back(port);
          }
        });
  }

  std::vector<std::string> faults(layers.size());
  for (const pugi::xml_node element : graph.child("edges").children("edge")) {
    std::string fault;
    const auto end_of = [&](const Ports& ports, const char* layer, const char* port) {
      const Attributes edge = {element};
      const auto ids =
          graph::with_context([] { return "an edge"; },
                              [&] { return std::pair(edge.integer(layer), edge.integer(port)); });
      if (const auto found = ports.find(ids); found != ports.end()) return found->second;
      fault = formatted("an edge has {} {} and {} {}, but there is no such port", layer, ids.first,
                        port, ids.second);
      if (kind != Kind::current) fail(ErrorCode::bad_file, "{}", fault);
      return Wired::Source{kLoose, 0};
    };
    const Wired::Source from = end_of(outputs, "from-layer", "from-port");
    const auto [reader, place] = end_of(inputs, "to-layer", "to-port");
    if (reader == kLoose) continue;
    if (std::exchange(layers[reader].sources[place], from).layer != kLoose)
      fault = formatted("two edges lead to its input number {}", place + 1);
    if (!fault.empty()) faults[reader] = fault;
  }

  const std::vector<bool> is_live =
      kind == Kind::current ? live_among(layers) : std::vector<bool>(layers.size(), true);
  std::vector<std::vector<std::size_t>> readers(layers.size());
  std::vector<std::size_t> waiting(layers.size());
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (!is_live[i]) continue;
    if (!faults[i].empty()) fail(ErrorCode::bad_file, "{}: {}", layers[i].describe(), faults[i]);
    for (const Wired::Source& source : layers[i].sources) {
      if (source.layer != kLoose) {
        readers[source.layer].push_back(i);
        ++waiting[i];
      } else if (kind != Kind::legacy_body) {
        fail(ErrorCode::bad_file, "{}: no edge leads to one of its inputs", layers[i].describe());
      }
    }
    if (waiting[i] == 0) order.push_back(i);
  }
  // The earliest that is ready goes next, so a file that is in order stays so.
  std::vector<std::size_t> ready;
  for (std::size_t done = 0; done < order.size();) {
    for (const std::size_t reader : readers[order[done++]]) {
      if (--waiting[reader] > 0) continue;
      ready.push_back(reader);
      std::ranges::push_heap(ready, std::greater());
    }
    if (done < order.size() || ready.empty()) continue;
    std::ranges::pop_heap(ready, std::greater());
    order.push_back(ready.back());
    ready.pop_back();
  }
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (waiting[i] > 0)
      fail(ErrorCode::bad_file, "{}: it is on a cycle, or after one", layers[i].describe());
  }
}

}  // namespace tenfold::openvino
