// Ops that give their input's elements another shape. All are views where strides allow.

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/fail.hpp"
#include "graph/axis_set.hpp"
#include "graph/elements.hpp"
#include "graph/ops/families.hpp"

namespace tenfold::graph::ops {

std::uint32_t distinct_axes(std::span<const std::int64_t> axes, std::size_t rank) {
  if (rank > max_rank) {
    fail(ErrorCode::limit_exceeded, "its result has rank {}; the limit is {}", rank, max_rank);
  }
  AxisSet set = {0, rank};
  for (const std::int64_t axis : axes) set.add(wrap_axis(axis, rank));
  if (set.size() != axes.size()) {
    fail(ErrorCode::duplicate_axis, "its axes [{}] name an axis twice", joined(axes));
  }
  return set.mask;
}

namespace {

/// For a result that has the first input's elements, in the same order.
void give_shape(Site& site, const Shape& shape) {
  site.out().shape = shape;
  if (shape.size() <= 1 && numbers_of(shape)) site.out().terms = site.in(0).terms;
}

void run_reshape(Call& call) {
  call.outputs = {reshaped(call.in(0), call.shape(), call.executor())};
}

void identity_rule(Site& site) {
  like_first_input(site);
  site.out().terms = site.in(0).terms;
}

void reshape_rule(Site& site) {
  const std::optional<Shape>& from = site.in(0).shape;
  site.out().element = site.in(0).element;
  const auto asked = site.list(1, "extents");
  if (!asked) return;
  const auto refuse = [&] {
    fail(ErrorCode::shape_mismatch, "it cannot give shape {} to a tensor of shape {}",
         site.symbols.text(*asked), from ? site.symbols.text(*from) : "[...]");
  };
  Shape shape = *asked;
  std::optional<std::size_t> free;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Dim& dim = shape[axis];
    if (dim.is(0) && site.node.integer("allowzero", 0) == 0) {
      if (from && axis >= from->size()) refuse();
      dim = from ? (*from)[axis] : Dim();
    } else if (dim.is(-1) && !free) {
      free = axis;
      dim = 1;
    } else if (!dim.never_negative()) {
      if (dim.known()) refuse();
      dim = {};
    }
  }
  const Dim total = from ? site.symbols.product(*from) : Dim();
  const Dim named = site.symbols.product(shape);
  if (const auto extents = numbers_of(shape)) element_count(*extents);
  if (free) shape[*free] = site.symbols.quotient(total, named);
  if (total.known() && named.known() && (free ? shape[*free].unknown() : differ(total, named))) {
    refuse();
  }
  give_shape(site, shape);
}

void flatten_rule(Site& site) {
  const std::optional<Shape>& from = site.in(0).shape;
  site.out() = {{site.in(0).element, Shape(2)}};
  if (!from) return;
  const std::int64_t axis = site.node.integer("axis", 1);
  const std::span dims(*from);
  const std::size_t cut =
      std::cmp_equal(axis, dims.size()) ? dims.size() : wrap_axis(axis, dims.size());
  site.out().shape = {site.symbols.product(dims.first(cut)),
                      site.symbols.product(dims.subspan(cut))};
}

void squeeze_rule(Site& site) {
  const std::optional<Shape>& from = site.in(0).shape;
  site.out().element = site.in(0).element;
  const auto axes = site.has(1) ? site.numbers(1, "axes") : std::vector<std::int64_t>();
  if (!from || !axes) return;
  AxisSet dropped = {0, from->size()};
  for (const std::int64_t axis : *axes) dropped.add(wrap_axis(axis, from->size()));
  // As in ONNX Runtime, an empty list is like none: every axis of extent 1 goes.
  for (std::size_t axis = 0; axis < from->size(); ++axis) {
    const Dim dim = (*from)[axis];
    if (axes->empty() && !dim.known()) return;
    if (axes->empty() && dim.is(1)) dropped.add(axis);
    if (dropped.has(axis) && differ(dim, 1)) {
      fail(ErrorCode::shape_mismatch, "it cannot drop axis {} of shape {}", axis,
           site.symbols.text(*from));
    }
  }
  give_shape(site, dropped.others().pick(*from));
}

void unsqueeze_rule(Site& site) {
  const std::optional<Shape>& from = site.in(0).shape;
  site.out().element = site.in(0).element;
  const auto terms = site.list(1, "axes");
  if (!from || !terms) return;
  Shape shape(from->size() + terms->size());
  if (const auto axes = numbers_of(*terms)) {
    const AxisSet added = {distinct_axes(*axes, shape.size()), shape.size()};
    auto next = from->begin();
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      shape[axis] = added.has(axis) ? 1 : *next++;
  }
  give_shape(site, shape);
}

void transpose_rule(Site& site) {
  const std::optional<Shape>& from = site.in(0).shape;
  site.out().element = site.in(0).element;
  if (!from) {
    if (const std::size_t rank = site.node.integers("perm").size()) site.out().shape = Shape(rank);
    return;
  }
  Shape shape;
  for (const std::int64_t axis : permutation_of(site.node, from->size())) {
    shape.push_back((*from)[static_cast<std::size_t>(axis)]);
  }
  site.out().shape = shape;
}

void run_transpose(Call& call) {
  call.outputs = {call.in(0).permuted(permutation_of(call.node, call.in(0).rank()))};
}

void expand_rule(Site& site) {
  const std::optional<Shape>& from = site.in(0).shape;
  site.out().element = site.in(0).element;
  const auto asked = site.list(1, "extents");
  if (from && asked) site.out().shape = broadcast(*from, as_extents(*asked), site.symbols);
}

void run_expand(Call& call) { call.outputs = {call.in(0).broadcast_to(call.shape())}; }

void tile_rule(Site& site) {
  const std::optional<Shape>& from = site.in(0).shape;
  site.out().element = site.in(0).element;
  const auto repeats = site.list(1, "repeats");
  if (!from) return;
  Shape shape = repeats ? as_extents(*repeats) : Shape(from->size());
  if (shape.size() != from->size()) {
    fail(ErrorCode::shape_mismatch, "it has {} repeats for rank {}", shape.size(), from->size());
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = site.symbols.product(shape[axis], (*from)[axis]);
  }
  site.out().shape = shape;
}

void run_tile(Call& call) {
  const Dims shape = call.shape();
  Tensor repeated = call.in(0);
  if (element_count(shape) == 0) {
    call.outputs = {call.allocate()};
    return;
  }
  repeated.shape = repeated.strides = {};
  const auto add_axis = [&](std::int64_t extent, std::int64_t stride) {
    if (extent == 1) return;
    repeated.shape.push_back(extent);
    repeated.strides.push_back(stride);
  };
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    add_axis(shape[axis] / call.in(0).shape[axis], 0);
    add_axis(call.in(0).shape[axis], call.in(0).strides[axis]);
  }
  call.outputs = {reshaped(repeated, shape, call.executor())};
}

}  // namespace

Shape as_extents(std::vector<Dim> terms) {
  for (Dim& term : terms) {
    if (term.never_negative()) continue;
    if (term.known()) fail(ErrorCode::shape_mismatch, "it asks for an extent of {}", term.number());
    term = {};
  }
  return terms;
}

std::vector<Operator> reshapes() {
  return {{"Identity", 1, 1, &identity_rule, &run_reshape},
          {"Reshape", 2, 2, &reshape_rule, &run_reshape},
          {"Flatten", 1, 1, &flatten_rule, &run_reshape},
          {"Squeeze", 1, 2, &squeeze_rule, &run_reshape},
          {"Unsqueeze", 2, 2, &unsqueeze_rule, &run_reshape},
          {"Transpose", 1, 1, &transpose_rule, &run_transpose},
          {"Expand", 2, 2, &expand_rule, &run_expand},
          {"Tile", 2, 2, &tile_rule, &run_tile}};
}

}  // namespace tenfold::graph::ops

namespace tenfold::graph {

std::vector<std::int64_t> permutation_of(const Node& transpose, std::size_t rank) {
  std::vector<std::int64_t> order = transpose.integers("perm");
  if (order.empty()) {
    order.resize(rank);
    std::iota(order.rbegin(), order.rend(), 0);
  }
  if (order.size() != rank) {
    fail(ErrorCode::shape_mismatch, "its perm has {} axes, and its input {}", order.size(), rank);
  }
  ops::distinct_axes(order, rank);
  for (std::int64_t& axis : order) axis = static_cast<std::int64_t>(wrap_axis(axis, rank));
  return order;
}

}  // namespace tenfold::graph
