#pragma once

#include <bit>

#include "cli/dense.hpp"
#include "core/dtype_traits.hpp"
#include "core/element.hpp"
#include "core/integer_results.hpp"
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
  InitialTerm(const OpRow& row, const Scalar& value, DType result, bool wraps)
      : row_(row),
        wraps_(wraps),
        wide_(is_float(result) ? DType::float64 : result_dtype(Op::sum, result)) {
    static_cast<void>(to_element(value, result));
    value_ = to_element(value, wide_);
  }

  /// The dtype in which to find the totals.
  [[nodiscard]] DType wide() const { return wide_; }

  void join(const Dense& totals, const MutableView& result) const {
    if (is_float(wide_)) {
      const auto value = std::bit_cast<double>(value_);
      for (double& total : totals.elements<double>())
        total = multiplies() ? total * value : total + value;
    } else {
      wide_ == DType::int64 ? join_integers<std::int64_t>(totals)
                            : join_integers<std::uint64_t>(totals);
    }
    reduce(Op::sum, totals.view(), Axes::none(), result, {.wrap = wraps_});
  }

 private:
  [[nodiscard]] bool multiplies() const { return row_.accumulator == AccumulatorKind::product; }

  template <class Integer>
  void join_integers(const Dense& totals) const {
    const auto value = std::bit_cast<Integer>(value_);
    for (Integer& total : totals.elements<Integer>()) {
      const bool has_wrapped = multiplies() ? __builtin_mul_overflow(total, value, &total)
                                            : __builtin_add_overflow(total, value, &total);
      if (has_wrapped && !wraps_) refuse_overflow(row_.name, wide_);
    }
  }

  const OpRow& row_;
  bool wraps_;
  DType wide_;
  Element value_ = {};
};

}  // namespace tenfold::cli
