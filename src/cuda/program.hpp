#pragma once

#include <string>
#include <vector>

#include "cuda/worker.hpp"

namespace tenfold::cuda {

/// A reduction on a CUDA device, checked and planned. Making one needs neither a GPU nor CUDA.
struct Program {
  /// Throws for an op or an option that only the CPU has.
  Program(Op op, const View& input, const Axes& axes, const MutableView& output,
          const Options& options);

  /// Throws for a null pointer that would be used.
  [[nodiscard]] Stages stages_for(const void* input, const void* output) const;
  /// One or two, to be run in order. `scratch` has the room that `stages` asks for.
  [[nodiscard]] std::vector<Job> jobs(const Stages& stages, const void* input, void* output,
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
