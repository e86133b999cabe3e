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
  explicit Program(const Call& call);

  [[nodiscard]] Stages stages_for(const void* input, const void* output) const;
  /// There must be an output. `scratch` has the room that `stages` asks for.
  [[nodiscard]] Jobs jobs(const Stages& stages, const void* input, void* output,
                          void* scratch) const;

  [[nodiscard]] std::string explain() const;

  int device;
  Call call;
  /// `Outcome::too_few`, which follows from the sets' size alone.
  std::uint32_t too_few;
  plan::Layout layout;
  Sizes sizes;
  Parameters parameters;
};

}  // namespace tenfold::cuda
