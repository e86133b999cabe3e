#pragma once

// Some calls have outputs that no one driver fills: those of readers beside those of folds, the sum
// of the weights, the marks of missing results, or blocks. Such a call runs as a few simpler ones.

#include <vector>

#include "core/call.hpp"

namespace tenfold {

struct CallPart {
  /// Which of the whole call's tensors stands in for one of the part's.
  enum class Reads { as_given, mask_as_input, truth_as_input, second_as_input, weight_as_second };

  [[nodiscard]] Inputs inputs_from(Inputs whole) const;

  Call call;
  /// Bit i is set if it fills output i of the whole.
  std::uint32_t outputs;
  Reads reads = Reads::as_given;

  /// How many bytes into a tensor of the whole the part's starts.
  struct Offset {
    const void* Inputs::* address;
    std::int64_t bytes;
  };
  PerAxis<Offset> offsets = {};
  /// A part that has this has one output.
  std::int64_t output_offset = 0;
};

/// Empty for a call that one driver runs whole. The part for the marks of missing results writes
/// their opposite, and only for the first quantile. There is none if a fill value leaves no gap.
std::vector<CallPart> parts_of(const Call& call);

/// For a float64 variance about one given mean for each set, the same call without that mean.
std::optional<CallPart> about_own_mean(const Call& call);

}  // namespace tenfold
