#pragma once

// The rules for sets that are empty or have too few elements, which every back end follows.

#include <cstdint>

#include "core/call.hpp"

namespace tenfold {

/// The statistic has no proper value for a set in which at most this many elements count. It is
/// negative for one that always has a value, as a sum has.
double most_too_few(const Statistic& statistic, double correction);

/// `Outcome::too_few` as far as the sets' size tells it. A filter can only add to that.
std::uint32_t too_few_by_size(const Call& call);

/// An index has no value that stands for "none", so this throws for an arg op.
void refuse_missing_index(const OpRow& row, bool sets_are_empty);

/// The bits of an element of `dtype` that changes no result. Where the statistic passes over NaN,
/// or counts the elements, it is one that does not count.
std::uint64_t neutral_element(const Statistic& statistic, DType dtype, bool skips_nan);

}  // namespace tenfold
