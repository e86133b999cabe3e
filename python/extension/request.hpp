#pragma once

#include <optional>

#include "arrays.hpp"
#include "core/op_table.hpp"

namespace tenfold::python {

/// All that a call asks for, apart from its arrays. The package passes it as the named tuple
/// `Request` of `_request.py`, which has the same fields in the same order.
struct Request {
  /// A request with no further option.
  Request(Op op, nb::handle axis, bool keepdims);
  explicit Request(const nb::tuple& fields);

  /// Null for the default one.
  [[nodiscard]] Executor* executor() const;

  /// One op, or the list of a `summarize`, and the row of the first.
  PerAxis<Op> ops;
  bool is_list = false;
  const OpRow& row;
  /// The axis and the dtype are as the user gave them, since their meaning depends on the input.
  /// The call's arguments keep them alive.
  nb::handle axis;
  bool keepdims;
  nb::handle dtype = Py_None;
  std::optional<Scalar> initial;
  bool last = false;
  double correction = 0;
  std::optional<double> eps;
  bool single_threaded = false;
  /// Naming a dtype asks for a result that is whatever that dtype makes of it.
  bool wrap = false;
};

}  // namespace tenfold::python
