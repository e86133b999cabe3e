#include "formats/openvino/wiring.hpp"

#include <algorithm>
#include <map>

#include "core/fail.hpp"
#include "formats/openvino/attributes.hpp"

namespace tenfold::openvino {

std::string Wired::describe() const {
  return formatted("layer {} ({})", in_quotes(element.attribute("name").value()),
                   printable(element.attribute("type").value()));
}

Wiring::Wiring(pugi::xml_node graph, bool allows_loose) {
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

  std::vector<std::vector<std::size_t>> readers(layers.size());
  for (const pugi::xml_node element : graph.child("edges").children("edge")) {
    const auto end_of = [edge = Attributes{element}](const Ports& ports, const char* layer,
                                                     const char* port) {
      const auto ids =
          graph::with_context([] { return "an edge"; },
                              [&] { return std::pair(edge.integer(layer), edge.integer(port)); });
      const auto found = ports.find(ids);
      if (found == ports.end())
        fail(ErrorCode::bad_file, "an edge has {} {} and {} {}, but there is no such port", layer,
             ids.first, port, ids.second);
      return found->second;
    };
    const Wired::Source from = end_of(outputs, "from-layer", "from-port");
    const auto [reader, place] = end_of(inputs, "to-layer", "to-port");
    Wired::Source& source = layers[reader].sources[place];
    if (source.layer != kLoose)
      fail(ErrorCode::bad_file, "{}: two edges lead to its input number {}",
           layers[reader].describe(), place + 1);
    source = from;
    readers[from.layer].push_back(reader);
  }

  std::vector<std::size_t> waiting;
  for (const Wired& layer : layers) {
    const auto loose =
        static_cast<std::size_t>(std::ranges::count(layer.sources, kLoose, &Wired::Source::layer));
    if (loose > 0 && !allows_loose)
      fail(ErrorCode::bad_file, "{}: no edge leads to one of its inputs", layer.describe());
    if (layer.sources.size() == loose) order.push_back(waiting.size());
    waiting.push_back(layer.sources.size() - loose);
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
