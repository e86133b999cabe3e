#pragma once

// NumPy's conventions for arguments, results and warnings.

#include "arrays.hpp"
#include "core/op_table.hpp"

namespace tenfold::python {

std::int64_t to_axis(nb::handle item);
Axes to_axes(nb::handle axis, Op op, std::size_t rank);
Scalar to_scalar(nb::handle value);

/// The dtype that the user asked for, or else the `usual` one. NumPy has no bfloat16 of its own, so
/// a usual bfloat16 is spelled as the array `like` spells it.
nb::object result_descr(nb::handle dtype, DType usual, PyArrayObject* like);

/// As in NumPy, the result's axes lie in memory in the order of the input's.
Dims strides_like(const View& input, const Axes& axes, const Dims& shape, DType dtype);

/// Puts a new axis before the others, and outermost in memory.
void add_first_axis(Dims& shape, Dims& strides, DType dtype, std::int64_t extent);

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
