#include "stored.hpp"

#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "graph/elements.hpp"

namespace tenfold::graph {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(AxisSet, mask, rank)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reduction, op, span, keepdims, last)

}  // namespace tenfold::graph

namespace tenfold::plugin {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ReduceStep, reduction, input, axes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FusedStep, op, input, other, axes, keepdims, averages, indices,
                                   indices_keepdims, last)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NormalizeStep, op, input, axes, epsilon, scale, bias)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ElementwiseStep, type, input, other)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ExpandStep, input, extents)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TopKStep, input, k, axis, smallest, indices)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CumSumStep, input, axis, reverse, exclusive)

}  // namespace tenfold::plugin

namespace tenfold::openvino {
namespace {

using Json = nlohmann::json;
using Work = decltype(plugin::Step::work);

constexpr int kVersion = 1;

template <std::size_t kKind = 0>
Work work_of(std::size_t kind, const Json& json) {
  if constexpr (kKind + 1 < std::variant_size_v<Work>) {
    if (kind != kKind) return work_of<kKind + 1>(kind, json);
  }
  return json.get<std::variant_alternative_t<kKind, Work>>();
}

Json json_of(const std::vector<Stored::Value>& values) {
  Json list = Json::array();
  for (const auto& [id, dtype, shape] : values)
    list.push_back(Json::array({id, dtype, shape ? Json(*shape) : Json()}));
  return list;
}

std::vector<Stored::Value> values_of(const Json& list) {
  std::vector<Stored::Value> values;
  for (const Json& each : list) {
    values.push_back({each.at(0), each.at(1)});
    if (!each.at(2).is_null()) values.back().shape = each.at(2).get<std::vector<std::int64_t>>();
  }
  return values;
}

/// Its bytes, since JSON has no infinity.
Json json_of(graph::ValueId id, const graph::Tensor& tensor) {
  std::vector<std::uint8_t> bytes(tensor.bytes());
  graph::ElementReader(tensor).copy(0, tensor.count(), reinterpret_cast<std::byte*>(bytes.data()));
  const std::vector<std::int64_t> shape(tensor.shape.begin(), tensor.shape.end());
  return Json::array({id, tensor.dtype, shape, bytes});
}

graph::Tensor tensor_of(const Json& json) {
  graph::Tensor tensor =
      graph::Tensor::allocate(json.at(1), Dims(json.at(2).get<std::vector<std::int64_t>>()));
  for (std::size_t i = 0; i < tensor.bytes(); ++i)
    tensor.to_fill()[i] = std::byte{json.at(3).at(i).get<std::uint8_t>()};
  return tensor;
}

}  // namespace

std::string Stored::to_text() const {
  Json all = {{"version", kVersion},        {"description", recipe.description},
              {"inputs", json_of(inputs)},  {"outputs", json_of(outputs)},
              {"constants", Json::array()}, {"steps", Json::array()}};
  for (const auto& [id, tensor] : recipe.constants) all["constants"].push_back(json_of(id, tensor));
  for (const plugin::Step& step : recipe.steps) {
    const Json work = std::visit([](const auto& each) { return Json(each); }, step.work);
    all["steps"].push_back(Json::array({step.work.index(), work, step.result, step.dtype}));
  }
  return all.dump(-1, ' ', true, Json::error_handler_t::replace);
}

Stored Stored::from_text(std::string_view text) {
  const Json all = Json::parse(text);
  if (all.at("version") != kVersion)
    fail(ErrorCode::bad_file, "another release of Tenfold made this op: compile the model again");
  Stored stored = {{.steps = {}, .description = all.at("description")},
                   values_of(all.at("inputs")),
                   values_of(all.at("outputs"))};
  for (const Json& each : all.at("constants"))
    stored.recipe.constants[each.at(0)] = tensor_of(each);
  for (const Json& each : all.at("steps"))
    stored.recipe.steps.push_back({work_of(each.at(0), each.at(1)), each.at(2), each.at(3)});
  return stored;
}

}  // namespace tenfold::openvino
