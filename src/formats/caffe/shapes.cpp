// The shapes of the layers with weights or windows, which lie between a network's reductions.

#include <algorithm>

#include "formats/caffe/layers.hpp"

namespace tenfold::caffe {
namespace {

using graph::Dim;
using graph::Shape;

/// The ones that Tenfold runs are here too, since a fork's field may keep them from running.
constexpr auto kEpilogueMaskShape = std::to_array<std::string_view>(
    {"BatchNorm", "Scale", "Bias", "LRN", "MVN", "PReLU", "Clip", "Dropout", "ELU", "Exp", "Log",
     "Power", "ReLU", "Sigmoid", "Softmax", "Swish", "TanH", "Threshold"});

/// A setting of one spatial axis, which may be given for all, for each, or by "_h" and "_w".
std::int64_t setting(const Field& given, std::string_view field, std::size_t axis,
                     std::int64_t otherwise) {
  const std::vector<std::int64_t> listed = given.integers(field);
  if (!listed.empty()) otherwise = listed[std::min(axis, listed.size() - 1)];
  return given.integer(
      formatted("{}_{}", field == "kernel_size" ? "kernel" : field, axis == 0 ? 'h' : 'w'),
      otherwise);
}

bool rounds_down(const Field& pooling) {
  return pooling.has("ceil_mode") ? !pooling.flag("ceil_mode")
                                  : pooling.choice("round_mode", {"CEIL", "FLOOR"}, 0, 0) == 1;
}

Dim slide(std::string_view type, const Field& given, std::size_t axis, Dim extent) {
  const std::int64_t pad = setting(given, "pad", axis, 0);
  const std::int64_t stride = setting(given, "stride", axis, 1);
  const std::int64_t reach =
      (setting(given, "kernel_size", axis, 0) - 1) * setting(given, "dilation", axis, 1) + 1;
  if (!extent.known() || extent.number() > std::numeric_limits<std::int32_t>::max() || stride < 1 ||
      reach < 1 || pad < 0)
    return {};
  const std::int64_t size = extent.number();
  if (type == "Deconvolution") return (size - 1) * stride + reach - 2 * pad;
  const std::int64_t slack = size + 2 * pad - reach;
  if (type == "Convolution" || rounds_down(given)) return slack < 0 ? Dim() : slack / stride + 1;
  if (slack <= -stride) return {};
  // If either axis is padded, the last window of both must start before the image ends.
  const bool clips = setting(given, "pad", 0, 0) > 0 || setting(given, "pad", 1, 0) > 0;
  const std::int64_t steps = (slack + stride - 1) / stride;
  return clips && steps * stride >= size + pad ? steps : steps + 1;
}

}  // namespace

std::optional<Shape> shape_of_top(const graph::Builder& b, const Operation& operation) {
  std::optional<Shape> shape =
      operation.bottoms.empty() ? std::nullopt : b.fact(operation.bottoms[0]).shape;
  const std::string_view type = operation.type;
  if (!shape || std::ranges::count(kEpilogueMaskShape, type) > 0) return shape;
  const Field& given = operation.parameters();
  if (type == "InnerProduct") {
    const std::int64_t axis = given.integer("axis", 1);
    if (axis < -std::ssize(*shape) || axis >= std::ssize(*shape)) return std::nullopt;
    shape->resize(static_cast<std::size_t>(axis < 0 ? axis + std::ssize(*shape) : axis));
    shape->emplace_back(given.integer("num_output", 0));
    return shape;
  }
  if (type != "Convolution" && type != "Deconvolution" && type != "Pooling") return std::nullopt;
  if (shape->size() < 3 || given.integer("axis", 1) != 1) return std::nullopt;
  if (type != "Pooling") (*shape)[1] = given.integer("num_output", 0);
  // A fork's field may move the windows, as one for dilation or for the padding of one side does.
  const bool is_standard = known_in_parameters(type, operation.layer).foreign() == nullptr;
  for (std::size_t axis = 2; axis < shape->size(); ++axis) {
    Dim& extent = (*shape)[axis];
    if (given.flag("global_pooling")) {
      extent = 1;
    } else {
      extent = is_standard ? slide(type, given, axis - 2, extent) : Dim();
    }
  }
  return shape;
}

}  // namespace tenfold::caffe
