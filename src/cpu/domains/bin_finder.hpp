#pragma once

#include <vector>

#include "core/call.hpp"
#include "cpu/bin_rule.hpp"

namespace tenfold::cpu {

/// Turns a call's edges into thresholds in the dtype that its elements are compared in.
class BinFinder {
 public:
  BinFinder(const Call& call, const Operand& elements, std::int64_t bins, const KernelTable& table);
  BinFinder(const BinFinder&) = delete;
  BinFinder& operator=(const BinFinder&) = delete;

  /// The dtype in which `find` takes elements.
  [[nodiscard]] DType element() const { return rule_.element; }
  /// As `KernelTable::find_bins`. Throws for an element of `bincount` that is in no bin.
  void find(const BinLine& line, std::uint32_t* slots) const;

 private:
  template <class T>
  void add_thresholds(const std::vector<Scalar>& edges);
  template <class T>
  void add_estimate(const T* thresholds);
  void find_among_integers(const BinLine& line, std::uint32_t* slots) const;

  const KernelTable& table_;
  bool refuses_strays_;
  BinRule rule_;
  /// Room for those of the rule, of either dtype.
  std::vector<std::byte> thresholds_;
  /// The edges, if they and the elements are integers that a float64 would round.
  std::vector<Int128> integers_;
};

}  // namespace tenfold::cpu
