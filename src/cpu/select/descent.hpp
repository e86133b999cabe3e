#pragma once

// Finds a set's quantiles one digit of their keys at a time, with one reading of the set for each
// digit. It is linear on any input, holds no element, and takes the set in any parts and order.
//
// A *cell* is all the keys that begin with the digits found so far for some rank. A reading counts
// the next digit in each cell into a *tally*, and the tallies of parts add up word by word.

#include <vector>

#include "cpu/select/quantile_writer.hpp"

namespace tenfold::cpu {

[[noreturn]] void fail_for_changed_input();

/// How the keys are cut into digits, so that a tally has about `counters` words.
struct DigitPlan {
  DigitPlan(const Call& call, const Selection& selection, std::size_t counters);

  const Call& call;
  const Selection& selection;
  int key_bits;
  /// With weights, a counter also has the mass, in three words that each sum 21 of its bits.
  std::size_t counter_words;
  int first_bits;
  int later_bits;
  std::size_t tally_words;
  /// With weights, the first only finds their scale.
  int readings;
};

class Descent {
 public:
  explicit Descent(const DigitPlan& plan) : plan_(&plan) {}

  /// Adds one row that the reader holds to a tally. `weights` is null if there are none.
  template <class Key>
  void count(const SelectionLoops<Key>& loops, std::span<Key> keys, const double* weights,
             std::uint64_t* tally) const;
  /// Adds what the reader found absent among these elements.
  static void count_absent(const Absent& absent, std::int64_t elements, std::uint64_t* tally);
  /// Ends a reading. Throws if the set has changed since the last.
  void narrow(const std::uint64_t* tally);

  [[nodiscard]] bool is_done() const { return is_missing_ || known_bits_ == plan_->key_bits; }
  /// How many elements lie in the cells. Until the first digit is known, it is the greatest int64.
  [[nodiscard]] std::int64_t remaining() const { return remaining_; }
  /// Moves the keys that lie in the cells, and their weights, to the front. Returns their number.
  template <class Key>
  std::size_t keep_remaining(const SelectionLoops<Key>& loops, std::span<Key> keys,
                             double* weights) const;
  /// The ranks count only among the elements that remain.
  [[nodiscard]] const Targets& targets() const { return targets_; }
  [[nodiscard]] const MassScale& mass_scale() const { return mass_for_; }

  /// Hands the set's quantiles to the writer. The descent must be done.
  template <class Key>
  void give(QuantileWriter<Key>& writer, std::size_t set) const;

 private:
  static constexpr std::uint32_t kNoCell = ~std::uint32_t{0};

  [[nodiscard]] int digit_bits() const;
  [[nodiscard]] std::size_t slot_of(std::uint64_t cell) const;
  [[nodiscard]] std::uint32_t find_cell(std::uint64_t ordinal) const;
  template <class Key>
  [[nodiscard]] std::size_t keep_near_cells(const SelectionLoops<Key>& loops,
                                            std::span<Key> keys) const;
  template <class Key>
  void count_by_cell(const SelectionLoops<Key>& loops, std::span<const Key> keys,
                     std::uint64_t* counters) const;
  [[nodiscard]] Mass mass_at(const std::uint64_t* counter) const;
  void take_scale(const std::uint64_t* counters);
  void take_digit(const std::uint64_t* counters);

  const DigitPlan* plan_;
  int readings_done_ = 0;
  int known_bits_ = 0;
  bool is_missing_ = false;
  bool has_nan_ = false;
  std::int64_t count_ = 0;
  std::int64_t remaining_ = std::numeric_limits<std::int64_t>::max();
  Mass remaining_mass_ = 0;
  MassScale mass_for_;
  Targets targets_;
  /// The least key of each cell, as an unsigned number at the top of 64 bits; ascending.
  std::vector<std::uint64_t> cells_ = {0};
  /// The same for each target.
  std::vector<std::uint64_t> cell_of_target_;
  /// A hash table of the cells' numbers.
  std::vector<std::uint32_t> directory_;
};

/// Reads a tile, and adds each set's elements to its tally, unless its descent is done.
template <class Key>
void count_tile(const SelectionJob<Key>& job, const plan::AxisBox& tile,
                std::span<const Descent* const> descents, std::span<std::uint64_t* const> tallies,
                std::size_t tally_words, Executor* threads);

}  // namespace tenfold::cpu
