#pragma once

// Each takes some tiles from elements to results. Threads, unless null, share the work of each
// tile.

#include "cpu/select/job.hpp"

namespace tenfold::cpu {

template <class Key>
void quantiles_by_networks(const SelectionJob<Key>& job, Range tiles);
template <class Key>
void quantiles_by_partitions(const SelectionJob<Key>& job, Range tiles);
template <class Key>
void quantiles_of_long_sets(const SelectionJob<Key>& job, Range tiles, Executor* threads);
template <class Key>
void top_k_by_insertion(const SelectionJob<Key>& job, Range tiles);
template <class Key>
void top_k_by_threshold(const SelectionJob<Key>& job, Range tiles, Executor* threads);

}  // namespace tenfold::cpu
