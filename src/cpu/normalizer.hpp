#pragma once

// Reduce, then apply. The kept axes are cut into blocks that stay in the cache; for each, ordinary
// programs find the statistics, and a sweep applies them. Only the shape decides the blocks.

#include <optional>

#include "cpu/program.hpp"
#include "cpu/sweep.hpp"
#include "tenfold/normalize.hpp"

namespace tenfold::cpu {

/// Immutable once made.
class Normalizer {
 public:
  /// The views' pointers are not looked at. Throws for arguments that make no sense.
  Normalizer(Op op, const View& input, const Axes& axes, const MutableView& output,
             const NormalizeOptions& options, const KernelTable& table);

  struct Addresses {
    const void* input;
    void* output;
    const void* weight = nullptr;
    const void* bias = nullptr;
  };

  /// The output may overlap the others. A null executor is the default pool.
  void execute(const Addresses& addresses, Executor* executor) const;

 private:
  struct Axis : SweptAxis {
    bool reduced;
    /// How much of it one block takes.
    std::int64_t block;
  };

  /// For whole blocks, or for those at the end of the axis that is cut.
  struct BlockPlan {
    Sweep sweep;
    std::optional<Program> first;
    std::optional<Program> second;
  };

  struct Tensor : Companion {
    bool present = false;
  };

  void cut_blocks();
  [[nodiscard]] BlockPlan plan_block(bool ragged) const;
  void run(const Addresses& addresses, Executor* executor) const;
  void run_block(const Addresses& addresses, std::int64_t number, std::byte* statistics,
                 Executor& executor) const;
  void copy_output(std::size_t axis, const std::byte* from, std::byte* to) const;

  const OpRow* row_;
  const KernelTable* table_;
  double epsilon_;
  /// What the formulas compute in.
  DType element_;
  /// By `Lane`.
  std::array<Tensor, kStatistic> tensors_;
  /// The exponentials can wait in the output while they are summed.
  bool stages_;
  bool same_layout_ = true;
  /// Innermost first.
  PerAxis<Axis> axes_;
  std::int64_t elements_;
  std::int64_t blocks_ = 1;
  std::int64_t sets_per_block_ = 1;
  std::int64_t block_bytes_ = 0;
  std::optional<BlockPlan> whole_;
  std::optional<BlockPlan> ragged_;
};

}  // namespace tenfold::cpu
