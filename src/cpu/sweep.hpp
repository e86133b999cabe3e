#pragma once

// Applies a formula to every element of a block, whatever its operands' strides and dtypes.

#include <array>

#include "cpu/kernel_table.hpp"
#include "tenfold/dims.hpp"
#include "tenfold/executor.hpp"

namespace tenfold::cpu {

/// The tensors that lie along a block's axes.
enum Lane : std::uint8_t { kInput, kOutput, kWeight, kBias, kStatistic, kLaneCount };

struct SweptAxis {
  std::int64_t extent;
  /// In bytes; but in elements for the statistics, which are dense.
  std::array<std::int64_t, kLaneCount> strides;
};

/// A tensor's first element in a block.
struct Source {
  const std::byte* data = nullptr;
  DType dtype = DType::float64;
  bool swapped = false;
  Lane lane = kStatistic;
};

class Sweep {
 public:
  /// `axes` are innermost first. `element` is float32 or float64: what formulas compute in.
  Sweep(const PerAxis<SweptAxis>& axes, DType element, const KernelTable& table);

  struct Job {
    Formula formula;
    /// By `Application::Role`. Those that the formula lacks are null.
    std::array<Source, Application::roles> operands;
    Source output;
    /// From an element of the input to one that is worth prefetching.
    std::ptrdiff_t ahead = 0;
  };

  void run(const Job& job, Executor& executor) const;

 private:
  class Worker;

  /// Merged, and padded to hold at least two.
  PerAxis<SweptAxis> axes_;
  DType element_;
  const KernelTable* table_;
};

}  // namespace tenfold::cpu
