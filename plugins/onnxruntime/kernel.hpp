#pragma once

#include <memory>
#include <mutex>

#include "cpu/normalizer.hpp"
#include "recipe.hpp"
#include "runtime.hpp"

namespace tenfold::ort {

/// The plans for the last few shapes. It may be used from many threads at once.
template <class Plan>
class PlanCache {
 public:
  static constexpr std::size_t kCapacity = 8;
  using Key = std::vector<std::int64_t>;

  template <class Make>
  std::shared_ptr<const Plan> get(const Key& key, const Make& make) {
    const std::scoped_lock lock(mutex_);
    for (const auto& [known, plan] : entries_) {
      if (plan && known == key) return plan;
    }
    std::shared_ptr<const Plan> plan = make();
    entries_[made_++ % kCapacity] = {key, plan};
    return plan;
  }

 private:
  std::mutex mutex_;
  std::array<std::pair<Key, std::shared_ptr<const Plan>>, kCapacity> entries_;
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
  PlanCache<cpu::Program> programs_;
  PlanCache<cpu::Normalizer> normalizers_;
};

}  // namespace tenfold::ort
