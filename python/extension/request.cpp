#include "request.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "conventions.hpp"
#include "cpu/tasks.hpp"

namespace tenfold::python {

Request::Request(Op op, nb::handle axis, bool keepdims)
    : row(row_of(op)), axis(axis), keepdims(keepdims) {}

Request::Request(const nb::tuple& fields)
    : row(row_of(parse_op(nb::cast<std::string_view>(fields[0])))),
      axis(fields[1].ptr()),
      keepdims(nb::cast<bool>(fields[2])),
      dtype(fields[3].ptr()),
      initial(fields[4].is_none() ? std::nullopt : std::optional(to_scalar(fields[4]))),
      last(nb::cast<bool>(fields[5])),
      correction(nb::cast<double>(fields[6])),
      eps(nb::cast<std::optional<double>>(fields[7])),
      single_threaded(nb::cast<bool>(fields[8])) {}

Executor* Request::executor() const { return single_threaded ? &cpu::serial_executor() : nullptr; }

}  // namespace tenfold::python
