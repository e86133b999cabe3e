#pragma once

namespace tenfold {

/// What a call writes. The engine asks for the last two in the calls that it makes itself, whose
/// outputs' number and dtypes are then not checked.
enum class Yield {
  results,
  /// The planes of a state that a stream can merge. `StreamKernels` says which they are.
  state,
  /// What the epilogue needs to know of each set. `Formula` says what that is.
  factors,
};

}  // namespace tenfold
