#pragma once

#include <optional>
#include <string>

#include "cuda/worker.hpp"

namespace tenfold::cuda {

/// To be run in order.
struct Jobs {
  Job first;
  std::optional<Job> second = {};
};

/// A reduction on a CUDA device, checked and planned. Making one needs neither a GPU nor CUDA.
struct Program {
  /// Throws for an op or an option that only the CPU has.
  Program(Op op, const View& input, const Axes& axes, const MutableView& output,
          const Options& options);

  /// Throws for a null pointer that would be used.
  [[nodiscard]] Stages stages_for(const void* input, const void* output) const;
  /// There must be an output. `scratch` has the room that `stages` asks for.
  [[nodiscard]] Jobs jobs(const Stages& stages, const void* input, void* output,
                          void* scratch) const;

  /// Whether the sets are too small for a variance.
  [[nodiscard]] bool starves() const;
  [[nodiscard]] std::string explain() const;

  int device;
  Problem problem;
  plan::Layout layout;
  Sizes sizes;
  Parameters parameters;
};

}  // namespace tenfold::cuda
