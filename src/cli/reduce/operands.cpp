#include "cli/reduce/operands.hpp"

#include <algorithm>

#include "cli/reduce/empty_sets.hpp"

namespace tenfold::cli {
namespace {

/// Loads the operand of an option, if it was given, and lets `fit` check it or lay it out.
template <class Fit>
std::optional<ChosenTensor> load(const SideOperand& operand, const Fit& fit) {
  if (!operand.path) return std::nullopt;
  ChosenTensor tensor(*operand.path, operand.tensor, operand.tensor_option());
  about(*operand.path, [&] { fit(tensor.view); });
  return tensor;
}

void check_mask(const View& mask, const Dims& shape) {
  if (mask.dtype != DType::boolean)
    fail(ErrorCode::unsupported_dtype, "a mask must be bool, not {}", name_of(mask.dtype));
  broadcast_strides(mask, shape, "mask");
}

/// As in NumPy, weights with one axis for each reduced axis lie along those, in the order given.
/// Others broadcast, unless they are a vector, for which the last axis would be only a guess.
void lay_weights(View& weights, const Dims& shape, const Axes& axes) {
  if (weights.shape.empty() || weights.shape == shape) return;
  Dims places, extents;
  for (const std::int64_t axis : axes.list()) {
    const std::int64_t place = axis < 0 ? axis + std::ssize(shape) : axis;
    places.push_back(place);
    extents.push_back(shape[static_cast<std::size_t>(place)]);
  }
  if (weights.shape == extents) {
    const Dims own = checked_strides(weights, "weights");
    weights.shape = weights.strides = shape;
    std::ranges::fill(weights.strides, 0);
    for (std::size_t i = 0; i < places.size(); ++i)
      weights.strides[static_cast<std::size_t>(places[i])] = own[i];
  } else if (weights.shape.size() == 1 && shape.size() > 1) {
    fail(ErrorCode::shape_mismatch,
         "weights of shape {} need --axis to name one axis of that length in the input's shape, {}",
         to_string(weights.shape), to_string(shape));
  }
  broadcast_strides(weights, shape, "array of weights");
}

}  // namespace

Operands::Operands(const ReduceArguments& arguments)
    : shards_(arguments.inputs, arguments.tensor),
      axes_(arguments.reduced_axes()),
      reduced_(about(arguments.inputs[0], [&] { return axes_.mask(whole().shape.size()); })),
      mask_(load(arguments.where, [&](View& mask) { check_mask(mask, whole().shape); })),
      weights_(load(arguments.weights,
                    [&](View& weights) { lay_weights(weights, whole().shape, axes_); })),
      mean_(load(arguments.mean,
                 [&](View& mean) { broadcast_strides(mean, whole().shape, "mean"); })) {
  check_extremes_have_elements(arguments, *this);
}

Part Operands::part_at(const plan::Slab& place, const View& input) const {
  const auto of = [&](const std::optional<ChosenTensor>& operand) {
    return operand ? std::optional(place.of(operand->view, whole().shape)) : std::nullopt;
  };
  return {place, input, of(mask_), of(weights_), of(mean_)};
}

void Operands::for_each(const Visitor& visit) const {
  plan::Slab all = {whole().shape, whole().shape};
  std::ranges::fill(all.first, 0);
  for_each_in(all, visit);
}

void Operands::for_each_in(const plan::Slab& slab, const Visitor& visit) const {
  shards_.for_each([&](const View& shard, std::int64_t first) {
    if (shard.shape.empty()) return visit(part_at(slab, shard));
    plan::Slab place = slab;
    place.shape[0] = shard.shape[0];
    const View input = place.of(shard, shard.shape);
    place.first[0] = first;
    visit(part_at(place, input));
  });
}

}  // namespace tenfold::cli
