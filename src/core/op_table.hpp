#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tenfold/op.hpp"

namespace tenfold {

/// What is done to each element before it is accumulated.
enum class Map {
  identity,
  absolute,
  square,
  /// 1 for every element, and 1 for every element but 0.
  one,
  nonzero,
  /// These two take an element x and one of a second operand, y: x y and (x - y)^2.
  product,
  squared_difference,
};

/// How mapped elements combine. `algebra/` has the states of each.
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
  /// An order statistic has no small state to combine, and is found by selection.
  selection,
};

/// Which of a set's elements an order statistic is made from.
enum class Ranks { none, middle, quantiles, percentiles, first_k };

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

/// The type of the result. The first two give a float input's own type, and let the caller choose.
enum class ResultRule { wide_integer, real, input, boolean, index, count };

/// Which elements count, among those that a mask keeps.
enum class Elements { all, not_nan };

/// What is computed from a set of elements.
struct Statistic {
  Map map;
  AccumulatorKind accumulator;
  Finisher finisher;
  ResultRule result;
  Elements elements = Elements::all;
  Ranks ranks = Ranks::none;
};

/// What is done to each element once its set's statistic is known.
enum class Epilogue { none, softmax, log_softmax, layer_norm, rms_norm, l2_normalize };

/// A named op: a statistic, a pair of other ops, or a statistic with an epilogue. A pair has the
/// statistic of its second part, whose state must give the first part too.
struct OpRow : Statistic {
  std::string_view name = {};
  Epilogue epilogue = Epilogue::none;
  /// The ops whose results it gives: itself, or the two parts of a pair.
  std::array<Op, 2> parts = {};
  std::size_t results = 1;
  Op op = {};
};

/// The one option that a statistic reads, if any. `q` and `k` stand for those that go with them
/// too.
enum class Parameter { none, last, initial, correction, q, k };
Parameter parameter_of(const Statistic& statistic);

inline std::size_t operands_of(const Statistic& statistic) {
  return statistic.map == Map::product || statistic.map == Map::squared_difference ? 2 : 1;
}

inline bool selects(const Statistic& statistic) { return statistic.ranks != Ranks::none; }

/// Whether it folds one operand, and so can be accumulated, or share a reading with others.
inline bool reduces_one_operand(const OpRow& row) {
  return operands_of(row) == 1 && row.epilogue == Epilogue::none && !selects(row);
}

inline bool reduces_to_one_result(const OpRow& row) {
  return reduces_one_operand(row) && row.results == 1;
}

inline bool lets_caller_choose_dtype(const Statistic& statistic) {
  return statistic.result == ResultRule::wide_integer || statistic.result == ResultRule::real;
}

/// Whether a float32 result of float32 elements is the exact value, rounded once.
inline bool rounds_once(const Statistic& statistic) {
  return statistic.accumulator == AccumulatorKind::sum &&
         (statistic.map == Map::identity || statistic.map == Map::absolute) &&
         statistic.finisher != Finisher::logarithm;
}

/// Whether the least element wins a comparison. `all` is the minimum of truths.
inline bool seeks_least(const Statistic& statistic) {
  return statistic.accumulator == AccumulatorKind::minimum ||
         statistic.accumulator == AccumulatorKind::arg_minimum ||
         statistic.accumulator == AccumulatorKind::all;
}

/// Whether some element of this dtype could be one that the statistic passes over.
bool skips_nan(const Statistic& statistic, DType input);

/// The type of the second of two results, given the first's.
inline DType second_dtype(const OpRow& row, DType first) {
  return row.result == ResultRule::index ? DType::int64 : first;
}

/// NumPy's type for arithmetic on both.
DType common_dtype(DType a, DType b);

std::span<const OpRow> op_table();

/// The names of the ops for which `reduces_one_operand` holds.
std::vector<std::string_view> ops_of_one_array();
/// For an order statistic where only a fold will do.
[[noreturn]] void refuse_to_fold(const OpRow& row);
/// Throws for a name that is not among `ops_of_one_array`.
Op parse_op_of_one_array(std::string_view name);

/// Whether the dtype that is asked of several ops is meant for this one. If none of them takes a
/// dtype, it is meant for each, so that they refuse it and it is not passed over in silence.
bool takes_dtype_in(std::span<const Op> ops, const OpRow& row);

/// Throws if `op` is not one of the enumerators.
const OpRow& row_of(Op op);

/// Throws unless the op can give `result` for `input`. Of a pair, that is the first result.
void check_result_dtype(const OpRow& row, DType input, DType result);

}  // namespace tenfold
