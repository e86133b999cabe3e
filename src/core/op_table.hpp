#pragma once

#include <span>
#include <string_view>

#include "tenfold/op.hpp"

namespace tenfold {

/// What is done to each element before it is accumulated.
enum class Map { identity, absolute, square };

/// How elements combine: an identity, a way to absorb an element and a way to merge two states.
enum class Accumulator {
  sum,
  product,
  minimum,
  maximum,
  exp_sum,
  all,
  any,
  arg_minimum,
  arg_maximum,
};

/// What is done to the accumulated value.
enum class Finisher { identity, divide_by_count, square_root, logarithm };

/// The type of the result. The first two give a float input's own type, and let the caller choose.
enum class ResultRule { wide_integer, real, input, boolean, index };

struct OpRow {
  Op op;
  std::string_view name;
  Map map;
  Accumulator accumulator;
  Finisher finisher;
  ResultRule result;
};

inline bool lets_caller_choose_dtype(const OpRow& row) {
  return row.result == ResultRule::wide_integer || row.result == ResultRule::real;
}

std::span<const OpRow> op_table();

/// Throws if `op` is not one of the enumerators.
const OpRow& row_of(Op op);

/// Throws unless the op can give `result` for `input`.
void check_result_dtype(const OpRow& row, DType input, DType result);

}  // namespace tenfold
