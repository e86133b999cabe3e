#pragma once

#include <mutex>
#include <optional>

#include "conventions.hpp"
#include "recipe.hpp"
#include "tenfold/reduce.hpp"

namespace tenfold::plugin {

/// The plans for the last few shapes. It may be used from many threads at once.
class PlanCache {
 public:
  static constexpr std::size_t kCapacity = 16;
  using Key = std::vector<std::int64_t>;

  template <class Make>
  Plan get(const Key& key, const Make& make) {
    const std::scoped_lock lock(mutex_);
    for (const auto& [known, plan] : entries_) {
      if (plan && known == key) return *plan;
    }
    Plan plan = make();
    entries_[made_++ % kCapacity] = {key, plan};
    return plan;
  }

 private:
  std::mutex mutex_;
  std::array<std::pair<Key, std::optional<Plan>>, kCapacity> entries_;
  std::size_t made_ = 0;
};

/// What a runtime gives one run of a kernel.
class Host : public Executor {
 public:
  virtual graph::Tensor input(std::size_t index) = 0;
  /// Dense memory for a result.
  virtual void* output(std::size_t index, const Dims& shape) = 0;
  [[nodiscard]] virtual Conventions conventions() const = 0;
};

/// Runs a recipe as one node of a runtime, from any number of threads at once.
class Kernel {
 public:
  /// The values are the node's inputs and outputs, in order.
  Kernel(Recipe recipe, const std::vector<ValueId>& inputs, const std::vector<ValueId>& outputs);

  void compute(Host& host);

  /// The outputs' shapes, or nothing if they follow from elements of an input that has no data.
  [[nodiscard]] std::optional<std::vector<Dims>> shapes(
      const std::vector<graph::Tensor>& inputs) const;

 private:
  class Run;

  Recipe recipe_;
  std::map<ValueId, std::size_t> inputs_;
  std::map<ValueId, std::size_t> outputs_;
  PlanCache plans_;
};

}  // namespace tenfold::plugin
