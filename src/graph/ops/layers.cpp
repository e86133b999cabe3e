// Shape rules for the layers that lie between reductions. The interpreter runs none of them.

#include <algorithm>
#include <cmath>
#include <map>

#include "core/fail.hpp"
#include "graph/elements.hpp"
#include "graph/ops/families.hpp"

namespace tenfold::graph::ops {
namespace {

[[noreturn]] void refuse() {
  fail(ErrorCode::shape_mismatch, "its inputs and attributes do not fit");
}

/// An attribute with an entry for each of `count` things.
std::vector<std::int64_t> sized(const Node& node, std::string_view name, std::size_t count,
                                std::int64_t otherwise) {
  std::vector<std::int64_t> values = node.integers(name);
  if (values.empty()) values.assign(count, otherwise);
  if (values.size() != count) refuse();
  return values;
}

/// A window that slides along one spatial axis.
struct Window {
  /// From its first element to its last.
  Dim reach;
  std::int64_t stride;
  Dim pad_before;
  Dim padding;
};

std::vector<Window> windows_of(const Site& site, std::size_t count, const Fact* weights) {
  const Node& node = site.node;
  const auto kernel = sized(node, "kernel_shape", count, 0);
  const auto strides = sized(node, "strides", count, 1);
  const auto dilations = sized(node, "dilations", count, 1);
  const auto pads = sized(node, "pads", 2 * count, 0);
  std::vector<Window> windows;
  for (std::size_t i = 0; i < count; ++i) {
    Dim size = kernel[i] > 0 ? kernel[i] : Dim();
    if (weights != nullptr && weights->shape && weights->shape->size() == count + 2 &&
        size.unknown()) {
      size = (*weights->shape)[i + 2];
    }
    if (strides[i] < 1) refuse();
    windows.push_back({site.symbols.product(size - 1, dilations[i]) + 1, strides[i], pads[i],
                       Dim(pads[i]) + pads[i + count]});
  }
  return windows;
}

bool pads_to_same(const Node& node) { return node.text("auto_pad", "").starts_with("SAME"); }

Dim slide(const Node& node, Dim size, const Window& window) {
  const std::int64_t stride = window.stride;
  if (pads_to_same(node)) {
    if (stride == 1) return size;
    return size.known() ? (size.number() - 1) / stride + 1 : Dim();
  }
  const Dim slack = size + (window.padding - window.reach + 1);
  if (stride == 1) return slack;
  if (!slack.known() || slack.number() < 1) return {};
  const std::int64_t whole = (slack.number() - 1) / stride + 1;
  if (node.integer("ceil_mode", 0) == 0 || (slack.number() - 1) % stride == 0) return whole;
  // One more window, unless it would start in the padding at the end.
  const Dim end = size + window.pad_before;
  return end.known() && Int128{whole} * stride >= end.number() ? whole : whole + 1;
}

/// Batch and channels, then the spatial axes.
std::optional<Shape> slid_shape(const Site& site, const Fact* weights) {
  std::optional<Shape> shape = site.in(0).shape;
  if (!shape && weights != nullptr && weights->shape) shape = Shape(weights->shape->size());
  if (!shape) return shape;
  if (shape->size() < 3) refuse();
  const std::vector<Window> windows = windows_of(site, shape->size() - 2, weights);
  for (std::size_t i = 0; i < windows.size(); ++i) {
    (*shape)[i + 2] = slide(site.node, (*shape)[i + 2], windows[i]);
  }
  return shape;
}

Dim extent_of(const Fact& fact, std::size_t axis) {
  return fact.shape && axis < fact.shape->size() ? (*fact.shape)[axis] : Dim();
}

/// Where a float, an integer or a quantized product has its second operand, and what it gives.
const Fact& second_factor(Site& site) {
  const std::string_view type = site.node.type;
  const bool quantized = type.starts_with("QLinear");
  site.out().element =
      type.ends_with("Integer") ? DType::int32 : site.in(quantized ? 7 : 0).element;
  return site.in(quantized ? 3 : 1);
}

void conv_rule(Site& site) {
  const Fact& weights = second_factor(site);
  std::optional<Shape> shape = slid_shape(site, &weights);
  if (shape) (*shape)[1] = extent_of(weights, 0);
  site.out().shape = shape;
}

void conv_transpose_rule(Site& site) {
  const Fact& weights = second_factor(site);
  std::optional<Shape> shape = site.in(0).shape;
  if (!shape) return;
  if (shape->size() < 3) refuse();
  const std::size_t count = shape->size() - 2;
  const std::vector<Window> windows = windows_of(site, count, &weights);
  const auto extra = sized(site.node, "output_padding", count, 0);
  // Some exporters list the batch and the channels too, which ONNX Runtime accepts.
  const std::size_t listed = std::max(count, site.node.integers("output_shape").size());
  const auto asked = sized(site.node, "output_shape", std::min(listed, count + 2), -1);
  (*shape)[1] = site.symbols.product(extent_of(weights, 1), site.node.integer("group", 1));
  for (std::size_t i = 0; i < count; ++i) {
    const Window& window = windows[i];
    Dim& dim = (*shape)[i + 2];
    dim = site.symbols.product(dim, window.stride);
    if (!pads_to_same(site.node))
      dim = dim + (window.reach + extra[i] - window.padding - window.stride);
    // With a window shorter than its stride, runtimes give less than the specification does.
    if (pads_to_same(site.node) && !(window.reach - window.stride).never_negative()) dim = {};
    if (const std::int64_t extent = asked[listed - count + i]; extent >= 0) dim = extent;
  }
  site.out().shape = shape;
}

void pool_rule(Site& site) {
  site.out(0) = {{site.in(0).element, slid_shape(site, nullptr)}};
  site.out(1) = {{DType::int64, site.out(0).shape}};
}

void matmul_rule(Site& site) {
  const std::optional<Shape>& a = site.in(0).shape;
  const std::optional<Shape>& b = second_factor(site).shape;
  if (!a || !b) return;
  if (a->empty() || b->empty()) refuse();
  const auto batch = [](const Shape& s) {
    return Shape(s.begin(), s.end() - (s.size() > 1 ? 2 : 1));
  };
  Shape shape = broadcast(batch(*a), batch(*b), site.symbols);
  if (a->size() > 1) shape.push_back((*a)[a->size() - 2]);
  if (b->size() > 1) shape.push_back(b->back());
  site.out().shape = shape;
}

void gemm_rule(Site& site) {
  const auto flipped = [&](std::string_view flag) { return site.node.integer(flag, 0) != 0; };

  Shape shape = site.in(0).shape.value_or(Shape(2));
  site.out().element = site.in(0).element;
  if (!site.in(0).shape && site.node.integer("any_rank", 0) != 0) return;
  if (shape.empty()) refuse();
  // The first exporters left it to their runtime to flatten an image, which no opset describes.
  if (shape.size() > 2 && site.node.integer("any_rank", 0) == 0) return;
  if (flipped("transA") && shape.size() > 1) shape[shape.size() - 2] = shape.back();
  shape.back() = extent_of(site.in(1), flipped("transB") ? 0 : 1);
  site.out().shape = shape;
}

/// Equations with "->", which is how exporters write them. A dot stands for the axes of an
/// ellipsis.
void einsum_rule(Site& site) {
  site.out().element = site.in(0).element;
  std::string equation(site.node.text("equation", ""));
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  if (arrow == std::string::npos) return;
  std::map<char, Shape> extents;
  std::size_t at = 0;
  for (const Fact* input : site.inputs) {
    const std::size_t end = std::min(equation.find(',', at), arrow);
    if (!input->shape || at > end) return;
    const Shape& shape = *input->shape;
    auto next = shape.begin();
    for (; at < end; ++at) {
      const bool ellipsis = equation[at] == '.';
      at += ellipsis ? 2 : 0;
      const std::ptrdiff_t left = shape.end() - next;
      const std::ptrdiff_t count =
          ellipsis ? left - (static_cast<std::ptrdiff_t>(end - at) - 1) : 1;
      if (count < 0 || count > left) refuse();
      Shape& known = extents[ellipsis ? '.' : equation[at]];
      known = broadcast(known, Shape(next, next + count), site.symbols);
      next += count;
    }
    at = end + 1;
  }
  Shape& shape = site.out().shape.emplace();
  for (at = arrow + 2; at < equation.size() && shape.size() <= max_rank;
       at += equation[at] == '.' ? 3 : 1) {
    const Shape& known = extents[equation[at]];
    shape.insert(shape.end(), known.begin(), known.end());
  }
}

void recurrent_rule(Site& site) {
  const bool batch_first = site.node.integer("layout", 0) != 0;
  const Dim steps = extent_of(site.in(0), batch_first ? 1 : 0);
  const Dim batch = extent_of(site.in(0), batch_first ? 0 : 1);
  const Dim directions = site.node.text("direction", "") == "bidirectional" ? 2 : 1;
  const Dim hidden = extent_of(site.in(2), 2);
  const ElementType& element = site.in(0).element;
  site.out(0) = {{element, batch_first ? Shape{batch, steps, directions, hidden}
                                       : Shape{steps, directions, batch, hidden}}};
  site.out(1) = site.out(2) = {
      {element, batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden}}};
}

void one_hot_rule(Site& site) {
  std::optional<Shape> shape = site.in(0).shape;
  const Shape depth = terms_of(site.in(1)).value_or(Shape(1));
  if (shape && depth.size() == 1) {
    const auto axis =
        static_cast<std::ptrdiff_t>(wrap_axis(site.node.integer("axis", -1), shape->size() + 1));
    shape->insert(shape->begin() + axis, depth[0]);
    site.out().shape = shape;
  }
  site.out().element = site.in(2).element;
}

void grid_sample_rule(Site& site) {
  site.out().element = site.in(0).element;
  const std::optional<Shape>& grid = site.in(1).shape;
  if (!grid || grid->size() < 2) return;
  Shape& shape = site.out().shape.emplace(grid->begin(), grid->end() - 1);
  shape.insert(shape.begin() + 1, extent_of(site.in(0), 1));
}

/// The listed axes, or all of them in order.
std::vector<std::size_t> chosen_axes(const std::vector<std::int64_t>& listed, std::size_t rank) {
  std::vector<std::size_t> axes(listed.empty() ? rank : listed.size());
  for (std::size_t i = 0; i < axes.size(); ++i)
    axes[i] = listed.empty() ? i : wrap_axis(listed[i], rank);
  return axes;
}

/// Runtimes multiply in float32, and round down.
Dim rescaled(Symbols& symbols, Dim size, float scale) {
  if (!(scale > 0 && scale < 0x1p30F)) return {};
  if (size.known() && size.number() < std::int64_t{1} << 30U) {
    return static_cast<std::int64_t>(static_cast<float>(size.number()) * scale);
  }
  return scale == std::floor(scale) ? symbols.product(size, static_cast<std::int64_t>(scale))
                                    : Dim();
}

void resize_rule(Site& site) {
  site.out().element = site.in(0).element;
  const std::optional<Shape>& from = site.in(0).shape;
  if (!from) return;
  const std::vector<std::size_t> axes = chosen_axes(site.node.integers("axes"), from->size());
  Shape sizes(axes.size());
  // Upsample, and Resize in its first opset, have no region of interest before the scales.
  const std::size_t scales = site.inputs.size() == 2 ? 1 : 2;
  if (site.has(3) && count_of(site.in(3)) != 0) {
    if (site.node.text("keep_aspect_ratio_policy", "stretch") == "stretch") {
      sizes = as_extents(site.list(3, "sizes").value_or(sizes));
    }
  } else if (site.has(scales) && site.in(scales).data &&
             count_of(site.in(scales)) == std::ssize(axes) &&
             site.node.text("coordinate_transformation_mode", "") != "tf_crop_and_resize") {
    const std::vector<float> factors = elements_of<float>(site.in(scales).data());
    for (std::size_t i = 0; i < axes.size(); ++i)
      sizes[i] = rescaled(site.symbols, (*from)[axes[i]], factors[i]);
  }
  if (sizes.size() != axes.size()) refuse();
  Shape& shape = site.out().shape.emplace(*from);
  for (std::size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = sizes[i];
}

void pad_rule(Site& site) {
  site.out().element = site.in(0).element;
  const std::optional<Shape>& from = site.in(0).shape;
  if (!from) return;
  const auto pads = site.list(1, "pads");
  const auto listed = site.has(3) ? site.numbers(3, "axes") : std::vector<std::int64_t>();
  Shape& shape = site.out().shape.emplace(from->size());
  if (!pads || !listed) return;
  const std::vector<std::size_t> axes = chosen_axes(*listed, from->size());
  if (pads->size() != 2 * axes.size()) refuse();
  shape = *from;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    shape[axes[i]] = shape[axes[i]] + ((*pads)[i] + (*pads)[i + axes.size()]);
  }
}

void block_rule(Site& site) {
  const Dim block = site.node.integer("blocksize", 0);
  Symbols& symbols = site.symbols;
  const auto scaled = [&](std::size_t axis, Dim by, bool grows) {
    const Dim size = extent_of(site.in(0), axis);
    return grows ? symbols.product(size, by) : symbols.quotient(size, by);
  };
  const bool to_space = site.node.type == "DepthToSpace";
  site.out() = {
      {site.in(0).element,
       Shape{extent_of(site.in(0), 0), scaled(1, symbols.product(block, block), !to_space),
             scaled(2, block, to_space), scaled(3, block, to_space)}}};
}

void gather_nd_rule(Site& site) {
  site.out().element = site.in(0).element;
  const std::optional<Shape>& data = site.in(0).shape;
  const std::optional<Shape>& indices = site.in(1).shape;
  if (!data || !indices || indices->empty()) return;
  const Dim used = indices->back() + site.node.integer("batch_dims", 0);
  if (!used.known()) return;
  if (used.number() < 0 || used.number() > std::ssize(*data)) refuse();
  Shape& shape = site.out().shape.emplace(indices->begin(), indices->end() - 1);
  shape.insert(shape.end(), data->begin() + used.number(), data->end());
}

void non_zero_rule(Site& site) {
  const std::optional<Shape>& from = site.in(0).shape;
  site.out() = {{DType::int64, Shape{from && !from->empty() ? std::ssize(*from) : Dim(), Dim()}}};
}

void dropout_rule(Site& site) {
  like_first_input(site);
  site.out(1).shape = site.in(0).shape;
}

void quantize_rule(Site& site) {
  const auto asked = site.node.find<ElementType>("output_dtype");
  const bool to_float = site.node.type == "DequantizeLinear";
  const ElementType usual = to_float      ? site.in(1).element
                            : site.has(2) ? site.in(2).element
                                          : DType::uint8;
  site.out() = {{asked.value_or(usual), site.in(0).shape}};
}

void dynamic_quantize_rule(Site& site) {
  site.out(0) = {{DType::uint8, site.in(0).shape}};
  site.out(1) = {{DType::float32, Shape()}};
  site.out(2) = {{DType::uint8, Shape()}};
}

}  // namespace

std::vector<Operator> layers() {
  std::vector<Operator> table = {
      {"Conv", 2, 3, &conv_rule},
      {"ConvInteger", 2, 4, &conv_rule},
      {"QLinearConv", 8, 9, &conv_rule},
      {"ConvTranspose", 2, 3, &conv_transpose_rule},
      {"MaxPool", 1, 1, &pool_rule},
      {"AveragePool", 1, 1, &pool_rule},
      {"LpPool", 1, 1, &pool_rule},
      {"MatMul", 2, 2, &matmul_rule},
      {"MatMulInteger", 2, 4, &matmul_rule},
      {"QLinearMatMul", 8, 8, &matmul_rule},
      {"Gemm", 2, 3, &gemm_rule},
      {"Einsum", 1, Operator::kAny, &einsum_rule},
      {"Resize", 1, 4, &resize_rule},
      {"Upsample", 1, 2, &resize_rule},
      {"Pad", 2, 4, &pad_rule},
      {"DepthToSpace", 1, 1, &block_rule},
      {"SpaceToDepth", 1, 1, &block_rule},
      {"GatherND", 2, 2, &gather_nd_rule},
      {"NonZero", 1, 1, &non_zero_rule},
      {"OneHot", 3, 3, &one_hot_rule},
      {"GridSample", 2, 2, &grid_sample_rule},
      {"RNN", 3, 6, &recurrent_rule},
      {"GRU", 3, 6, &recurrent_rule},
      {"LSTM", 3, 8, &recurrent_rule},
      {"Dropout", 1, 3, &dropout_rule},
      {"QuantizeLinear", 2, 3, &quantize_rule},
      {"DequantizeLinear", 2, 3, &quantize_rule},
      {"DynamicQuantizeLinear", 1, 1, &dynamic_quantize_rule},
  };
  for (const std::string_view type :
       {"BatchNormalization", "GroupNormalization", "LRN", "Hardmax", "Shrink", "CumProd",
        "LogCumSumExp", "Trilu", "ScatterElements", "ScatterND", "RotaryEmbedding"}) {
    table.push_back({type, 1, 5, &like_first_input});
  }
  return table;
}

}  // namespace tenfold::graph::ops
