#include "order.hpp"

#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "conventions.hpp"
#include "core/fail.hpp"
#include "core/selection.hpp"
#include "gil.hpp"
#include "request.hpp"
#include "warnings.hpp"

namespace tenfold::python {
namespace {

/// A call of a median or a quantile on an array like `x`. `asked` is the named tuple `Quantiles` of
/// `_request.py`.
struct Quantiles {
  Quantiles(const nb::tuple& fields, const nb::tuple& asked, nb::handle x)
      : request(fields),
        input(view_of<const void*>(as_array(x))),
        axes(to_axes(request.axis, request.row.op, input.shape.size())),
        options{.executor = request.executor(),
                .q = nb::cast<std::vector<double>>(asked[0]),
                .method = parse_quantile_method(nb::cast<std::string_view>(asked[2]))},
        has_axis_of_q(nb::cast<bool>(asked[1])),
        descr(result_descr(request.dtype,
                           selected_dtype(request.row.op, input.dtype, options.method),
                           as_array(x))),
        shape(result_shape(input.shape, axes, request.keepdims)),
        strides(strides_like(input, axes, shape, dtype_of(descr))) {
    if (has_axis_of_q) add_first_axis(shape, strides, dtype_of(descr), std::ssize(options.q));
  }

  template <class Work>
  [[nodiscard]] nb::object deliver(nb::handle out, std::span<const View> operands,
                                   const Work& work) const {
    const std::int64_t elements = operands.empty() ? 0 : element_count(operands[0].shape);
    Result result(request.row, descr, shape, strides, out);
    const Outcome outcome = reporting_overflow({request.row.op, operands}, result.view(),
                                               std::max(elements, element_count(shape)),
                                               [&] { return work(result.view()); });
    if (outcome.too_few != 0) report_too_few_elements(request.row);
    return result.release();
  }

  Request request;
  View input;
  Axes axes;
  Options options;
  bool has_axis_of_q;
  nb::object descr;
  Dims shape;
  Dims strides;
};

nb::object quantiles(const nb::tuple& fields, const nb::tuple& asked, nb::handle x,
                     nb::handle where, nb::handle weights, nb::handle out) {
  Quantiles call(fields, asked, x);
  call.options.mask = optional_view(where);
  call.options.weight = optional_view(weights);
  return call.deliver(out, {&call.input, 1}, [&](const MutableView& output) {
    return evaluate(call.request.row.op, call.input, call.axes, output, call.options);
  });
}

/// `asked` is the named tuple `TopK`, and `out` is None or a pair.
nb::object top_k_of(const nb::tuple& fields, const nb::tuple& asked, nb::handle x, nb::handle where,
                    nb::handle out) {
  const Request request(fields);
  const View input = view_of<const void*>(as_array(x));
  const Axes axes = to_axes(nb::make_tuple(request.axis), Op::top_k, input.shape.size());
  const Options options = {.executor = request.executor(),
                           .mask = optional_view(where),
                           .k = nb::cast<std::int64_t>(asked[0]),
                           .smallest = nb::cast<bool>(asked[1]),
                           .sorted = nb::cast<bool>(asked[2]),
                           .nan_is_greatest = nb::cast<bool>(asked[3])};
  const Dims shape = shape_of_top_k(input.shape, axes, options.k);
  const auto result = [&](const nb::object& descr, std::size_t part) {
    return Result(request.row, descr, shape,
                  strides_like(input, Axes::none(), shape, dtype_of(descr)),
                  out.is_none() ? nb::none() : nb::object(out[part]));
  };
  Result values =
      result(result_descr(nb::none(), result_dtype(Op::top_k, input.dtype), as_array(x)), 0);
  Result indices = result(descr_of(DType::int64), 1);
  without_gil_if_long(element_count(input.shape), [&] {
    evaluate(Op::top_k, input, axes, {values.view(), indices.view()}, options);
  });
  return nb::make_tuple(values.release(), indices.release());
}

/// A `QuantileSearch` that has had some readings. Dask's tasks make one from the tallies so far, so
/// that only arrays pass between them.
class Search {
 public:
  Search(nb::tuple fields, const nb::tuple& asked, nb::handle like, bool is_weighted,
         std::size_t counters, const nb::list& tallies)
      : fields_(std::move(fields)), call_(fields_, asked, like), search_([&] {
          Options options = call_.options;
          if (is_weighted) options.weight.emplace();
          return QuantileSearch(call_.request.row.op, call_.input, call_.axes, options, counters);
        }()) {
    for (const nb::handle tally : tallies) search_.narrow(words_of(tally));
  }

  [[nodiscard]] int readings() const { return search_.readings(); }
  [[nodiscard]] std::size_t tally_size() const { return search_.tally_size(); }

  void count(nb::handle chunk, nb::handle where, nb::handle weights, nb::handle tally) const {
    const View view = view_of<const void*>(as_array(chunk));
    const Options options = {.executor = call_.options.executor,
                             .mask = optional_view(where),
                             .weight = optional_view(weights)};
    const std::span words = words_of(tally);
    without_gil([&] { search_.count(view, words, options); });
  }

  [[nodiscard]] nb::object result() const {
    return call_.deliver(nb::none(), {},
                         [&](const MutableView& output) { return search_.result(output); });
  }

 private:
  static std::span<std::uint64_t> words_of(nb::handle tally) {
    PyArrayObject* array = as_array(tally);
    if (dtype_of(PyArray_DESCR(array)) != DType::uint64 || !PyArray_ISCARRAY_RO(array))
      fail(ErrorCode::internal, "a tally must be a dense array of uint64");
    return {static_cast<std::uint64_t*>(PyArray_DATA(array)),
            static_cast<std::size_t>(PyArray_SIZE(array))};
  }

  /// The request refers to it.
  nb::tuple fields_;
  Quantiles call_;
  QuantileSearch search_;
};

}  // namespace

void define_order_statistics(nb::module_& module) {
  const auto any = nb::arg().none();
  module.def("quantiles", &quantiles, any, any, any, any, any, any);
  module.def("top_k", &top_k_of, any, any, any, any, any);
  nb::class_<Search>(module, "Search")
      .def(nb::init<nb::tuple, const nb::tuple&, nb::handle, bool, std::size_t, const nb::list&>())
      .def("readings", &Search::readings)
      .def("tally_size", &Search::tally_size)
      .def("count", &Search::count, any, any, any, any)
      .def("result", &Search::result);
}

}  // namespace tenfold::python
