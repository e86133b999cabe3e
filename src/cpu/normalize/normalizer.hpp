#pragma once

// Runs a call that has an epilogue. For each parcel, ordinary programs find the sets' factors, and
// a sweep applies them.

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
  using Parcel = plan::Box<plan::kEpilogueRoles>;

  /// A reduction of one parcel.
  struct ParcelProgram {
    ParcelProgram(Call given, const KernelTable& table)
        : call(std::move(given)), program(call, table, Without::certificates) {}
    ParcelProgram(const ParcelProgram&) = delete;
    ParcelProgram& operator=(const ParcelProgram&) = delete;

    Call call;
    Program program;
  };

  struct ParcelPlan {
    ParcelPlan(const Normalizer& owner, const Parcel& parcel);

    std::int64_t sets;
    plan::ParcelLayout layout;
    Sweep sweep;
    /// A softmax that keeps its exponentials finds the maximum and then their sum. Otherwise there
    /// is only the first program.
    std::optional<ParcelProgram> first;
    std::optional<ParcelProgram> second;
  };

  class ParcelRun;

  const KernelTable* table_;
  /// What the formulas compute in.
  DType element_;
  plan::Parcels parcels_;
  /// How the tensors that the formulas read and write are stored: the call's own, or the buffer.
  Storage source_;
  Storage target_;
  /// A softmax's exponentials wait in the target while they are summed, and are not found twice.
  bool keeps_exponentials_;
  /// For whole parcels, and for those at the end of the loop that is cut.
  std::optional<ParcelPlan> whole_;
  std::optional<ParcelPlan> ragged_;
};

}  // namespace tenfold::cpu
