#pragma once

// One driver for each domain. None knows which statistic it runs.

#include "cpu/domains/job.hpp"
#include "cpu/domains/members.hpp"

namespace tenfold::cpu {

/// Each gives the most merges that an element's term meets in its driver. Unless it `takes_care`,
/// that of the tables counts on no group being far larger than the rest, and then checks it.
std::int64_t longest_chain_of_prefixes(const SeriesProgram& program);
std::int64_t longest_chain_of_boxes(const SeriesProgram& program);
std::int64_t longest_chain_of_runs(const SeriesProgram& program);
std::int64_t longest_chain_of_row_tables(const SeriesProgram& program);
std::int64_t longest_chain_of_tables(const SeriesProgram& program, bool takes_care);

void fold_prefixes(const FoldJob& job);
void fold_windows(const FoldJob& job);
/// The part of `fold_windows` for long windows along one bundle of series.
void slide_by_cells(const FoldJob& job, const SeriesOffsets& at, Executor* threads);
void fold_windows_by_key(const FoldJob& job);
void fold_boxes(const FoldJob& job);
/// Segments, and groups with a series in each lane. Each set's members are read in turn.
void fold_runs(const FoldJob& job, const Members& members);
/// Groups of one series at a time. Each element is merged into its group's cell of a table.
void fold_into_tables(const FoldJob& job);
/// The same with a series in each lane, for few groups.
void fold_into_row_tables(const FoldJob& job);
/// How many elements of each series lie in each bin. Their weights are summed in the tables above.
void count_in_bins(const SeriesJob& job);

/// Throws if an element that counts has a negative weight.
void check_weights(const SeriesJob& job, const Operand& weight);

void select_in_windows(const SeriesJob& job, const Selection& selection);
void select_in_runs(const SeriesJob& job, const Selection& selection, const Members& members);

}  // namespace tenfold::cpu
