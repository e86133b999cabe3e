#pragma once

#include <span>
#include <string_view>

#include "tenfold/op.hpp"

namespace tenfold {

/// What is done to each element before it is accumulated.
enum class Map {
  identity,
  absolute,
  square,
  nonzero,
  /// These three take an element x and one of a second operand, y: x y, (x - y)^2 and e^(x - y).
  product,
  squared_difference,
  shifted_exp,
};

/// How elements combine: an identity, a way to absorb an element and a way to merge two states.
enum class AccumulatorKind {
  sum,
  product,
  minimum,
  maximum,
  exp_sum,
  all,
  any,
  arg_minimum,
  arg_maximum,
  /// The count, the mean, and the sum of squared deviations from it.
  moments,
  /// The minimum and the maximum.
  extremes,
};

/// What is done to the accumulated value.
enum class Finisher {
  identity,
  divide_by_count,
  square_root,
  logarithm,
  variance,
  deviation,
  divide_by_weight,
};

enum class Form {
  plain,
  skips_nan,
  /// The result rule is that of the second; the first is the mean, the minimum or the element.
  two_results,
  two_operands,
  /// The reduction gives statistics, which are then applied to each element.
  normalizes,
};

/// The type of the result. The first two give a float input's own type, and let the caller choose.
enum class ResultRule { wide_integer, real, input, boolean, index, count };

struct OpRow {
  Op op;
  std::string_view name;
  Map map;
  AccumulatorKind accumulator;
  Finisher finisher;
  ResultRule result;
  Form form = Form::plain;
};

inline bool lets_caller_choose_dtype(const OpRow& row) {
  return row.result == ResultRule::wide_integer || row.result == ResultRule::real;
}

/// Whether `reduce` takes it: one operand, and one result.
inline bool is_simple(const OpRow& row) {
  return row.form == Form::plain || row.form == Form::skips_nan;
}
inline bool has_one_operand(const OpRow& row) {
  return is_simple(row) || row.form == Form::two_results;
}
inline bool takes_mask(const OpRow& row) {
  // The loop that counts what a mask keeps has no map.
  if (row.finisher == Finisher::divide_by_count && row.map != Map::identity) return false;
  return has_one_operand(row) && row.result != ResultRule::index &&
         row.accumulator != AccumulatorKind::extremes;
}
inline bool takes_initial(const OpRow& row) {
  return row.accumulator == AccumulatorKind::minimum || row.accumulator == AccumulatorKind::maximum;
}
inline bool takes_correction(const OpRow& row) {
  return has_one_operand(row) && row.accumulator == AccumulatorKind::moments;
}

/// The type of the second of two results, given the first's.
inline DType second_dtype(const OpRow& row, DType first) {
  return row.result == ResultRule::index ? DType::int64 : first;
}

/// NumPy's type for arithmetic on both.
DType common_dtype(DType a, DType b);

std::span<const OpRow> op_table();

/// Throws if `op` is not one of the enumerators.
const OpRow& row_of(Op op);

/// Throws unless the op can give `result` for `input`.
void check_result_dtype(const OpRow& row, DType input, DType result);

}  // namespace tenfold
