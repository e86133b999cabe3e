#pragma once

namespace tenfold {

/// What a call writes. The engine asks for all but the first in the calls that it makes itself,
/// whose outputs' number and dtypes are then not checked.
enum class Yield {
  results,
  /// The planes of a state that a stream can merge. `StreamKernels` says which they are.
  state,
  /// What the epilogue needs to know of each set. `Formula` says what that is.
  factors,
  /// For a sum of float32: the most that one addition can lose in float64, or 0 if none can round.
  error_bound,
  /// For a sum of finite float32: its result from exact arithmetic.
  exact,
};

}  // namespace tenfold
