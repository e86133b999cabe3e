#pragma once

// One source file defines each of these.

#include "cpu/kernel_table.hpp"

namespace tenfold::cpu::TENFOLD_TARGET {

/// Sums in floating point, of any input. Alone, they keep only their bounds.
Kernels float_sum_kernels(const Request& request);
/// Whether a few such terms can make a sum too large for 64 bits.
constexpr bool has_wide_terms(std::size_t element_bytes, Map map) {
  return element_bytes * (map == Map::square ? 2 : 1) >= 8;
}
/// Sums of integers in 64 bits: exact while they fit, and wrapping after that. Those of wide terms
/// can flag that they may have wrapped.
Kernels integer_sum_kernels(const Request& request);
/// Sums and products of integers, of one operand or two, that know whether they fit.
Kernels checked_integer_kernels(const Request& request);
/// Integer `mean` and `l2` whose total may not fit in 64 bits.
Kernels wide_sum_kernels(const Request& request);
/// For `Yield::error_bound` and `Yield::exact`.
Kernels certifying_kernels(const Request& request);
/// The two families of sums that are rounded once. The first takes floats of up to 32 bits to such
/// a float, and the second is for all else. With `counts`, they count the elements that they take.
Kernels rounded_sum_kernels(const Request& request, bool counts);
Kernels exact_sum_kernels(const Request& request, bool counts);
Kernels product_kernels(const Request& request);
Kernels extreme_kernels(const Request& request);
Kernels truth_kernels(const Request& request);
Kernels arg_kernels(const Request& request);
Kernels logsumexp_kernels(const Request& request);
/// Sums that pass over some elements and count the rest: for NaN, or a mask.
Kernels counted_sum_kernels(const Request& request);
/// Sums over two operands.
Kernels pair_sum_kernels(const Request& request);
Kernels count_kernels(const Request& request);
Kernels bounds_kernels(const Request& request);
Kernels moment_kernels(const Request& request);
/// For float32 with no filter, when moments and extremes are both wanted.
Kernels moments_and_bounds_kernels(const Request& request);
/// Exact moments of 64-bit integers, which a float64 cannot hold.
Kernels wide_moment_kernels(const Request& request);
/// Skewness and kurtosis, of any elements that a float64 holds.
Kernels shape_kernels(const Request& request);

/// Where it can, gives `kernels` a fused loop for sets of one element that does no arithmetic.
void shortcut_one_element_sets(const Request& request, Kernels& kernels);

StreamKernels stream_kernels(const Request& request);
FoldLoops fold_loops(const FoldRequest& request);
/// Those of the statistics that accumulate a sum.
FoldLoops total_fold_loops(const FoldRequest& request);
/// Those of the sums that are rounded once.
FoldLoops exact_fold_loops(const FoldRequest& request);
FoldLoops co_moment_loops(const FoldRequest& request);
FoldLoops decay_loops(const FoldRequest& request);
const SlopeLoops& slope_loops(DType element);
bool find_bins(const BinLine& line, const BinRule& rule, std::uint32_t* slots);
void condense(const Panel& given, const FoldSettings& given_settings, Condensed& found);
LabelSummary check_labels(const std::byte* labels, std::size_t count, bool is_signed,
                          std::uint64_t size, std::uint64_t* slots, std::int64_t* starts);
const Movers& movers(std::size_t element_bytes);
Converter converter(DType from, DType to);
ApplyLoop applier(Formula formula, DType element);
template <class Key>
SelectionLoops<Key> selection_loops();
/// Each sets its own part of the selection loops.
template <class Key>
void add_network_loops(SelectionLoops<Key>& loops);
template <class Key>
void add_partition_loops(SelectionLoops<Key>& loops);

}  // namespace tenfold::cpu::TENFOLD_TARGET
