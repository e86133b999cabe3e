#pragma once

#include <optional>

#include "arrays.hpp"
#include "core/op_table.hpp"

namespace tenfold::python {

/// All that a call asks for, apart from its arrays. The package passes it as the named tuple
/// `Request`, which has the same fields in the same order.
struct Request {
  /// A request with no further option.
  Request(Op op, nb::handle axis, bool keepdims);
  explicit Request(const nb::tuple& fields);

  /// Null for the default one.
  [[nodiscard]] Executor* executor() const;

  /// Sets the edges or the bins of `Options`, or of `AccumulatorOptions`.
  void add_bins(std::vector<Scalar>& edges, std::int64_t& count) const;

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
  bool unbiased = false;
  bool pearson = false;
  Ticks ticks = Ticks::none;
  std::optional<double> scale;
  /// None, an array of a histogram's edges, or the number of bins.
  nb::handle bins = Py_None;
};

/// A whole call, as the engine takes it. The package passes it as the named tuple `Call`.
struct Arguments {
  /// A call of one array with no further option, whose cost is mostly that of its arguments.
  Arguments(const Request& request, nb::handle x);
  explicit Arguments(const nb::tuple& fields);

  [[nodiscard]] List<View> operands() const { return std::span(views).first(operand_count); }
  [[nodiscard]] ResultInfo describe() const;
  /// NumPy's dtype for a result of this one.
  [[nodiscard]] nb::object descr_for(DType dtype) const;

  Request request;
  std::array<View, 2> views;
  std::size_t operand_count = 1;
  Axes axes;
  Options options;
  ResultChoices choices;
  nb::handle out = Py_None;

 private:
  /// The array whose spelling of bfloat16 a result follows, and the dtype that was asked for.
  nb::handle like_;
  nb::object asked_descr_;
};

}  // namespace tenfold::python
