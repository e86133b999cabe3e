// The engine's accumulator, which changes in place and has no lock. The package changes only one
// that no other thread can reach, and shares only one that it no longer changes.

#include "accumulator.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "conventions.hpp"
#include "core/dtype_traits.hpp"
#include "gil.hpp"
#include "request.hpp"
#include "warnings.hpp"

namespace tenfold::python {
namespace {

using Integers = std::optional<std::vector<std::int64_t>>;

/// A state's size as a number of elements, to judge whether work on it is long.
std::int64_t elements_in(std::size_t bytes) {
  return static_cast<std::int64_t>(bytes / sizeof(double));
}

std::int64_t elements_in(const Accumulator& accumulator) {
  return elements_in(accumulator.state_bytes());
}

/// The request's axis is None or a sequence of integers.
void construct(Accumulator* place, const nb::tuple& fields, const Integers& shape) {
  const Request request(fields);
  AccumulatorOptions options = {.last = request.last,
                                .initial = request.initial,
                                .correction = request.correction,
                                .unbiased = request.unbiased,
                                .pearson = request.pearson};
  request.add_bins(options.edges, options.bins);
  if (shape) options.shape = *shape;
  if (!request.dtype.is_none()) options.dtype = dtype_of(descr_named(request.dtype));
  options.wrap = request.wrap && options.dtype && is_integer(*options.dtype);
  const auto axes = nb::cast<Integers>(request.axis);
  new (place) Accumulator(request.row.op, axes ? Axes(*axes) : Axes::all(), options);
}

void update(Accumulator& accumulator, nb::handle chunk, const Integers& offset, nb::handle where,
            nb::handle other, nb::handle weights, bool single_threaded) {
  const View view = view_of<const void*>(as_array(chunk));
  ChunkOptions options = {.mask = optional_view(where),
                          .executor = single_threaded ? &serial_executor() : nullptr,
                          .other = optional_view(other),
                          .weight = optional_view(weights)};
  if (offset) options.offset = *offset;
  if (options.mask && !accumulator.options().initial)
    check_initial_for_mask(row_of(accumulator.op()));
  // Even a small chunk takes long if it is the first, for which the whole state is made.
  without_gil([&] { accumulator.update(view, options); });
}

void merge(Accumulator& accumulator, const Accumulator& other) {
  without_gil_if_long(elements_in(other), [&] { accumulator.merge(other); });
}

Accumulator copy(const Accumulator& accumulator) {
  return without_gil_if_long(elements_in(accumulator), [&] { return accumulator; });
}

/// With `returned`, a weighted mean gives the sum of its weights too.
nb::object result(const Accumulator& accumulator, bool keepdims, bool returned) {
  const OpRow& row = row_of(accumulator.op());
  const Dims shape = accumulator.result_shape(keepdims);
  const auto fresh = [&](DType dtype) {
    return Result(row, descr_of(dtype), shape, dense_strides(shape, dtype), nb::none());
  };
  Result first = fresh(accumulator.result_dtype());
  std::optional<Result> second;
  if (row.results == 2 || returned) second = fresh(second_dtype(row, first.view().dtype));
  std::vector outputs = {first.view()};
  if (second) outputs.push_back(second->view());
  const bool complete =
      reporting_overflow({row.op, {}, &accumulator}, outputs, elements_in(accumulator), [&] {
        return second ? accumulator.result(first.view(), second->view())
                      : accumulator.result(first.view());
      });
  // Integers are never NaN, so an incomplete extreme of them had no elements at all.
  if (!complete && row.is_extreme && !is_float(first.view().dtype)) fail_without_identity(row);
  if (!complete) report_too_few_elements(row);
  return second ? nb::make_tuple(first.release(), second->release()) : first.release();
}

std::vector<std::int64_t> result_extents(const Accumulator& accumulator) {
  const Dims shape = accumulator.result_shape(true);
  return {shape.begin(), shape.end()};
}

/// Empty if all are reduced.
std::vector<std::int64_t> listed_axes(const Accumulator& accumulator) {
  return {accumulator.axes().list().begin(), accumulator.axes().list().end()};
}

nb::bytes to_bytes(const Accumulator& accumulator) {
  const std::string bytes =
      without_gil_if_long(elements_in(accumulator), [&] { return accumulator.to_bytes(); });
  return bytes_of(bytes);
}

Accumulator from_bytes(const nb::bytes& bytes) {
  const std::string_view stored(bytes.c_str(), bytes.size());
  return without_gil_if_long(elements_in(stored.size()),
                             [stored] { return Accumulator::from_bytes(stored); });
}

}  // namespace

void define_accumulator(nb::module_& module) {
  const auto any = nb::arg().none();
  nb::class_<Accumulator>(module, "Accumulator")
      .def("__init__", &construct, any, any)
      .def("update", &update, any, any, any, any, any, any)
      .def("merge", &merge)
      .def("copy", &copy)
      .def("result", &result)
      .def("result_extents", &result_extents)
      .def("listed_axes", &listed_axes)
      .def("edges", [](const Accumulator& accumulator) { return accumulator.options().edges; })
      .def("op", [](const Accumulator& accumulator) { return name_of(accumulator.op()); })
      .def("state_bytes", &Accumulator::state_bytes)
      .def("to_bytes", &to_bytes)
      .def_static("from_bytes", &from_bytes);
}

}  // namespace tenfold::python
