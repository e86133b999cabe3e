#include <algorithm>

#include "passes/match/patterns.hpp"
#include "passes/passes.hpp"

namespace tenfold::passes {
namespace {

/// The ops require a scale, so a pattern without one gets ones, up to this many.
constexpr std::int64_t kMostOnes = std::int64_t{1} << 16U;

graph::Shape without_leading_ones(graph::Shape shape) {
  shape.erase(shape.begin(),
              std::ranges::find_if(shape, [](graph::Dim dim) { return !dim.is(1); }));
  return shape;
}

/// Runtimes differ in which broadcasts they allow, but all take one weight for each element of a
/// set.
bool is_one_per_element(const Matcher& m, ValueId weights, const graph::Shape& set) {
  return weights == kOmitted ||
         (m.fact(weights).shape &&
          graph::same(without_leading_ones(m.shape(weights)), without_leading_ones(set)));
}

void replace(Editor& editor, ValueId id, const Normalization& found) {
  const graph::Shape set = found.axes.pick(editor.shape(found.input));
  const DType dtype = editor.fact(id).element.dtype.value_or(DType::float64);
  if (why_no_norm_op(editor, id, found) || (!found.centred && found.bias != kOmitted)) return;
  if (!is_one_per_element(editor, found.scale, set) ||
      !is_one_per_element(editor, found.bias, set) ||
      !editor.sealed(id, {found.input, found.scale, found.bias})) {
    return;
  }
  const auto extents = graph::numbers_of(set).value_or(std::vector<std::int64_t>());
  Rewrite rewrite(editor);
  ValueId scale = found.scale;
  if (scale == kOmitted) {
    if (element_count(extents) > kMostOnes) return;
    scale = rewrite.constant(graph::Tensor::scalar(1, dtype).broadcast_to(extents));
  }
  const auto axis =
      static_cast<std::int64_t>(found.axes.first()) - static_cast<std::int64_t>(found.axes.rank);
  std::vector<ValueId> inputs = {found.input, scale};
  if (found.bias != kOmitted) inputs.push_back(found.bias);
  rewrite.commit(rewrite.add(found.centred ? "LayerNormalization" : "RMSNormalization", inputs,
                             {{"axis", axis}, {"epsilon", found.epsilon}}));
}

void form(Editor& editor, bool centred) {
  // The longest form first, or a shorter one inside it would be taken.
  for (const int parameters : {2, 1, 0}) {
    editor.sweep([&](ValueId id) {
      const std::optional<Normalization> found = match_normalization(editor, id);
      if (!found || found->centred != centred) return;
      if ((found->scale != kOmitted ? 1 : 0) + (found->bias != kOmitted ? 1 : 0) == parameters)
        replace(editor, id, *found);
    });
  }
}

}  // namespace

std::optional<std::string_view> why_no_norm_op(const Matcher& m, ValueId id,
                                               const Normalization& found) {
  if (m.fact(id).element == DType::float64)
    return "it is in float64, and ONNX's op takes its statistics in float32";
  if (!found.axes.trailing()) return "ONNX's op takes only the last axes";
  const auto extents = graph::numbers_of(found.axes.pick(m.shape(found.input)));
  if (!extents) return "ONNX's op needs the extents of the axes, and the model does not fix them";
  if (element_count(*extents) == 0) return "ONNX Runtime's op refuses an empty set";
  return std::nullopt;
}

void form_layer_norm(Editor& editor) { form(editor, true); }
void form_rms_norm(Editor& editor) { form(editor, false); }

}  // namespace tenfold::passes
