#pragma once

// Applies a formula to every element of a parcel, whatever its tensors' strides and dtypes.

#include <array>

#include "cpu/kernel_table.hpp"
#include "plan/parcels.hpp"
#include "tenfold/executor.hpp"

namespace tenfold::cpu {

/// A tensor's first element in a parcel.
struct SweptTensor {
  const std::byte* data = nullptr;
  DType dtype = DType::float64;
  bool swapped = false;
  /// Whose strides it has.
  plan::EpilogueRole role = plan::kFactor;
  /// For a copy in a wider dtype, how many times as large its strides are.
  std::int64_t widening = 1;
};

class Sweep {
 public:
  /// `element` is float32 or float64: what the formulas compute in.
  Sweep(plan::EpilogueNest loops, DType element, const KernelTable& table);

  struct Job {
    Formula formula;
    /// By `Application::Role`. Those that the formula lacks are null.
    std::array<SweptTensor, Application::roles> operands;
    SweptTensor output;
    /// Where it is false, the result is `hidden`: the bits of an element. It may be null.
    SweptTensor mask = {};
    std::uint64_t hidden = 0;
    /// From an element of the input, and of the output, to one that is worth prefetching. By
    /// default, that is one which the sweep itself comes to soon.
    std::optional<std::ptrdiff_t> ahead = {};
    std::optional<std::ptrdiff_t> ahead_of_output = {};
  };

  void run(const Job& job, Executor& executor) const;

 private:
  class Worker;

  plan::EpilogueNest loops_;
  DType element_;
  const KernelTable* table_;
};

}  // namespace tenfold::cpu
