#pragma once

// How the layers of one graph are connected.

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
  /// `graph` holds <layers> and <edges>. Throws for a cycle, and for a loose end unless
  /// `allows_loose`: the body of a legacy loop has those in place of input layers.
  Wiring(pugi::xml_node graph, bool allows_loose);

  /// In the file's order.
  std::vector<Wired> layers;
  /// Each layer after those that it reads from. Those that read nothing come first, in the file's
  /// order.
  std::vector<std::size_t> order;
};

}  // namespace tenfold::openvino
