#pragma once

// Runs a call that has an epilogue. For each block, ordinary programs find the sets' factors, and a
// sweep applies them.

#include <optional>
#include <string>
#include <utility>

#include "cpu/axes/program.hpp"
#include "cpu/normalize/sweep.hpp"

namespace tenfold::cpu {

/// Immutable once made. The call must outlive it.
class Normalizer {
 public:
  Normalizer(const Call& call, const KernelTable& table);

  /// The output may be the input itself, and otherwise overlaps nothing. A null executor is the
  /// default pool.
  void execute(const Addresses& addresses, Executor* executor) const;
  [[nodiscard]] std::string explain() const;

  const Call& call;

 private:
  using Block = plan::Box<plan::kEpilogueRoles>;

  /// A reduction of one block.
  struct BlockProgram {
    BlockProgram(Call given, const KernelTable& table)
        : call(std::move(given)), program(call, table, Without::certificates) {}
    BlockProgram(const BlockProgram&) = delete;
    BlockProgram& operator=(const BlockProgram&) = delete;

    Call call;
    Program program;
  };

  struct BlockPlan {
    BlockPlan(const Normalizer& owner, const Block& block);

    std::int64_t sets;
    plan::BlockLayout layout;
    Sweep sweep;
    /// A softmax that keeps its exponentials finds the maximum and then their sum. Otherwise there
    /// is only the first program.
    std::optional<BlockProgram> first;
    std::optional<BlockProgram> second;
  };

  class BlockRun;

  const KernelTable* table_;
  /// What the formulas compute in.
  DType element_;
  plan::Blocking blocking_;
  /// How the tensors that the formulas read and write are stored: the call's own, or the buffer.
  Storage source_;
  Storage target_;
  /// A softmax's exponentials wait in the target while they are summed, and are not found twice.
  bool keeps_exponentials_;
  /// For whole blocks, and for those at the end of the loop that is cut.
  std::optional<BlockPlan> whole_;
  std::optional<BlockPlan> ragged_;
};

}  // namespace tenfold::cpu
