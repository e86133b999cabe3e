#pragma once

// What `tenfold describe` tells of a whole checkpoint: which tensors, how they pair with another
// checkpoint's, and whether all is well.

#include <optional>
#include <string>
#include <vector>

#include "data/description.hpp"

namespace tenfold::data {

/// The tensors to describe.
struct Choice {
  /// Keeps those whose names fit a shell's pattern, and throws if that leaves none of several. A
  /// tensor without a name goes by that of its file.
  Choice(std::vector<Listed> own, std::optional<std::vector<Listed>> against,
         const std::string& pattern);

  struct Pair {
    Listed own;
    /// The tensor of the same name in the other checkpoint.
    std::optional<Listed> other = {};
  };
  struct Unpaired {
    std::vector<std::string> here;
    std::vector<std::string> there;
  };

  std::vector<Pair> pairs;
  /// Nothing unless there is another checkpoint.
  std::optional<Unpaired> unpaired;
};

std::string to_json(const std::vector<Description>& descriptions,
                    const std::optional<Choice::Unpaired>& unpaired = {});

/// Such as "12 tensors: 1 with NaN, 2 not read".
std::string summary_of(const std::vector<Description>& descriptions);

/// Throws if a tensor has a NaN or an infinity, or was not read.
void check_all_finite(const std::vector<Description>& descriptions);

}  // namespace tenfold::data
