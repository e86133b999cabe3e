// The report of a partition, which Python reads.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "partition.hpp"

namespace tenfold::plugin {
namespace {

using Json = nlohmann::json;

Json json_of(const graph::Node& node) { return Json::array({node.name, node.spelling}); }

std::string text_of(const Json& line) {
  return line.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string line_of(const Group& group) {
  std::vector<Json> nodes;
  for (const graph::Node* node : group.nodes) {
    // One layer may have become several of the nodes.
    const Json own = json_of(*node);
    if (node->name.empty() || std::ranges::count(nodes, own) == 0) nodes.push_back(own);
  }
  return text_of({{"taken", nodes}});
}

std::string line_of(const Declined& declined) {
  return text_of({{"declined", json_of(*declined.node)}, {"reason", declined.reason}});
}

}  // namespace tenfold::plugin
