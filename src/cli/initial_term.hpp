#pragma once

#include <bit>

#include "cli/dense.hpp"
#include "core/dtype_traits.hpp"
#include "core/element.hpp"
#include "core/op_table.hpp"

namespace tenfold::cli {

/// The `initial` of a sum or a product, which the engine does not take. As in Python, it joins the
/// total in 64 bits, which is then rounded again.
class InitialTerm {
 public:
  static bool suits(std::span<const Op> ops) {
    const OpRow& row = row_of(ops[0]);
    return ops.size() == 1 && row.map == Map::identity && row.result == ResultRule::wide_integer;
  }

  /// Throws unless an integer `result` holds the value.
  InitialTerm(const OpRow& row, const Scalar& value, DType result)
      : multiplies_(row.accumulator == AccumulatorKind::product),
        wide_(is_float(result) ? DType::float64 : result_dtype(Op::sum, result)) {
    static_cast<void>(to_element(value, result));
    value_ = to_element(value, wide_);
  }

  /// The dtype in which to find the totals.
  [[nodiscard]] DType wide() const { return wide_; }

  void join(const Dense& totals, const MutableView& result) const {
    // Unsigned arithmetic wraps, and gives the right bits for signed integers too.
    is_float(wide_) ? join_as<double>(totals) : join_as<std::uint64_t>(totals);
    convert(totals.view(), result);
  }

 private:
  template <class Number>
  void join_as(const Dense& totals) const {
    const auto value = std::bit_cast<Number>(value_);
    for (Number& total : totals.elements<Number>())
      total = multiplies_ ? total * value : total + value;
  }

  bool multiplies_;
  DType wide_;
  Element value_ = {};
};

}  // namespace tenfold::cli
