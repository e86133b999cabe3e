#pragma once

// What a call gives. `Call` checks its outputs against this, and the fronts make theirs from it.

#include "core/op_table.hpp"
#include "core/series.hpp"
#include "tenfold/results.hpp"

namespace tenfold {

/// The shape of the one operand, or that which the two broadcast to.
Dims common_shape(List<View> operands);

/// Sets the shape of `info` and its input axes. `series` is null without a domain.
void describe_shape(const OpRow& row, const Dims& input, const Axes& axes, const Options& options,
                    const Series* series, const ResultChoices& choices, ResultInfo& info);

/// The dtype of a statistic when the caller asks for no other, and there is no need for NaN.
DType usual_dtype(const OpRow& part, List<View> operands, const Options& options);

/// Throws unless the statistic can give this dtype over axes, in place of its usual one.
void check_asked_dtype(const OpRow& part, DType element, const Options& options, DType asked);

/// Whether the statistic's result is a date or a duration.
inline bool gives_ticks(const Statistic& statistic, Ticks ticks) {
  return ticks != Ticks::none && statistic.of_times != OfTimes::number &&
         statistic.result != ResultRule::boolean;
}

/// Throws unless the op has a meaning for such elements.
void check_ticks(const OpRow& row, Ticks ticks, DType input);

}  // namespace tenfold
