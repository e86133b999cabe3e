#include "formats/openvino/preprocess.hpp"

#include <algorithm>
#include <map>

#include "core/dtype_traits.hpp"
#include "graph/idioms.hpp"

namespace tenfold::openvino {
namespace {

using graph::Builder;
using graph::ValueId;

constexpr std::size_t kImageRank = 4;

/// The input that is named, or else the first image, or else the first of all.
ValueId& input_of(const Builder& b, const PreProcess& step, std::vector<PreProcess::Input> inputs) {
  if (inputs.empty()) fail(ErrorCode::bad_file, "the network has no input");
  if (step.legacy) std::ranges::sort(inputs, {}, &PreProcess::Input::layer);
  const std::string_view name = trimmed(Attributes{step.element}.text("reference-layer-name"));
  for (const auto [layer, value] : inputs) {
    const std::optional<graph::Shape>& shape = b.fact(*value).shape;
    if (name.empty() ? shape && shape->size() == kImageRank : layer == name) return *value;
  }
  if (!name.empty())
    fail(ErrorCode::bad_file, "it refers to {}, which is no input", in_quotes(name));
  return *inputs[0].value;
}

/// The <mean> of each channel that has one, by the channel's number.
std::map<std::int64_t, Attributes> means_in(pugi::xml_node element) {
  std::map<std::int64_t, Attributes> means;
  std::int64_t place = 0;
  for (const pugi::xml_node channel : element.children("channel")) {
    const std::int64_t id = Attributes{channel}.integer("id", place++);
    const pugi::xml_node mean = channel.child("mean");
    if (!mean.empty() && !means.emplace(id, mean).second)
      fail(ErrorCode::bad_file, "channel {} has two means", id);
  }
  return means;
}

/// OpenVINO passes over the scales of versions 10 and 11. None reads the older ones any more, so
/// nothing shows what theirs should do.
bool has_legacy_scale(const PreProcess& step) {
  for (const pugi::xml_node channel : step.element.children("channel")) {
    const Attributes scale = {channel.child("scale")};
    if (step.legacy && scale.has("value") && scale.real("value") != 1) return true;
  }
  return false;
}

/// One number or one image for each channel, in the shape of a sample of `x`.
ValueId mean_of(Builder& b, const PreProcess& step, ValueId x,
                const std::map<std::int64_t, Attributes>& means) {
  const graph::Shape shape = b.shape(x);
  if (shape.size() < 2 || shape.size() > 5)
    fail(ErrorCode::bad_file, "its input must have a rank from 2 to 5, not {}", shape.size());
  // At rank 3 there is no batch.
  graph::Shape plane(shape.begin() + (shape.size() == 3 ? 0 : 1), shape.end());
  const std::int64_t count = std::ssize(means);
  if (!plane[0].is(count) || means.begin()->first != 0 || means.rbegin()->first != count - 1) {
    fail(ErrorCode::bad_file, "it must have one mean for each channel of {}, numbered from 0",
         b.module().describe(b.fact(x)));
  }
  plane[0] = 1;
  const DType dtype = b.dtype(x);
  if (dtype == DType::boolean || (step.legacy && !is_float(dtype)))
    graph::refuse("Tenfold does not subtract its means from {}", name_of(dtype));
  const Attributes attributes = {step.element};
  const graph::ElementType stored = step.legacy && attributes.has("mean-precision")
                                        ? element_type_of(attributes.text("mean-precision"))
                                        : dtype;
  const bool images = means.begin()->second.has("size");
  Builder::Values parts;
  for (const auto& [id, mean] : means) {
    if (mean.has("size") != images || mean.has("value") == images)
      fail(ErrorCode::bad_file, "its means must all have a value, or all an offset and a size");
    const ValueId part = images
                             ? step.weights.constant(b, "", {stored, plane}, mean)
                             : b.add("Reshape", {b.scalar(mean.real("value"), DType::float32),
                                                 b.integers(Builder::Integers(plane.size(), 1))});
    parts.push_back(part);
  }
  return b.cast(b.add("Concat", parts, {{"axis", std::int64_t{0}}}), dtype);
}

/// Bytes saturate, as in OpenVINO, since a wrapped difference would turn dark pixels bright.
ValueId centred(Builder& b, ValueId x, ValueId mean) {
  const DType dtype = b.dtype(x);
  if (size_of(dtype) > 1) return b.add("Sub", {x, mean});
  const IntegerRange range = integer_range(dtype);
  const ValueId wide = b.add("Sub", {b.cast(x, DType::int32), b.cast(mean, DType::int32)});
  return b.cast(graph::clipped(b, wide, static_cast<double>(range.lowest),
                               static_cast<double>(range.highest)),
                dtype);
}

}  // namespace

void PreProcess::apply(Builder& b, std::vector<Input> inputs) const {
  const auto where = [] { return "<pre-process>"; };
  const auto means = graph::with_context(where, [&] { return means_in(element); });
  const bool scales = graph::with_context(where, [&] { return has_legacy_scale(*this); });
  if (means.empty() && !scales) return;
  ValueId& x = graph::with_context(
      where, [&]() -> ValueId& { return input_of(b, *this, std::move(inputs)); });
  const graph::Value& input = b.module().values[x];
  x = b.layer({input.name, "pre-process", {x}, {{input.name, input.declared}}}, [&] {
    if (scales) graph::refuse("Tenfold applies the means of its channels, but not their scales");
    return Builder::Values{centred(b, x, mean_of(b, *this, x, means))};
  })[0];
}

}  // namespace tenfold::openvino
