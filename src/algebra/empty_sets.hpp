#pragma once

// The rules for sets that are empty or have too few elements, which every back end follows.

#include <cstdint>

#include "core/call.hpp"

namespace tenfold {

/// The statistic has no proper value for a set in which at most this many elements count. It is
/// negative for one that always has a value, as a sum has.
double highest_lacking_count(const Statistic& statistic, double correction);

/// `Outcome::too_few` as far as the sets' size decides it. A filter can only add to that.
std::uint32_t too_few_by_size(const Call& call);

/// Why no element of a set counts, as far as the caller can tell.
enum class Emptied { by_shape, by_nan, by_mask, somehow };

/// An index has no value that stands for "none", so this throws for an arg op. `name` is the
/// call's.
void refuse_missing_index(const OpRow& row, std::string_view name, Emptied cause);

/// For a result that is one of the elements, which are integers, and a set that has none.
[[noreturn]] void refuse_missing_integer(const OpRow& row, bool takes_fill_value);

/// The bits of an element of `dtype` that changes no result. Where the statistic passes over NaN,
/// or counts the elements, it is one that does not count.
std::uint64_t neutral_element(const Statistic& statistic, DType dtype, bool skips_nan);

}  // namespace tenfold
