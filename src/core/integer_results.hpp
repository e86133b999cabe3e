#pragma once

// An integer result that its dtype cannot hold is an error, unless the call may wrap. The fast
// loops wrap all the same, and only watch whether the elements are so small that no result can
// have.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/dtype_traits.hpp"
#include "core/op_table.hpp"

namespace tenfold {

/// An element x, widened to 64 bits, is small enough if `(x + bias) & excess` is 0. Without any
/// `excess`, every element is.
struct ElementLimit {
  std::uint64_t bias = 0;
  std::uint64_t excess = 0;
};

/// Within it, no sum of `terms` mapped elements leaves `result`.
ElementLimit limit_for_sums(Map map, DType element, std::int64_t terms, DType result);

[[noreturn]] void refuse_overflow(std::string_view op, DType result);
/// For a float64 that stands for an integer, so that other sets can be NaN.
[[noreturn]] void refuse_rounded_integer(std::string_view op);

/// Throws unless the integer dtype `to` holds each of some results of 8 bytes. A float may lose its
/// fraction.
void check_results_fit(const OpRow& row, const std::byte* results, std::size_t count, DType from,
                       DType to);

}  // namespace tenfold
