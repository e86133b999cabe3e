#pragma once

#include <mutex>
#include <optional>

#include "recipe.hpp"
#include "runtime.hpp"
#include "tenfold/reduce.hpp"

namespace tenfold::ort {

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

/// Runs a recipe as one node of the runtime, from any number of threads at once.
class Kernel {
 public:
  /// The names are those of the fused node's inputs and outputs, in order.
  Kernel(Recipe recipe, const std::vector<std::string>& inputs,
         const std::vector<std::string>& outputs);

  void compute(OrtKernelContext* context);

 private:
  class Run;

  Recipe recipe_;
  std::map<ValueId, std::size_t> inputs_;
  std::map<ValueId, std::size_t> outputs_;
  PlanCache plans_;
};

}  // namespace tenfold::ort
