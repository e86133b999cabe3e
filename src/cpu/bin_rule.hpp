#pragma once

// What the kernel that sorts elements into bins is given.

#include "cpu/kernel_table.hpp"

namespace tenfold::cpu {

/// Every number here is a value of `element`, which is float32 or float64.
struct BinRule {
  DType element;
  std::uint32_t bins;
  /// The least and the greatest value that is in some bin.
  double lowest;
  double highest;
  /// The least value of each bin, and then one more. It may be null if there is no doubt.
  const std::byte* thresholds = nullptr;
  /// For even bins, (x - lowest) times this is an estimate of x's bin. It is 0 for others.
  double scale = 0;
  /// An estimate's whole part is right unless the estimate is within this of an integer. It is
  /// negative if that is always right.
  double doubt = -1;
};

/// Adjacent elements. Nothing past them or their mask is read.
struct BinLine {
  const std::byte* elements;
  /// Null for none.
  const std::byte* mask;
  std::size_t count;
  /// Whole vectors of what to add to each element's bin.
  const std::uint32_t* offsets;
  /// Unless it is null, each slot adds 1 to its cell here.
  std::uint32_t* counts = nullptr;
  /// Memory to prefetch: so many bytes for each element.
  const std::byte* upcoming = nullptr;
  std::size_t upcoming_size = 0;
};

}  // namespace tenfold::cpu
