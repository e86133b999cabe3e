#pragma once

// NumPy's conventions for arguments, results and warnings.

#include "arrays.hpp"
#include "core/op_table.hpp"

namespace tenfold::python {

std::int64_t to_axis(nb::handle item);
Axes to_axes(nb::handle axis, const OpRow& row, std::size_t rank);
Scalar to_scalar(nb::handle value);

/// Takes whatever the user may give as a `dtype`.
nb::object descr_named(nb::handle dtype);

/// As in NumPy, the result's axes lie in memory in the order of the input's. One along q is
/// outermost.
Dims strides_like(const View& input, const ResultInfo& result, DType dtype);

/// An array to fill: `out`, once it is checked, or a new one. An `out` of another dtype gets the
/// result by NumPy's `same_kind` cast, if it holds each integer.
class Result {
 public:
  Result(const OpRow& row, nb::handle descr, const Dims& shape, const Dims& strides,
         nb::handle out);

  [[nodiscard]] const MutableView& view() const { return view_; }
  /// A new array of rank 0 becomes a scalar.
  nb::object release();

 private:
  nb::object array_;
  nb::object before_cast_;
  MutableView view_;
  bool as_scalar_;
};

/// Raises, or warns of, what NumPy does when a set has too few elements.
void report_too_few_elements(const OpRow& row);
[[noreturn]] void fail_without_identity(const OpRow& row);
[[noreturn]] void fail_for_hidden_set();

/// For a masked call without `initial`. As in NumPy, it throws for a minimum or a maximum alone.
void check_initial_for_mask(const OpRow& row);

}  // namespace tenfold::python
