#include "domains.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "conventions.hpp"
#include "core/selection.hpp"
#include "core/series.hpp"
#include "gil.hpp"
#include "request.hpp"
#include "warnings.hpp"

namespace tenfold::python {
namespace {

/// `sets` is the named tuple `Sets` of `_request.py`.
void add_domain(Options& options, const nb::tuple& sets, nb::handle labels) {
  const auto kind = nb::cast<std::string_view>(sets[0]);
  const auto size = nb::cast<std::int64_t>(sets[1]);
  if (kind == "groups") {
    options.domain = Groups{view_of<const void*>(as_array(labels)), size};
  } else if (kind == "segments") {
    options.domain = Segments{view_of<const void*>(as_array(labels))};
  } else if (kind == "windows") {
    options.domain =
        Windows{size, nb::cast<std::optional<std::int64_t>>(sets[2]), nb::cast<bool>(sets[3])};
  } else {
    options.domain = Prefixes{nb::cast<bool>(sets[4]), nb::cast<bool>(sets[5])};
  }
  if (!sets[6].is_none()) options.fill_value = to_scalar(sets[6]);
}

/// The named axes but the first, which the axis of the sets replaces.
Axes dropped_axes(const Axes& axes, const Series& series, std::size_t rank) {
  const std::uint32_t named = axes.mask(rank);
  Dims dropped;
  for (std::size_t axis = series.axis + 1; axis < rank; ++axis) {
    if ((named >> axis & 1U) != 0) dropped.push_back(static_cast<std::int64_t>(axis));
  }
  return dropped;
}

/// `arrays` are the input, the mask, the weights, and the labels or offsets; all but the first may
/// be None. `out` has None or an array for each result. Returns a list of the results.
nb::list over_sets(const nb::tuple& fields, const nb::tuple& sets, const nb::tuple& quantiles,
                   const nb::tuple& arrays, const nb::tuple& out, Carry* carry) {
  const Request request(fields);
  const OpRow& row = request.row;
  std::vector operands = {view_of<const void*>(as_array(arrays[0]))};
  const View input = operands[0];
  const Axes axes = to_axes(request.axis, Op::mean, input.shape.size());
  Options options = {.last = request.last,
                     .initial = request.initial,
                     .executor = request.executor(),
                     .correction = request.correction,
                     .mask = optional_view(arrays[1]),
                     .q = nb::cast<std::vector<double>>(quantiles[0]),
                     .method = parse_quantile_method(nb::cast<std::string_view>(quantiles[2])),
                     .carry = carry,
                     .wrap = request.wrap};
  if (const std::optional<View> weights = optional_view(arrays[2])) {
    selects(row) ? void(options.weight = weights) : operands.push_back(*weights);
  }
  add_domain(options, sets, arrays[3]);
  const Series series(input.shape, axes, options);
  series.check_op(row);

  std::vector<Result> results;
  std::vector<MutableView> outputs;
  for (std::size_t i = 0; i < row.results; ++i) {
    const Op part = row.parts[i];
    const DType usual = selects(row) ? selected_dtype(part, input.dtype, options.method)
                                     : result_dtype(part, input.dtype, operands.back().dtype);
    const nb::object descr =
        result_descr(request.dtype, series.dtype_for(usual), as_array(arrays[0]));
    Dims shape = series.shape;
    Dims strides =
        strides_like(input, dropped_axes(axes, series, input.shape.size()), shape, dtype_of(descr));
    if (nb::cast<bool>(quantiles[1]))
      add_first_axis(shape, strides, dtype_of(descr), std::ssize(options.q));
    outputs.push_back(results.emplace_back(row, descr, shape, strides, out[i]).view());
  }
  reporting_overflow({row.op, operands}, outputs,
                     std::max(element_count(input.shape), element_count(outputs[0].shape)),
                     [&] { return evaluate(row.op, operands, axes, outputs, options); });
  nb::list found;
  for (Result& result : results) found.append(result.release());
  return found;
}

}  // namespace

void define_domains(nb::module_& module) {
  nb::class_<Carry>(module, "Carry")
      .def("__init__",
           [](Carry* self, std::int64_t first_index, const nb::bytes& states) {
             new (self) Carry{first_index, std::vector<std::uint64_t>(states.size() / 8)};
             std::copy_n(states.c_str(), 8 * self->states.size(),
                         reinterpret_cast<char*>(self->states.data()));
           })
      .def("states", [](const Carry& self) {
        return bytes_of(
            {reinterpret_cast<const char*>(self.states.data()), 8 * self.states.size()});
      });
  const auto any = nb::arg().none();
  module.def("over_sets", &over_sets, any, any, any, any, any, any);
}

}  // namespace tenfold::python
