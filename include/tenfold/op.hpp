#pragma once

#include <string_view>

#include "tenfold/dtype.hpp"
#include "tenfold/export.h"

namespace tenfold {

enum class Op {
  sum,
  mean,
  prod,
  min,
  max,
  l1,
  l2,
  sum_square,
  log_sum,
  logsumexp,
  all,
  any,
  argmin,
  argmax,
};

TENFOLD_API std::string_view name_of(Op op);

/// The inverse of `name_of`. Throws, listing the names, for any other text.
TENFOLD_API Op parse_op(std::string_view name);

/// The type of the result when the caller asks for no other.
TENFOLD_API DType result_dtype(Op op, DType input);

}  // namespace tenfold
