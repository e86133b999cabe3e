#include "formats/caffe/layers.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/idioms.hpp"
#include "graph/operator.hpp"

namespace tenfold::caffe {

using graph::Builder;
using graph::kOmitted;
using graph::ValueId;
using Span = graph::Reduction::Span;

ValueId Operation::bottom() const {
  if (bottoms.size() != 1)
    layer.place.fail(formatted("it must have one bottom, but has {}", bottoms.size()));
  return bottoms[0];
}

namespace {

/// Caffe's range of axes ends before the rank, even for the first of a trailing range.
std::int64_t axis_in(const Builder& b, ValueId x, const Field& parameters, std::string_view field,
                     std::int64_t otherwise) {
  const std::int64_t axis = parameters.integer(field, otherwise);
  const std::optional<graph::Shape>& shape = b.fact(x).shape;
  if (!shape) return axis;
  const std::int64_t rank = std::ssize(*shape);
  if (axis < -rank || axis >= rank) {
    const std::string message = formatted("{} {} is out of range for rank {}", field, axis, rank);
    if (const Field* given = parameters.find(field)) given->place.fail(message);
    fail(ErrorCode::bad_file, "{}", message);
  }
  return axis < 0 ? axis + rank : axis;
}

/// As `Field::choice`, but another name may be one that a fork has added.
std::int64_t method_in(const Field& parameters, std::string_view field, Field::Names names,
                       std::int64_t first, std::int64_t otherwise) {
  const Field* given = parameters.find(field);
  if (given != nullptr && given->kind == Field::Kind::word && given->value[0] >= 'A' &&
      std::ranges::count(names, given->value) == 0) {
    graph::refuse("{}: its {} is {}, and Tenfold knows only {}", given->place.text(), field,
                  in_quotes(given->value), joined(names));
  }
  return parameters.choice(field, names, first, otherwise);
}

bool may_be_equal(std::span<const graph::Dim> a, std::span<const graph::Dim> b) {
  return std::ranges::equal(a, b, [](graph::Dim x, graph::Dim y) { return !differ(x, y); });
}

ValueId times(Builder& b, ValueId x, double factor) {
  return factor == 1 ? x : b.with("Mul", x, factor);
}

ValueId reduction(Builder& b, const Operation& operation) {
  constexpr std::array kOps = {Op::sum, Op::l1, Op::sum_square, Op::mean};
  const Field& given = operation.parameters();
  const Op op = kOps[static_cast<std::size_t>(
      method_in(given, "operation", {"SUM", "ASUM", "SUMSQ", "MEAN"}, 1, 1) - 1)];
  const ValueId x = operation.bottom();
  return times(
      b,
      b.reduce({.op = op, .span = Span::trailing, .first_axis = axis_in(b, x, given, "axis", 0)},
               x),
      given.real("coeff", 1));
}

Builder::Values global_pooling(Builder& b, const Operation& operation) {
  const Field& given = operation.parameters();
  if (!given.flag("global_pooling"))
    graph::refuse("Tenfold runs it only with global_pooling: true");
  for (const Field& field : given.fields) {
    const auto is_among = [&](Field::Names names) {
      return std::ranges::count(names, field.name) > 0;
    };
    if (is_among({"kernel_size", "kernel_h", "kernel_w"}) ||
        (is_among({"pad", "pad_h", "pad_w"}) && field.integer() != 0) ||
        (is_among({"stride", "stride_h", "stride_w"}) && field.integer() != 1)) {
      field.place.fail("global pooling takes no kernel, padding or stride");
    }
  }
  const std::int64_t method = method_in(given, "pool", {"MAX", "AVE", "STOCHASTIC"}, 0, 0);
  if (method == 2) graph::refuse("Tenfold does not run stochastic pooling");
  const ValueId x = operation.bottom();
  if (const auto& shape = b.fact(x).shape; shape && shape->size() != 4)
    graph::refuse("Tenfold runs it only on a bottom of rank 4, not {}", shape->size());
  Builder::Values tops = {b.reduce({.op = method == 0 ? Op::max : Op::mean,
                                    .span = Span::trailing,
                                    .first_axis = 2,
                                    .keepdims = true},
                                   x)};
  if (method == 0 && operation.tops == 2) {
    const ValueId planes = b.add("Reshape", {x, b.integers({0, 0, 1, -1})});
    tops.push_back(b.cast(b.reduce({.op = Op::argmax, .keepdims = true}, planes, b.integers({3})),
                          DType::float32));
  }
  return tops;
}

/// Indices are floats, and the last of equal elements wins.
ValueId arg_max(Builder& b, const Operation& operation) {
  const Field& given = operation.parameters();
  if (given.integer("top_k", 1) != 1) graph::refuse("Tenfold runs it only with a top_k of 1");
  const ValueId x = operation.bottom();
  const ValueId source = given.has("axis") ? x : b.add("Flatten", {x});
  const ValueId axis = b.integers({axis_in(b, source, given, "axis", 1)});
  const auto value = [&] { return b.reduce({.op = Op::max, .keepdims = true}, source, axis); };
  if (given.has("axis") && given.flag("out_max_val")) return value();
  ValueId result = b.cast(
      b.reduce({.op = Op::argmax, .keepdims = true, .last = true}, source, axis), DType::float32);
  if (given.has("axis")) return result;
  if (given.flag("out_max_val"))
    result = b.add("Concat", {result, value()}, {{"axis", std::int64_t{1}}});
  Builder::Integers added = {2};
  while (std::ssize(added) + 2 < b.rank(x)) added.push_back(added.back() + 1);
  return b.add("Unsqueeze", {result, b.integers(added)});
}

ValueId element_wise(Builder& b, const Operation& operation) {
  const Field& given = operation.parameters();
  const std::string_view type = std::array{
      "Mul", "Add",
      "Max"}[static_cast<std::size_t>(method_in(given, "operation", {"PROD", "SUM", "MAX"}, 0, 1))];
  const std::vector<const Field*> factors = given.all("coeff");
  const Builder::Values& bottoms = operation.bottoms;
  if (bottoms.size() < 2) operation.layer.place.fail("it must have two bottoms or more");
  if (!factors.empty() && (factors.size() != bottoms.size() || type == "Mul"))
    factors[0]->place.fail("only a sum takes coeff, and then one for each bottom");
  ValueId result = kOmitted;
  for (std::size_t i = 0; i < bottoms.size(); ++i) {
    const auto& first = b.fact(bottoms[0]).shape;
    const auto& own = b.fact(bottoms[i]).shape;
    if (first && own && !may_be_equal(*first, *own)) {
      operation.layer.place.fail(formatted("its bottoms must have one shape, but are {} and {}",
                                           b.module().symbols.text(*first),
                                           b.module().symbols.text(*own)));
    }
    const ValueId term =
        factors.empty() || type != "Add" ? bottoms[i] : times(b, bottoms[i], factors[i]->real());
    result = i == 0 ? term : b.add(type, {result, term});
  }
  return result;
}

/// Power, Exp and Log, which each begin with shift + scale * x.
ValueId of_affine(Builder& b, const Operation& operation) {
  const bool is_power = operation.type == "Power";
  const Field& given = operation.parameters();
  ValueId x = operation.bottom();
  // With a scale of 0, Power does not read its bottom, so an infinity there gives no NaN.
  x = is_power && given.real("scale", 1) == 0
          ? b.add("Expand", {b.scalar(0, DType::float32), b.add("Shape", {x})})
          : times(b, x, given.real("scale", 1));
  if (given.real("shift", 0) != 0) x = b.with("Add", x, given.real("shift", 0));
  if (is_power) return given.real("power", 1) == 1 ? x : b.with("Pow", x, given.real("power", 1));
  const double base = given.real("base", -1);
  if (base != -1 && !(base > 0)) given.place.fail("base must be positive, or -1 for e");
  const double log_base = base == -1 ? 1 : std::log(base);
  return operation.type == "Exp" ? b.add("Exp", {times(b, x, log_base)})
                                 : times(b, b.add("Log", {x}), 1 / log_base);
}

/// Scale and Bias, whose second bottom has the first one's extents from `axis` on.
ValueId with_aligned_bottom(Builder& b, const Operation& operation) {
  const Field& given = operation.parameters();
  const Builder::Values& bottoms = operation.bottoms;
  if (bottoms.empty() || bottoms.size() > 2)
    operation.layer.place.fail("it must have one bottom or two");
  if (bottoms.size() == 1 || given.flag("bias_term"))
    graph::refuse("it has learned weights, which Tenfold does not read");
  const std::string_view type = operation.type == "Scale" ? "Mul" : "Add";
  const graph::Shape part = b.shape(bottoms[1]);
  if (part.empty()) return b.add(type, bottoms);
  const graph::Shape whole = b.shape(bottoms[0]);
  const std::int64_t axis = axis_in(b, bottoms[0], given, "axis", 1);
  const std::int64_t after = std::ssize(whole) - axis - std::ssize(part);
  if (after < 0 || !may_be_equal({whole.begin() + axis, part.size()}, part)) {
    operation.layer.place.fail(
        formatted("its second bottom is {}, which is no part of {} from axis {}",
                  b.module().symbols.text(part), b.module().symbols.text(whole), axis));
  }
  if (after == 0) return b.add(type, bottoms);
  Builder::Integers added(static_cast<std::size_t>(after));
  std::iota(added.begin(), added.end(), std::ssize(part));
  return b.add(type, {bottoms[0], b.add("Unsqueeze", {bottoms[1], b.integers(added)})});
}

ValueId tile(Builder& b, const Operation& operation) {
  const Field& given = operation.parameters();
  const ValueId x = operation.bottom();
  const std::int64_t tiles = given.integer("tiles", 0);
  if (tiles < 1) operation.layer.place.fail("it needs a positive number of tiles");
  Builder::Integers repeats(b.shape(x).size(), 1);
  repeats[static_cast<std::size_t>(axis_in(b, x, given, "axis", 1))] = tiles;
  return b.add("Tile", {x, b.integers(repeats)});
}

/// Puts `middle` in place of the axes from `first` to before `end`.
ValueId reshaped(Builder& b, ValueId x, std::int64_t first, std::int64_t end,
                 const Builder::Integers& middle) {
  const ValueId shape = b.add("Shape", {x});
  const auto part = [&](std::int64_t from, std::int64_t to) {
    return b.add("Slice", {shape, b.integers({from}), b.integers({to})});
  };
  const ValueId extents =
      b.add("Concat", {part(0, first), b.integers(middle), part(end, b.rank(x))},
            {{"axis", std::int64_t{0}}});
  return graph::reshape(b, x, extents, graph::Zero::copied_extent);
}

ValueId reshape(Builder& b, const Operation& operation) {
  const Field& given = operation.parameters();
  given.message("shape").allow({"dim"});
  const std::int64_t rank = b.rank(operation.bottom());
  const std::int64_t axis = given.integer("axis", 0);
  const std::int64_t first = axis < 0 ? axis + rank + 1 : axis;
  const std::int64_t count = given.integer("num_axes", -1);
  const std::int64_t end = count == -1 ? rank : first + count;
  if (first < 0 || first > end || end > rank)
    given.place.fail(formatted("axis and num_axes do not fit rank {}", rank));
  return reshaped(b, operation.bottom(), first, end, given.message("shape").integers("dim"));
}

ValueId flatten(Builder& b, const Operation& operation) {
  const Field& given = operation.parameters();
  const ValueId x = operation.bottom();
  static_cast<void>(b.rank(x));
  return reshaped(b, x, axis_in(b, x, given, "axis", 1), axis_in(b, x, given, "end_axis", -1) + 1,
                  {-1});
}

ValueId with_one_top(Builder& b, const Operation& operation) {
  const std::string_view type = operation.type;
  const Field& given = operation.parameters();
  const auto plain = [&](std::string_view node) { return b.add(node, {operation.bottom()}); };
  if (type == "Reduction") return reduction(b, operation);
  if (type == "ArgMax") return arg_max(b, operation);
  if (type == "Eltwise") return element_wise(b, operation);
  if (type == "Power" || type == "Exp" || type == "Log") return of_affine(b, operation);
  if (type == "Scale" || type == "Bias") return with_aligned_bottom(b, operation);
  if (type == "Reshape") return reshape(b, operation);
  if (type == "Flatten") return flatten(b, operation);
  if (type == "Tile") return tile(b, operation);
  if (type == "AbsVal") return plain("Abs");
  if (type == "BNLL") return plain("Softplus");
  if (type == "Sigmoid") return plain("Sigmoid");
  if (type == "TanH") return plain("Tanh");
  if (type == "Dropout") {
    if (operation.training && given.real("dropout_ratio", 0.5) != 0)
      graph::refuse("in the training phase it drops elements at random, which Tenfold does not");
    return plain("Identity");
  }
  if (type == "ELU") return b.add("Elu", {operation.bottom()}, {{"alpha", given.real("alpha", 1)}});
  if (type == "ReLU") {
    const double slope = given.real("negative_slope", 0);
    return slope == 0 ? plain("Relu")
                      : b.add("LeakyRelu", {operation.bottom()}, {{"alpha", slope}});
  }
  if (type == "Threshold")
    return b.cast(b.with("Greater", operation.bottom(), given.real("threshold", 0)),
                  DType::float32);
  if (type == "Swish")
    return b.add("Mul", {operation.bottom(),
                         b.add("Sigmoid", {times(b, operation.bottom(), given.real("beta", 1))})});
  if (type == "Clip") {
    if (!given.has("min") || !given.has("max"))
      operation.layer.place.fail("it needs a min and a max");
    return graph::clipped(b, operation.bottom(), given.real("min", 0), given.real("max", 0));
  }
  if (type == "Softmax")
    return b.add("Softmax", {operation.bottom()},
                 {{"axis", axis_in(b, operation.bottom(), given, "axis", 1)}});
  if (type != "Concat") return kOmitted;
  return b.add("Concat", operation.bottoms,
               {{"axis", given.integer("concat_dim", given.integer("axis", 1))}});
}

}  // namespace

Builder::Values translate(Builder& b, const Operation& operation) {
  if (operation.type == "Pooling") return global_pooling(b, operation);
  Builder::Values tops;
  if (operation.type == "Split") {
    tops.assign(operation.tops, operation.bottom());
  } else if (const ValueId top = with_one_top(b, operation); top != kOmitted) {
    tops = {top};
  }
  return tops;
}

}  // namespace tenfold::caffe
