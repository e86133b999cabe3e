#pragma once

// A carry has the states of each series' sets side by side, and the planes of each state.

#include <functional>

#include "algebra/spills.hpp"
#include "cpu/domains/exact_sums.hpp"

namespace tenfold::cpu {

/// The carry's states, once its parts have been merged into them.
std::byte* states_of(Carry& carry, const FoldJob& job);

/// The carry of sums that are rounded once. Its states are `CertifiedTotal`s with no slack, and
/// their counts. Their spills follow them, and then the number of states.
class ExactCarry {
 public:
  /// The job has the careful loops. The carry changes only in `settle`.
  ExactCarry(Carry& carry, const FoldJob& job);

  /// What a pass over the chunk is to take as its carry. Each call starts it anew.
  Carry& for_a_pass();
  /// Makes the states that the pass left exact, mends its results, and gives the states to the
  /// carry. The pass was `flagged` if it raised the flag for overflow.
  void settle(bool flagged);

 private:
  void merge(const Carry::Part& part);
  void mend_results(const Cells& cells);

  Carry& carry_;
  const FoldJob& job_;
  std::size_t count_;
  std::vector<std::uint64_t> before_;
  Spills spills_;
  Carry working_;
};

/// Adds each of the `count` exact sums that a carry holds to the total of the same number.
void add_carried_sums(const Carry& carry, std::size_t count, Spills& into,
                      const std::function<PairPlace(std::size_t)>& pair_of);

}  // namespace tenfold::cpu
