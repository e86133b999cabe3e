#include "request.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "conventions.hpp"
#include "core/fail.hpp"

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
      wrap(fields[9].is_none() ? !dtype.is_none() : nb::cast<bool>(fields[9])) {}

Executor* Request::executor() const { return single_threaded ? &serial_executor() : nullptr; }

}  // namespace tenfold::python
