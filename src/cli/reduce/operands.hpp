#pragma once

// The arrays that `tenfold reduce` reads: the input, and those that lie beside it.

#include <functional>
#include <optional>

#include "cli/reduce/command.hpp"
#include "cli/reduce/shards.hpp"
#include "plan/slabs.hpp"

namespace tenfold::cli {

/// A box of the input, with the same box of each other operand.
struct Part {
  plan::Slab place;
  View input;
  std::optional<View> mask;
  std::optional<View> weights;
  std::optional<View> mean;
  std::optional<View> other;
};

class Operands {
 public:
  using Visitor = std::function<void(const Part&)>;

  /// Throws unless the other operands fit the joined shards, by Python's rules.
  explicit Operands(const ReduceArguments& arguments);

  [[nodiscard]] const npy::Layout& whole() const { return shards_.whole(); }
  [[nodiscard]] const Axes& axes() const { return axes_; }
  /// Bit i is set if axis i is reduced.
  [[nodiscard]] std::uint32_t reduced() const { return reduced_; }
  [[nodiscard]] std::int64_t shard_count() const { return shards_.count(); }
  [[nodiscard]] const std::optional<ChosenTensor>& mask() const { return mask_; }
  [[nodiscard]] const std::optional<ChosenTensor>& weights() const { return weights_; }
  [[nodiscard]] const std::optional<ChosenTensor>& mean() const { return mean_; }

  /// Whether a set has elements in several shards.
  [[nodiscard]] bool splits_sets() const { return shards_.count() > 1 && (reduced_ & 1U) != 0; }
  /// Afterwards none has. This may take a copy of the input.
  void make_sets_whole() {
    if (splits_sets()) shards_.join();
  }

  /// Visits each shard.
  void for_each(const Visitor& visit) const;
  /// Visits each shard's part of a slab that is whole along axis 0.
  void for_each_in(const plan::Slab& slab, const Visitor& visit) const;
  /// All of each operand. The input has no data.
  [[nodiscard]] Part outline() const;
  /// `input` holds the input's elements in that place.
  [[nodiscard]] Part part_at(const plan::Slab& place, const View& input) const;

 private:
  Shards shards_;
  Axes axes_;
  std::uint32_t reduced_;
  std::optional<ChosenTensor> mask_;
  std::optional<ChosenTensor> weights_;
  std::optional<ChosenTensor> mean_;
  std::optional<ChosenTensor> other_;
};

}  // namespace tenfold::cli
