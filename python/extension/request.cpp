#include "request.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "conventions.hpp"
#include "core/bins.hpp"
#include "core/fail.hpp"
#include "core/results.hpp"
#include "core/selection.hpp"

namespace tenfold::python {
namespace {

/// Takes a name, or a tuple of one or more.
PerAxis<Op> ops_named(nb::handle names) {
  if (!PyTuple_Check(names.ptr())) return {parse_op(nb::cast<std::string_view>(names))};
  if (nb::len(names) > max_outputs)
    fail(ErrorCode::limit_exceeded, "a call may have at most {} results", max_outputs);
  PerAxis<Op> ops;
  for (const nb::handle name : names)
    ops.push_back(parse_op_of_one_array(nb::cast<std::string_view>(name)));
  return ops;
}

/// The fields of `Call`, in order.
enum Field : std::uint8_t {
  kRequest,
  kX,
  kWhere,
  kOut,
  kDim,
  kOther,
  kThird,
  kMean,
  kLabels,
  kSets,
  kQuantiles,
  kTopK,
  kReturned,
  kQuiet,
  kMarksMissing,
  kWithin,
};

nb::handle field(const nb::tuple& fields, Field which) {
  return PyTuple_GetItem(fields.ptr(), which);
}

View view_in(nb::handle array) { return view_of<const void*>(as_array(array)); }

/// The place of a name among the enumerators' names.
template <class Enum>
Enum enumerator(nb::handle given, std::initializer_list<std::string_view> names) {
  return static_cast<Enum>(std::ranges::find(names, nb::cast<std::string_view>(given)) -
                           names.begin());
}

/// `sets` is the named tuple `Sets`.
void add_domain(Options& options, const nb::tuple& sets, nb::handle labels) {
  const auto kind = nb::cast<std::string_view>(sets[0]);
  const auto size = nb::cast<std::int64_t>(sets[1]);
  const auto min_count = nb::cast<std::optional<std::int64_t>>(sets[2]);
  const bool center = nb::cast<bool>(sets[3]);
  const auto sizes = [&] { return Dims(nb::cast<std::vector<std::int64_t>>(sets[7])); };
  const std::optional<View> keys = optional_view(sets[9]);
  if (kind == "groups") {
    options.domain = Groups{view_in(labels), size, min_count};
  } else if (kind == "segments") {
    options.domain = Segments{view_in(labels), min_count};
  } else if (kind == "windows" && keys) {
    const auto closed = enumerator<Closed>(sets[11], {"right", "left", "both", "neither"});
    options.domain =
        WindowsByKey{*keys, to_scalar(sets[10]), closed, min_count.value_or(1), center};
  } else if (kind == "windows") {
    options.domain = Windows{size, min_count, center};
  } else if (kind == "boxes") {
    options.domain = Boxes{sizes(), min_count, center};
  } else if (kind == "blocks") {
    options.domain =
        Blocks{sizes(), enumerator<Boundary>(sets[8], {"exact", "trim", "pad"}), min_count};
  } else if (kind == "decays") {
    options.domain = Decay{nb::cast<double>(sets[12]),
                           keys,
                           keys ? nb::cast<double>(sets[10]) : 0,
                           nb::cast<bool>(sets[13]),
                           nb::cast<bool>(sets[14]),
                           min_count.value_or(1)};
  } else {
    options.domain = Prefixes{nb::cast<bool>(sets[4]), nb::cast<bool>(sets[5])};
  }
  if (!sets[6].is_none()) options.fill_value = to_scalar(sets[6]);
}

/// `groups` is the named tuple `Within`.
void add_within(Options& options, const nb::tuple& groups) {
  options.within = Within{view_in(groups[0]), nb::cast<std::int64_t>(groups[1])};
  if (!groups[2].is_none()) options.fill_value = to_scalar(groups[2]);
}

/// `asked` is the named tuple `TopK`.
void add_top_k(Options& options, const nb::tuple& asked) {
  options.k = nb::cast<std::int64_t>(asked[0]);
  options.smallest = nb::cast<bool>(asked[1]);
  options.sorted = nb::cast<bool>(asked[2]);
  options.nan_is_greatest = nb::cast<bool>(asked[3]);
}

}  // namespace

Request::Request(Op op, nb::handle axis, bool keepdims)
    : ops{op}, row(row_of(op)), axis(axis), keepdims(keepdims) {}

Request::Request(const nb::tuple& fields)
    : ops(ops_named(fields[0])),
      is_list(PyTuple_Check(fields[0].ptr())),
      row(row_of(ops[0])),
      axis(fields[1].ptr()),
      keepdims(nb::cast<bool>(fields[2])),
      dtype(fields[3].ptr()),
      initial(fields[4].is_none() ? std::nullopt : std::optional(to_scalar(fields[4]))),
      last(nb::cast<bool>(fields[5])),
      correction(nb::cast<double>(fields[6])),
      eps(nb::cast<std::optional<double>>(fields[7])),
      single_threaded(nb::cast<bool>(fields[8])),
      wrap(fields[9].is_none() ? !dtype.is_none() : nb::cast<bool>(fields[9])),
      unbiased(nb::cast<bool>(fields[10])),
      pearson(nb::cast<bool>(fields[11])),
      ticks(static_cast<Ticks>(nb::cast<int>(fields[12]))),
      scale(nb::cast<std::optional<double>>(fields[13])),
      bins(fields[14].ptr()) {}

void Request::add_bins(std::vector<Scalar>& edges, std::int64_t& count) const {
  if (bins.is_none()) return;
  if (row.options.has(Option::edges)) {
    edges = edges_in(view_in(bins));
  } else {
    count = nb::cast<std::int64_t>(bins);
  }
}

Executor* Request::executor() const { return single_threaded ? &serial_executor() : nullptr; }

Arguments::Arguments(const Request& request, nb::handle x)
    : request(request), axes(Axes::all()), choices{request.keepdims}, like_(x) {
  // An initialiser for the array would first clear both views, which shows on a tiny call.
  views[0] = view_in(x);
  axes = to_axes(request.axis, request.row, views[0].shape.size());
}

Arguments::Arguments(const nb::tuple& fields)
    : request(nb::borrow<nb::tuple>(field(fields, kRequest))),
      views{view_in(field(fields, kX)), View()},
      axes(Axes::all()),
      options{.last = request.last,
              .initial = request.initial,
              .executor = request.executor(),
              .correction = request.correction,
              .mask = optional_view(field(fields, kWhere)),
              .eps = request.eps,
              .wrap = request.wrap,
              .mean = optional_view(field(fields, kMean)),
              .returned = nb::cast<bool>(field(fields, kReturned)),
              .marks_missing = nb::cast<bool>(field(fields, kMarksMissing)),
              .ticks = request.ticks,
              .unbiased = request.unbiased,
              .pearson = request.pearson,
              .scale = request.scale},
      choices{request.keepdims},
      out(field(fields, kOut)),
      like_(field(fields, kX)) {
  const OpRow& row = request.row;
  const std::optional<View> other = optional_view(field(fields, kOther));
  request.add_bins(options.edges, options.bins);
  (operands_of(row) == 2 ? options.weight : options.bias) = optional_view(field(fields, kThird));
  if (other && operands_of(row) == 2) {
    views[operand_count++] = *other;
    if (views[0].dtype != DType::bfloat16) like_ = field(fields, kOther);
  } else if (other) {
    options.weight = other;
    if (has_fold(row) && views[0].dtype != DType::bfloat16) like_ = field(fields, kOther);
  }
  const bool has_sets = !field(fields, kSets).is_none();
  const std::size_t rank = std::max(views[0].shape.size(), views[operand_count - 1].shape.size());
  axes = to_axes(request.axis, has_sets ? row_of(Op::mean) : row, rank);
  if (has_sets)
    add_domain(options, nb::borrow<nb::tuple>(field(fields, kSets)), field(fields, kLabels));
  if (const nb::handle groups = field(fields, kWithin); !groups.is_none())
    add_within(options, nb::borrow<nb::tuple>(groups));
  if (row.options.has(Option::k)) add_top_k(options, nb::borrow<nb::tuple>(field(fields, kTopK)));
  if (row.options.has(Option::q) || has_sets) {
    const auto asked = nb::borrow<nb::tuple>(field(fields, kQuantiles));
    options.q = nb::cast<std::vector<double>>(asked[0]);
    choices.keeps_axis_of_q = nb::cast<bool>(asked[1]);
    options.method = parse_quantile_method(nb::cast<std::string_view>(asked[2]));
  }
  if (request.dtype.is_none()) return;
  asked_descr_ = descr_named(request.dtype);
  choices.dtype = dtype_of(asked_descr_);
}

ResultInfo Arguments::describe() const {
  return describe_results(request.ops, operands(), axes, options, choices);
}

nb::object Arguments::descr_for(DType dtype) const {
  if (dtype == choices.dtype) return asked_descr_;
  if (dtype != DType::bfloat16) return descr_of(dtype);
  // NumPy has no bfloat16 of its own.
  PyArrayObject* like = as_array(like_);
  const nb::handle own(reinterpret_cast<PyObject*>(PyArray_DESCR(like)));
  return PyArray_ISBYTESWAPPED(like) ? own.attr("newbyteorder")() : nb::borrow(own);
}

}  // namespace tenfold::python
