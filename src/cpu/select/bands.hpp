#pragma once

#include <vector>

#include "cpu/select/quantile_writer.hpp"

namespace tenfold::cpu {

/// Floyd and Rivest's method: a sample of each set gives two keys that nearly always enclose a
/// quantile, and one reading keeps what lies between them. Copies of those two keys are only
/// counted, so repeated values fill no band. Returns the sets for which some band missed.
template <class Key>
std::vector<std::size_t> select_in_bands(const SelectionJob<Key>& job, const plan::AxisBox& tile,
                                         QuantileWriter<Key>& writer, Executor* threads);

}  // namespace tenfold::cpu
