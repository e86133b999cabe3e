#pragma once

#include "import.hpp"
#include "shared/kernel.hpp"

namespace tenfold::ort {

/// One run of a node: the runtime's tensors and threads.
class Host final : public plugin::Host {
 public:
  explicit Host(OrtKernelContext* context) : context_(context) {}

  graph::Tensor input(std::size_t index) override {
    const OrtValue* value = nullptr;
    check(runtime->KernelContext_GetInput(context_, index, &value));
    return tensor_of(value);
  }

  void* output(std::size_t index, const Dims& shape) override {
    OrtValue* value = nullptr;
    check(runtime->KernelContext_GetOutput(context_, index, shape.data(), shape.size(), &value));
    return ask(runtime->GetTensorMutableData, value);
  }

  [[nodiscard]] plugin::Conventions conventions() const override { return {}; }

  /// The runtime does not say how many it has. This only guides how finely work is cut.
  [[nodiscard]] int concurrency() const override { return get_num_threads(); }

  void run(std::size_t count, Task task, void* context) override {
    check(runtime->KernelContext_ParallelFor(context_, task, count, 0, context));
  }

 private:
  OrtKernelContext* context_;
};

inline OrtStatus* compute(plugin::Kernel& kernel, OrtKernelContext* context) noexcept {
  return guarded([&] {
    Host host(context);
    kernel.compute(host);
  });
}

}  // namespace tenfold::ort
