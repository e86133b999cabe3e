#pragma once

// Formulas as exporters spell them. Each function takes the value that the formula gives, and
// checks its axes, keepdims, exponents and broadcasts. Whether the values inside are needed
// elsewhere is for the caller to ask, with `Matcher::sealed`.

#include "passes/match/matcher.hpp"

namespace tenfold::passes {

/// x * x or x ^ 2, of floats; or `kOmitted`.
ValueId match_square(const Matcher& m, ValueId id);

/// Sqrt(x) or x ^ 0.5; or `kOmitted`.
ValueId match_root(const Matcher& m, ValueId id);

/// a / b, a * Reciprocal(b) or a * (1 / b).
std::optional<Operands> match_quotient(const Matcher& m, ValueId id);

/// ReduceSumSquare or a sum of squares; and the root of either.
std::optional<Reducer> match_sum_square(const Matcher& m, ValueId id);
std::optional<Reducer> match_l2(const Matcher& m, ValueId id);

/// A value that Clip or Max holds to a constant scalar or above; or else the value itself.
struct Floor {
  ValueId input;
  ValueId bound = kOmitted;
};
Floor match_floor(const Matcher& m, ValueId id);

/// ReduceLogSumExp, or log(sum(exp(x))), either one with the maximum taken out and put back or not.
std::optional<Reducer> match_logsumexp(const Matcher& m, ValueId id);

struct Softmax {
  ValueId input;
  AxisSet axes;
  bool logarithm;
};

/// exp(x) / sum(exp(x)) or x - logsumexp(x), with the maximum taken out of x or not.
std::optional<Softmax> match_softmax(const Matcher& m, ValueId id);

/// (x - mean) / sqrt(variance + epsilon), or x / sqrt(mean(x * x) + epsilon), then * scale + bias.
struct Normalization {
  ValueId input;
  AxisSet axes;
  bool centred;
  double epsilon;
  /// The means that it takes.
  std::vector<ValueId> means;
  ValueId scale = kOmitted;
  ValueId bias = kOmitted;
};

/// A scale or a bias never widens the input. A 16-bit input may be cast to float32 and back around
/// the part before the scale.
std::optional<Normalization> match_normalization(const Matcher& m, ValueId id);

/// x / max(l2(x), epsilon), with the norm expanded or not.
std::optional<Normalization> match_l2_normalization(const Matcher& m, ValueId id);

/// sum(x * mask) / max(sum(mask), least), where the mask may be expanded and then cast.
struct MaskedMean {
  ValueId input;
  ValueId mask;
  /// The mask before those steps, and the extents of its Expand or `kOmitted`.
  ValueId small_mask;
  ValueId extents;
  Reducer total;
  Reducer count;
  Operands quotient;
  Floor floor;
};
std::optional<MaskedMean> match_masked_mean(const Matcher& m, ValueId id);

}  // namespace tenfold::passes
