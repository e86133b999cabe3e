// Ops that make elements out of shapes and scalars.

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "graph/elements.hpp"
#include "graph/ops/families.hpp"

namespace tenfold::graph::ops {
namespace {

void shape_rule(Site& site) {
  const std::optional<Shape>& shape = site.in(0).shape;
  site.out() = {{DType::int64, Shape(1)}};
  if (!shape) return;
  const std::int64_t rank = std::ssize(*shape);
  const auto place = [rank](std::int64_t axis) {
    return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const std::int64_t start = place(site.node.integer("start", 0));
  const std::int64_t end = std::max(start, place(site.node.integer("end", rank)));
  site.out().shape = {Dim(end - start)};
  site.out().terms.emplace(shape->begin() + start, shape->begin() + end);
}

void size_rule(Site& site) {
  site.out() = {{DType::int64, Shape()}};
  if (const auto& shape = site.in(0).shape) site.out().terms = {site.symbols.product(*shape)};
}

void run_from_terms(Call& call) {
  const auto numbers = numbers_of(call.site.outputs[0].terms.value_or(Shape()));
  const Tensor list = Tensor::integers(numbers.value_or(std::vector<std::int64_t>()));
  call.outputs = {reshaped(list, call.shape(), call.executor())};
}

/// Input 1 is the element, which ONNX has as an attribute.
void constant_of_shape_rule(Site& site) {
  site.out().element = site.has(1) ? site.in(1).element : DType::float32;
  if (site.has(1) && count_of(site.in(1)) != 1) {
    fail(ErrorCode::shape_mismatch, "its value must have one element");
  }
  if (const auto asked = site.list(0, "extents")) site.out().shape = as_extents(*asked);
}

void run_constant_of_shape(Call& call) {
  const Tensor element = call.site.has(1) ? call.in(1).merged() : Tensor::scalar(0, DType::float32);
  call.outputs = {element.broadcast_to(call.shape())};
}

Dim range_length(const Tensor& start, const Tensor& limit, const Tensor& delta) {
  const auto real = [](const Tensor& scalar) { return elements_of<double>(scalar)[0]; };
  const auto whole = [](const Tensor& scalar) {
    return Int128{elements_of<std::int64_t>(scalar)[0]};
  };
  if (real(delta) == 0) fail(ErrorCode::invalid_argument, "its delta is 0");
  const double length = std::ceil((real(limit) - real(start)) / real(delta));
  if (!(length < 0x1p62)) fail(ErrorCode::limit_exceeded, "the size of its result overflows");
  if (is_float(start.dtype)) return static_cast<std::int64_t>(std::max(length, 0.0));
  const Int128 by = whole(delta);
  const Int128 exact = (whole(limit) - whole(start) + by + (by > 0 ? -1 : 1)) / by;
  return static_cast<std::int64_t>(std::max<Int128>(exact, 0));
}

void range_rule(Site& site) {
  site.out() = {{site.common_element(), Shape(1)}};
  for (const Fact* input : site.inputs) {
    if (count_of(*input).value_or(1) != 1)
      fail(ErrorCode::shape_mismatch, "its inputs must be scalars");
  }
  if (site.in(0).data && site.in(1).data && site.in(2).data) {
    site.out().shape = {range_length(site.in(0).data(), site.in(1).data(), site.in(2).data())};
    return;
  }
  const auto term = [&](std::size_t i) { return terms_of(site.in(i)).value_or(Shape(1))[0]; };
  const Dim length = site.symbols.quotient(term(1) - term(0), term(2));
  if (length.never_negative()) site.out().shape = {length};
}

template <class Lane>
void fill_range(const Call& call, const Tensor& result) {
  const Lane start = elements_of<Lane>(call.in(0))[0];
  const Lane delta = elements_of<Lane>(call.in(2))[0];
  for (std::int64_t i = 0; i < result.shape[0]; ++i) {
    const Lane element = start + static_cast<Lane>(i) * delta;
    store_elements(&element, 1, result.dtype, result.to_fill() + i * result.strides[0]);
  }
}

void run_range(Call& call) {
  const Tensor result = call.allocate();
  (is_float(result.dtype) ? fill_range<double> : fill_range<std::uint64_t>)(call, result);
  call.outputs = {result};
}

}  // namespace

std::vector<Operator> sources() {
  return {{"Shape", 1, 1, &shape_rule, &run_from_terms},
          {"Size", 1, 1, &size_rule, &run_from_terms},
          {"ConstantOfShape", 1, 2, &constant_of_shape_rule, &run_constant_of_shape},
          {"Range", 3, 3, &range_rule, &run_range}};
}

}  // namespace tenfold::graph::ops
