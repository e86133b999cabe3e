#include "last_index.hpp"

#include <algorithm>

#include "formats/openvino/attributes.hpp"
#include "graph/elements.hpp"

namespace tenfold::openvino {
namespace {

using bridge::Layer;
using bridge::Port;

std::string_view attribute_of(const Layer& layer, std::string_view name) {
  const auto found =
      std::ranges::find(layer.attributes, name, [](const auto& each) { return each.first; });
  return found == layer.attributes.end() ? "" : found->second;
}

class Finder {
 public:
  Finder(const std::vector<Layer>& layers, const std::vector<Port>& results)
      : layers_(layers), reads_(layers.size()) {
    for (const Port port : results) ++reads_[port.layer];
    for (const Layer& layer : layers) {
      for (const Port port : layer.inputs) ++reads_[port.layer];
    }
  }

  /// The place of the TopK, if this layer ends the formula and nothing else reads a part of it.
  [[nodiscard]] std::optional<std::size_t> top_k_under(const Layer& last) const {
    if (last.type != "Subtract" || number_at(last.inputs[1]) != 1) return std::nullopt;
    const Layer& difference = source(last.inputs[0]);
    if (difference.type != "Subtract" || reads_[last.inputs[0].layer] != 1) return std::nullopt;
    const Port index = difference.inputs[1];
    const Layer& top = source(index);
    if (top.type != "TopK" || index.output != 1 || reads_[index.layer] != 1 ||
        number_at(top.inputs[1]) != 1 || top.outputs[1].element != "i64" ||
        top.outputs[1].shape != last.outputs[0].shape)
      return std::nullopt;
    const Layer& reverse = source(top.inputs[0]);
    const std::int64_t axis = parse_integer(attribute_of(top, "axis"), "axis");
    const bool matches = reverse.type == "Reverse" && attribute_of(reverse, "mode") == "index" &&
                         number_at(reverse.inputs[1]) == axis &&
                         is_extent(difference.inputs[0], reverse.inputs[0], axis);
    return matches ? std::optional(index.layer) : std::nullopt;
  }

 private:
  [[nodiscard]] const Layer& source(Port port) const { return layers_[port.layer]; }

  /// Of a constant that holds one integer.
  [[nodiscard]] std::optional<std::int64_t> number_at(Port port) const {
    const bridge::Type& type = source(port).outputs[port.output];
    const std::optional<DType> dtype = element_type_of(type.element).dtype;
    if (type.data == nullptr || !dtype || !is_integer(*dtype) || !type.shape ||
        std::ranges::count(*type.shape, 1) != std::ssize(*type.shape))
      return std::nullopt;
    return graph::elements_of<std::int64_t>(graph::Tensor::borrow(type.data, *dtype, {}))[0];
  }

  [[nodiscard]] bool is_extent(Port extent, Port of, std::int64_t axis) const {
    if (const std::optional<std::int64_t> number = number_at(extent)) {
      const auto& shape = source(of).outputs[of.output].shape;
      return shape && *number > 0 && axis >= 0 && axis < std::ssize(*shape) &&
             (*shape)[static_cast<std::size_t>(axis)] == *number;
    }
    const Layer& gather = source(extent);
    if (gather.type != "Gather" || number_at(gather.inputs[1]) != axis) return false;
    const Layer& shape = source(gather.inputs[0]);
    return shape.type == "ShapeOf" && shape.inputs[0].layer == of.layer &&
           shape.inputs[0].output == of.output;
  }

  const std::vector<Layer>& layers_;
  /// For each layer, how often its outputs are read.
  std::vector<std::size_t> reads_;
};

}  // namespace

std::vector<Layer> join_last_index_args(std::vector<Layer> layers,
                                        const std::vector<Port>& results) {
  const Finder finder(layers, results);
  for (Layer& last : layers) {
    const std::optional<std::size_t> place = finder.top_k_under(last);
    if (!place) continue;
    Layer& top = layers[*place];
    Layer whole = top;
    whole.attributes.emplace_back(kLastIndex, "true");
    whole.inputs[0] = layers[top.inputs[0].layer].inputs[0];
    whole.outputs = last.outputs;
    last = std::move(whole);
    // Without inputs it is read as a source, so that it is neither taken nor reported.
    top.inputs.clear();
  }
  return layers;
}

}  // namespace tenfold::openvino
