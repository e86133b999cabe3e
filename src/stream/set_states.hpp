#pragma once

#include <memory>
#include <optional>

#include "algebra/spills.hpp"
#include "core/call.hpp"
#include "cpu/fold_loops.hpp"
#include "tenfold/accumulator.hpp"

namespace tenfold::stream {

/// How an accumulator holds an op's states: as its reader leaves them, or else as its fold does.
struct StateKind {
  /// The chunks have the dtype `input`, or that is their common one; and the first result `result`.
  StateKind(const OpRow& row, DType input, DType result, const AccumulatorOptions& options);

  [[nodiscard]] std::size_t planes() const {
    return fold ? kernels.chunk_planes : kernels.state->planes;
  }

  /// With a fold, it says only what a chunk gives, and the dtypes of the results.
  cpu::StreamKernels kernels;
  std::optional<cpu::FoldLoops> fold;
  /// With a fold, what gives each result.
  std::array<Finisher, 2> finishers = {};
};

/// A state for each set, in row-major order. It holds only the planes that its op needs, and the
/// CPU's kernels merge and finish them.
class SetStates {
 public:
  /// Every plane has this much for each set.
  static constexpr std::size_t kLaneBytes = 8;

  /// The states are not initialised.
  SetStates(const StateKind& kind, std::size_t count);
  SetStates(const SetStates& other);
  SetStates(SetStates&&) noexcept = default;
  SetStates& operator=(SetStates&&) noexcept = default;
  SetStates& operator=(const SetStates&) = delete;
  ~SetStates() = default;

  [[nodiscard]] const StateKind& kind() const { return kind_; }
  [[nodiscard]] const cpu::StreamKernels& kernels() const { return kind_.kernels; }
  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] std::size_t planes() const { return kind_.planes(); }
  [[nodiscard]] std::byte* address(std::size_t plane, std::size_t set = 0) const {
    return memory_.get() + plane * plane_bytes_ + set * kLaneBytes;
  }

  /// Whether each state is an exact sum: a pair of doubles, and perhaps a spill.
  [[nodiscard]] bool is_exact() const { return kernels().merge_pairs != nullptr; }
  [[nodiscard]] PairPlace pair(std::size_t set) const { return {address(0, set), address(1, set)}; }
  [[nodiscard]] const Spills& spills() const { return spills_; }
  [[nodiscard]] Spills& spills() { return spills_; }
  /// Makes `total` a set's exact sum. The set must have no spill.
  void hold(std::size_t set, LongTotal& total);

  /// Makes every set empty.
  void clear();
  /// Turns the first `count` sets' planes, as a chunk gives them, into states.
  void lift(std::size_t count);
  /// These two take `count` states of `from`. They throw only for an interrupt, or if no memory is
  /// left for a spill.
  void assign(std::size_t place, const SetStates& from, std::size_t first, std::size_t count);
  void merge(std::size_t place, const SetStates& from, std::size_t first, std::size_t count);

  /// Whether some set has too few elements for this statistic.
  [[nodiscard]] bool has_too_few(const Statistic& statistic) const;
  /// Whether some integer result does not exist, or does not fit and may not wrap.
  [[nodiscard]] bool has_misfit() const;
  /// Whether any plane has the bits of an infinite float64. No count or exponent is that large.
  [[nodiscard]] bool has_infinity() const;
  /// Writes one of the results of the first `count` sets, in its own dtype. It writes whole
  /// vectors.
  void finish(std::size_t result, std::size_t count, std::byte* to) const;

 private:
  [[nodiscard]] cpu::States states_from(std::size_t set) const {
    return {address(0, set), plane_bytes_};
  }

  void merge_exactly(std::size_t place, const SetStates& from, std::size_t first,
                     std::size_t count);

  StateKind kind_;
  std::size_t count_;
  std::size_t plane_bytes_;
  std::unique_ptr<std::byte[]> memory_;
  Spills spills_;
};

}  // namespace tenfold::stream
