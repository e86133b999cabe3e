#pragma once

// How the layers of one graph are connected.

#include <cstdint>
#include <pugixml.hpp>
#include <string>
#include <vector>

namespace tenfold::openvino {

struct Wired {
  /// A layer's place in the file, and the place of one of its output ports.
  struct Source {
    std::size_t layer;
    std::size_t output;
  };

  /// The layer of a source to which no edge leads.
  static constexpr std::size_t kLoose = ~std::size_t{0};

  /// "layer 'pool' (ReduceMean)"
  [[nodiscard]] std::string describe() const;

  pugi::xml_node element;
  /// In the order of its input ports.
  std::vector<Source> sources = {};
  std::vector<pugi::xml_node> inputs = {};
  std::vector<pugi::xml_node> outputs = {};
};

struct Wiring {
  enum class Kind : std::uint8_t {
    /// As in OpenVINO, a layer that leads to no result is passed over, whatever is wrong with it.
    current,
    legacy,
    /// The body of a legacy loop has loose ends in place of input layers.
    legacy_body,
  };

  /// `graph` holds <layers> and <edges>. Throws for a cycle and for a loose end.
  Wiring(pugi::xml_node graph, Kind kind);

  /// In the file's order.
  std::vector<Wired> layers;
  /// Each layer that counts, after those that it reads from. Those that read nothing come first, in
  /// the file's order.
  std::vector<std::size_t> order;
};

}  // namespace tenfold::openvino
