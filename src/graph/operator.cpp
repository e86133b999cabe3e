#include "graph/operator.hpp"

#include <algorithm>
#include <unordered_map>

#include "core/fail.hpp"
#include "graph/elements.hpp"
#include "graph/ops/families.hpp"

namespace tenfold::graph {

std::optional<std::int64_t> count_of(const Type& type) {
  if (!type.shape) return std::nullopt;
  const auto extents = numbers_of(*type.shape);
  if (!extents) return std::nullopt;
  return element_count(*extents);
}

std::optional<std::vector<Dim>> terms_of(const Fact& fact, std::int64_t limit) {
  if (fact.terms) return fact.terms;
  if (!fact.shape || fact.shape->size() > 1) return std::nullopt;
  if (fact.element.dtype && is_float(*fact.element.dtype)) return std::nullopt;
  const std::optional<std::int64_t> count = count_of(fact);
  if (!count || *count > limit) return std::nullopt;
  std::vector<Dim> terms(static_cast<std::size_t>(*count));
  if (!fact.data) return terms;
  const Tensor tensor = fact.data();
  const std::vector<std::int64_t> numbers = elements_of<std::int64_t>(tensor);
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (numbers[i] >= 0 || tensor.dtype != DType::uint64) terms[i] = numbers[i];
  }
  return terms;
}

Site::Site(const Node& node, Symbols& symbols)
    : node(node), symbols(symbols), outputs(std::max(node.outputs.size(), kOutputRoom)) {}

std::optional<std::vector<Dim>> Site::list(std::size_t input, std::string_view what,
                                           std::int64_t limit) const {
  const Fact& fact = in(input);
  if (fact.element.known() && !(fact.element.dtype && is_integer(*fact.element.dtype))) {
    fail(ErrorCode::unsupported_dtype, "its {} must be integers, not {}", what, fact.element.name);
  }
  if (fact.shape && fact.shape->size() > 1) {
    fail(ErrorCode::shape_mismatch, "its {} must be a list, not a tensor of shape {}", what,
         symbols.text(*fact.shape));
  }
  if (const std::int64_t count = count_of(fact).value_or(0); count > limit) {
    fail(ErrorCode::limit_exceeded, "its list of {} has {} entries; the limit is {}", what, count,
         limit);
  }
  auto terms = terms_of(fact, limit);
  if (fact.data && terms && !numbers_of(*terms)) {
    fail(ErrorCode::limit_exceeded, "one of its {} is over 2^63", what);
  }
  return terms;
}

std::optional<std::vector<std::int64_t>> known_list(const Fact& fact) {
  const auto terms = terms_of(fact);
  return terms ? numbers_of(*terms) : std::nullopt;
}

std::optional<std::vector<std::int64_t>> known_list(const Module& module, ValueId id) {
  if (id == kOmitted) return std::vector<std::int64_t>();
  return known_list(module.fact(id));
}

std::optional<std::vector<std::int64_t>> Site::numbers(std::size_t input,
                                                       std::string_view what) const {
  const auto terms = list(input, what);
  return terms ? numbers_of(*terms) : std::nullopt;
}

ElementType Site::common_element(std::size_t first, std::size_t end) const {
  ElementType common;
  for (std::size_t i = first; i < std::min(end, inputs.size()); ++i) {
    if (!has(i) || !in(i).element.known()) continue;
    if (common.known() && common != in(i).element) {
      fail(ErrorCode::unsupported_dtype, "its inputs must have one type, but are {} and {}",
           common.name, in(i).element.name);
    }
    common = in(i).element;
  }
  return common;
}

DType Call::dtype(std::size_t output) const {
  const ElementType& element = site.outputs[output].element;
  if (!element.dtype) {
    fail(ErrorCode::unsupported_dtype, "Tenfold does not compute with {}", element.name);
  }
  return *element.dtype;
}

Dims Call::shape(std::size_t output) const {
  const std::optional<Shape>& shape = site.outputs[output].shape;
  const auto extents = shape ? numbers_of(*shape) : std::nullopt;
  // With all operands known, only an overflow leaves an extent unknown.
  if (!extents) fail(ErrorCode::limit_exceeded, "the size of its result overflows 64 bits");
  return *extents;
}

const Operator* find_operator(std::string_view type) {
  static const auto by_type = [] {
    std::unordered_map<std::string_view, Operator> table;
    for (const auto family : ops::kFamilies) {
      for (const Operator& op : family()) table.emplace(op.type, op);
    }
    return table;
  }();
  const auto found = by_type.find(type);
  return found == by_type.end() ? nullptr : &found->second;
}

void apply_rule(const Operator& op, Site& site) {
  const std::size_t given = site.inputs.size();
  if (given > op.allowed) {
    fail(ErrorCode::bad_file, "it has {} inputs, but takes at most {}", given, op.allowed);
  }
  const std::size_t required =
      op.allowed == Operator::kAny ? std::max(given, op.required) : op.required;
  for (std::size_t i = 0; i < required; ++i) {
    if (!site.has(i)) fail(ErrorCode::bad_file, "its input number {} is missing", i + 1);
  }
  op.rule(site);
  for (const Fact& output : site.outputs) {
    if (!output.shape) continue;
    if (output.shape->size() > max_rank) {
      fail(ErrorCode::limit_exceeded, "its result has rank {}; the limit is {}",
           output.shape->size(), max_rank);
    }
    Dims known;
    for (const Dim dim : *output.shape) {
      if (dim.known()) known.push_back(dim.number());
    }
    element_count(known);
    dense_strides(known, output.element.dtype.value_or(DType::uint8));
  }
}

std::vector<Tensor> run_node(const Node& node, std::span<const Tensor* const> inputs,
                             const Engine& engine) {
  const Operator& op = *find_operator(node.type);
  Symbols symbols;
  Site site(node, symbols);
  std::vector<Fact> facts;
  facts.reserve(inputs.size());
  for (const Tensor* tensor : inputs) {
    if (tensor != nullptr) {
      facts.push_back({{tensor->dtype, shape_of(tensor->shape)}, [tensor] { return *tensor; }});
    }
    site.inputs.push_back(tensor == nullptr ? nullptr : &facts.back());
  }
  apply_rule(op, site);
  Call call = {node, site, engine, inputs};
  op.kernel(call);
  if (call.outputs.size() < node.outputs.size()) {
    fail(ErrorCode::bad_file, "it has {} outputs, but gives at most {}", node.outputs.size(),
         call.outputs.size());
  }
  return std::move(call.outputs);
}

std::size_t wrap_axis(std::int64_t axis, std::size_t rank) {
  const auto limit = static_cast<std::int64_t>(rank);
  if (axis < -limit || axis >= limit) {
    fail(ErrorCode::axis_out_of_range, "axis {} is out of range for rank {}", axis, rank);
  }
  return static_cast<std::size_t>(axis < 0 ? axis + limit : axis);
}

Shape broadcast(const Shape& a, const Shape& b, const Symbols& symbols) {
  if (a.size() < b.size()) return broadcast(b, a, symbols);
  Shape result = a;
  for (std::size_t i = 0; i < b.size(); ++i) {
    Dim& dim = result[a.size() - b.size() + i];
    if (b[i].is(1) || same(dim, b[i]) || symbols.is_capped(b[i], dim)) continue;
    if (!dim.is(1) && differ(dim, b[i])) {
      fail(ErrorCode::shape_mismatch, "shapes {} and {} do not broadcast", symbols.text(a),
           symbols.text(b));
    }
    if (dim.is(1) || b[i].known() || symbols.is_capped(dim, b[i])) {
      dim = b[i];
    } else if (!dim.known()) {
      dim = {};  // Either of two symbols may turn out to be 1.
    }
  }
  return result;
}

}  // namespace tenfold::graph
