// Ops that take tensors apart or put them together. Slice and Split are views.

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "graph/elements.hpp"
#include "graph/ops/families.hpp"
#include "plan/nest.hpp"

namespace tenfold::graph::ops {
namespace {

struct Range {
  std::size_t axis;
  Dim first;
  Dim extent;
  std::int64_t step;
};

Range clamp_range(Symbols& symbols, std::size_t axis, Dim size, Dim start, Dim end, Dim step) {
  if (step.is(0)) fail(ErrorCode::invalid_argument, "one of its steps is 0");
  if (size.known() && start.known() && end.known() && step.known()) {
    const Int128 n = size.number();
    const Int128 by = step.number();
    if (n == 0) return {axis, 0, 0, 1};
    const auto wrapped = [n](Dim at) { return at.number() < 0 ? at.number() + n : at.number(); };
    const Int128 first = std::clamp<Int128>(wrapped(start), 0, by > 0 ? n : n - 1);
    const Int128 stop = std::clamp<Int128>(wrapped(end), by > 0 ? 0 : -1, by > 0 ? n : n - 1);
    const Int128 extent = std::max<Int128>((stop - first + by + (by > 0 ? -1 : 1)) / by, 0);
    return {axis, static_cast<std::int64_t>(first), static_cast<std::int64_t>(extent),
            step.number()};
  }
  if (!start.is(0) || !step.is(1)) return {axis, {}, {}, 1};
  if (same(end, size) || end.is(std::numeric_limits<std::int64_t>::max()))
    return {axis, {}, size, 1};
  // As in `positions[:, :length]`, which transformers add to their input.
  const bool capped = size.known() && size.number() > 1 && end.never_negative();
  return {axis, {}, capped ? symbols.capped(end) : Dim(), 1};
}

/// Nothing if it is not known which axes are sliced.
std::optional<std::vector<Range>> slice_ranges(const Site& site, const Shape& shape) {
  const auto starts = site.list(1, "starts");
  const auto ends = site.list(2, "ends");
  if (!starts || !ends) return std::nullopt;
  const std::size_t count = starts->size();
  std::vector<std::int64_t> leading(count);
  std::iota(leading.begin(), leading.end(), 0);
  const auto axes = site.has(3) ? site.numbers(3, "axes") : leading;
  const auto steps = site.has(4) ? site.list(4, "steps") : std::vector<Dim>(count, 1);
  if (!axes || !steps) return std::nullopt;
  if (ends->size() != count || axes->size() != count || steps->size() != count) {
    fail(ErrorCode::shape_mismatch, "its starts, ends, axes and steps differ in number");
  }
  distinct_axes(*axes, shape.size());
  std::vector<Range> ranges;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t axis = wrap_axis((*axes)[i], shape.size());
    ranges.push_back(
        clamp_range(site.symbols, axis, shape[axis], (*starts)[i], (*ends)[i], (*steps)[i]));
  }
  return ranges;
}

void slice_rule(Site& site) {
  const Fact& data = site.in(0);
  site.out().element = data.element;
  if (!data.shape) return;
  const auto ranges = slice_ranges(site, *data.shape);
  Shape shape = ranges ? *data.shape : Shape(data.shape->size());
  for (const Range& range : ranges.value_or(std::vector<Range>())) {
    shape[range.axis] = range.extent;
    if (!data.terms || !range.first.known()) continue;
    std::vector<Dim>& terms = site.out().terms.emplace();
    for (std::int64_t i = 0; i < range.extent.number(); ++i) {
      terms.push_back(
          (*data.terms)[static_cast<std::size_t>(range.first.number() + i * range.step)]);
    }
  }
  site.out().shape = shape;
}

void run_slice(Call& call) {
  Tensor result = call.in(0);
  for (const Range& range :
       slice_ranges(call.site, shape_of(result.shape)).value_or(std::vector<Range>())) {
    result = result.sliced(range.axis, range.first.number(), range.extent.number(), range.step);
  }
  call.outputs = {result};
}

Shape split_sizes(const Site& site, Dim size) {
  const std::size_t count = site.node.outputs.size();
  const auto parts = static_cast<std::int64_t>(count);
  if (count == 0 || site.node.integer("num_outputs", parts) != parts) {
    fail(ErrorCode::bad_file, "it has {} outputs, which is not its number of parts", count);
  }
  Shape sizes(count, site.symbols.quotient(size, parts));
  if (site.has(1)) {
    const auto listed = site.list(1, "sizes", std::max(parts, kMaxListLength));
    sizes = listed ? as_extents(*listed) : Shape(count);
  } else if (size.known() && sizes[0].unknown()) {
    // Only `num_outputs` lets the last part be smaller.
    const std::int64_t most = size.number() / parts + 1;
    sizes.assign(count, most);
    if (site.node.integer("num_outputs", 0) > 0) {
      sizes.back() = std::max<std::int64_t>(size.number() - most * (parts - 1), 0);
    }
  }
  const Dim total = std::accumulate(sizes.begin(), sizes.end(), Dim(0));
  if (sizes.size() != count || (size.known() && numbers_of(sizes) && !same(total, size))) {
    fail(ErrorCode::shape_mismatch, "it cannot split an extent of {} into {} parts of sizes {}",
         site.symbols.name_of(size).value_or("?"), count, printable(site.symbols.text(sizes)));
  }
  return sizes;
}

void split_rule(Site& site) {
  const Fact& data = site.in(0);
  for (Fact& output : site.outputs) output.element = data.element;
  if (!data.shape) return;
  const std::size_t axis = wrap_axis(site.node.integer("axis", 0), data.shape->size());
  const Shape sizes = split_sizes(site, (*data.shape)[axis]);
  std::int64_t first = 0;
  const bool has_terms = data.terms && numbers_of(sizes);
  for (std::size_t part = 0; part < sizes.size(); ++part) {
    site.out(part).shape.emplace(*data.shape)[axis] = sizes[part];
    if (!has_terms || !data.terms) continue;
    const auto begin = data.terms->begin() + first;
    site.out(part).terms.emplace(begin, begin + sizes[part].number());
    first += sizes[part].number();
  }
}

void run_split(Call& call) {
  const std::size_t axis = wrap_axis(call.node.integer("axis", 0), call.in(0).rank());
  std::int64_t first = 0;
  for (std::size_t part = 0; part < call.node.outputs.size(); ++part) {
    const std::int64_t extent = call.shape(part)[axis];
    call.outputs.push_back(call.in(0).sliced(axis, first, extent));
    first += extent;
  }
}

void concat_terms(Site& site) {
  if (!terms_of(site.out())) return;
  std::vector<Dim> terms;
  for (const Fact* input : site.inputs) {
    const auto own = terms_of(*input);
    if (!own) return;
    terms.insert(terms.end(), own->begin(), own->end());
  }
  site.out().terms = terms;
}

/// Only the first opset lets the axis be left out.
std::size_t concat_axis(const Node& node, std::size_t rank) {
  return wrap_axis(node.integer("axis", 1), rank);
}

void concat_rule(Site& site) {
  site.out().element = site.common_element();
  const auto ranked =
      std::ranges::find_if(site.inputs, [](const Fact* f) { return f->shape.has_value(); });
  if (ranked == site.inputs.end()) return;
  const Shape first = (*ranked)->shape.value_or(Shape());
  const std::size_t along = concat_axis(site.node, first.size());
  Shape shape = first;
  shape[along] = 0;
  for (const Fact* input : site.inputs) {
    const Shape own = input->shape.value_or(Shape(shape.size()));
    bool fits = own.size() == shape.size();
    for (std::size_t axis = 0; fits && axis < shape.size(); ++axis) {
      if (axis == along) {
        shape[axis] = shape[axis] + own[axis];
      } else {
        fits = !differ(shape[axis], own[axis]);
        if (own[axis].known()) shape[axis] = own[axis];
      }
    }
    if (!fits) {
      fail(ErrorCode::shape_mismatch, "it cannot join shapes {} and {} along axis {}",
           site.symbols.text(first), site.symbols.text(own), along);
    }
  }
  site.out().shape = shape;
  concat_terms(site);
}

/// The number of elements in the axes from `first` to before `end`.
std::int64_t count_in(const Dims& shape, std::size_t first, std::size_t end) {
  return element_count(std::span(shape.data() + first, end - first));
}

void run_concat(Call& call) {
  const Tensor result = call.allocate();
  call.outputs = {result};
  if (result.count() == 0) return;
  const std::size_t along = concat_axis(call.node, result.rank());
  const auto size = static_cast<std::int64_t>(size_of(result.dtype));
  const std::int64_t rows = count_in(result.shape, 0, along);
  const std::int64_t pitch = result.count() / rows * size;
  std::byte* to = result.to_fill();
  for (const Tensor* input : call.inputs) {
    const ElementReader reader(*input);
    const std::int64_t length = input->count() / rows;
    for (std::int64_t row = 0; row < rows; ++row)
      reader.copy(row * length, length, to + row * pitch);
    to += length * size;
  }
}

std::size_t wrap_index(std::int64_t index, std::int64_t extent) {
  if (index < -extent || index >= extent) {
    fail(ErrorCode::invalid_argument, "index {} is out of range for an extent of {}", index,
         extent);
  }
  return static_cast<std::size_t>(index < 0 ? index + extent : index);
}

void gather_rule(Site& site) {
  const Fact& data = site.in(0);
  const Fact& indices = site.in(1);
  site.out().element = data.element;
  if (indices.element.dtype && !is_signed_integer(*indices.element.dtype)) {
    fail(ErrorCode::unsupported_dtype, "its indices must be signed integers, not {}",
         indices.element.name);
  }
  if (!data.shape || !indices.shape) return;
  Shape shape = *data.shape;
  const auto axis =
      static_cast<std::ptrdiff_t>(wrap_axis(site.node.integer("axis", 0), shape.size()));
  shape.insert(shape.erase(shape.begin() + axis), indices.shape->begin(), indices.shape->end());
  site.out().shape = shape;
  auto places = terms_of(indices);
  if (!data.terms || !places) return;
  for (Dim& place : *places) {
    place =
        place.known() ? (*data.terms)[wrap_index(place.number(), std::ssize(*data.terms))] : Dim();
  }
  site.out().terms = places;
}

void run_gather(Call& call) {
  const Tensor& data = call.in(0);
  const std::size_t axis = wrap_axis(call.node.integer("axis", 0), data.rank());
  const std::int64_t extent = data.shape[axis];
  std::vector<std::int64_t> indices = elements_of<std::int64_t>(call.in(1));
  for (std::int64_t& index : indices) index = static_cast<std::int64_t>(wrap_index(index, extent));
  if (indices.size() == 1) {
    call.outputs = {reshaped(data.sliced(axis, indices[0], 1), call.shape(), call.executor())};
    return;
  }
  const Tensor result = call.allocate();
  call.outputs = {result};
  if (result.count() == 0) return;
  const ElementReader reader(data);
  const std::int64_t rows = count_in(data.shape, 0, axis);
  const std::int64_t length = count_in(data.shape, axis + 1, data.rank());
  const auto bytes = length * static_cast<std::int64_t>(size_of(data.dtype));
  std::byte* to = result.to_fill();
  for (std::int64_t row = 0; row < rows; ++row) {
    for (const std::int64_t index : indices) {
      reader.copy((row * extent + index) * length, length, to);
      to += bytes;
    }
  }
}

void gather_elements_rule(Site& site) { site.out() = {{site.in(0).element, site.in(1).shape}}; }

void run_gather_elements(Call& call) {
  const Tensor& data = call.in(0);
  const Dims& shape = call.in(1).shape;
  const std::size_t axis = wrap_axis(call.node.integer("axis", 0), data.rank());
  if (!is_signed_integer(call.in(1).dtype))
    fail(ErrorCode::unsupported_dtype, "its indices must be signed integers, not {}",
         name_of(call.in(1).dtype));
  bool fits = shape.size() == data.rank();
  for (std::size_t i = 0; fits && i < shape.size(); ++i)
    fits = i == axis || shape[i] <= data.shape[i];
  if (!fits) {
    fail(ErrorCode::shape_mismatch, "indices of shape {} do not fit data of shape {}",
         to_string(shape), to_string(data.shape));
  }
  call.outputs = {call.allocate()};
  if (call.outputs[0].count() == 0) return;
  const std::vector<std::int64_t> indices = elements_of<std::int64_t>(call.in(1));
  plan::Nest<1> places;
  for (std::size_t i = shape.size(); i-- > 0;)
    places.append(shape[i], {i == axis ? 0 : data.strides[i]});
  const std::int64_t extent = data.shape[axis];
  const std::size_t size = size_of(data.dtype);
  std::size_t done = 0;
  plan::for_each_index(places, 0, {}, [&](const plan::Offsets<1>& at) {
    const std::int64_t index = indices[done];
    if (index < -extent || index >= extent)
      fail(ErrorCode::invalid_argument, "index {} is out of range for an axis of {}", index,
           extent);
    std::memcpy(call.outputs[0].to_fill() + size * done++,
                data.data + at[0] + (index < 0 ? index + extent : index) * data.strides[axis],
                size);
  });
}

}  // namespace

std::vector<Operator> selections() {
  return {{"Slice", 3, 5, &slice_rule, &run_slice},
          {"Split", 1, 2, &split_rule, &run_split},
          {"Concat", 1, Operator::kAny, &concat_rule, &run_concat},
          {"Gather", 2, 2, &gather_rule, &run_gather},
          {"GatherElements", 2, 2, &gather_elements_rule, &run_gather_elements}};
}

}  // namespace tenfold::graph::ops
