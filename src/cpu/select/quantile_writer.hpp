#pragma once

#include "cpu/select/key_reader.hpp"
#include "cpu/select/quantile_values.hpp"

namespace tenfold::cpu {

inline bool has_quantiles(const Call& call, const Absent& absent) {
  return has_quantiles(call, absent.values_among(call.space.set_size), absent.nans > 0);
}

/// Finds the quantiles of a tile's sets, and writes them.
template <class Key>
class QuantileWriter : public QuantileValues<Key> {
 public:
  explicit QuantileWriter(const SelectionJob<Key>& job);

  /// For a set without quantiles, because it has a NaN or else is empty.
  void set_missing(std::size_t set, bool has_nan);
  void write(const plan::AxisBox& tile);

 private:
  const SelectionJob<Key>& job_;
  Buffer<std::int64_t> offsets_;
};

}  // namespace tenfold::cpu
