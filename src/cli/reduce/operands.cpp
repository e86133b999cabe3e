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

/// As NumPy's weights do, an operand with one axis for each reduced axis lies along those, in the
/// order given. Others broadcast, but not a vector, for which the last axis would be only a guess.
void lay_along(View& operand, const Dims& shape, const Axes& axes, const char* role) {
  if (operand.shape.empty() || operand.shape == shape) return;
  Dims places, extents;
  for (const std::int64_t axis : axes.list()) {
    const std::int64_t place = axis < 0 ? axis + std::ssize(shape) : axis;
    places.push_back(place);
    extents.push_back(shape[static_cast<std::size_t>(place)]);
  }
  if (operand.shape == extents) {
    const Dims own = checked_strides(operand, role);
    operand.shape = operand.strides = shape;
    std::ranges::fill(operand.strides, 0);
    for (std::size_t i = 0; i < places.size(); ++i)
      operand.strides[static_cast<std::size_t>(places[i])] = own[i];
  } else if (operand.shape.size() == 1 && shape.size() > 1) {
    fail(ErrorCode::shape_mismatch,
         "{} of shape {} need --axis to name one axis of that length in the input's shape, {}",
         role, to_string(operand.shape), to_string(shape));
  }
  broadcast_strides(operand, shape, formatted("array of {}", role).c_str());
}

}  // namespace

Operands::Operands(const ReduceArguments& arguments)
    : shards_(arguments.inputs, arguments.tensor),
      axes_(arguments.reduced_axes()),
      reduced_(about(arguments.inputs[0], [&] { return axes_.mask(whole().shape.size()); })),
      mask_(load(arguments.where, [&](View& mask) { check_mask(mask, whole().shape); })),
      weights_(load(arguments.weights,
                    [&](View& weights) { lay_along(weights, whole().shape, axes_, "weights"); })),
      mean_(load(arguments.mean,
                 [&](View& mean) { broadcast_strides(mean, whole().shape, "mean"); })),
      other_(load(arguments.first.path ? arguments.first : arguments.other,
                  [&](View& other) { lay_along(other, whole().shape, axes_, "values"); })) {
  check_extremes_have_elements(arguments, *this);
}

Part Operands::part_at(const plan::Slab& place, const View& input) const {
  const auto of = [&](const std::optional<ChosenTensor>& operand) {
    return operand ? std::optional(place.of(operand->view, whole().shape)) : std::nullopt;
  };
  return {place, input, of(mask_), of(weights_), of(mean_), of(other_)};
}

Part Operands::outline() const {
  plan::Slab all = {whole().shape, whole().shape};
  std::ranges::fill(all.first, 0);
  return part_at(all, {nullptr, whole().dtype, whole().shape});
}

void Operands::for_each(const Visitor& visit) const { for_each_in(outline().place, visit); }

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
