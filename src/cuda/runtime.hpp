#pragma once

// All that needs CUDA itself. Without it, absent.cpp stands in.

#include <string>

#include "cuda/program.hpp"

namespace tenfold::cuda {

/// The devices, or what is missing.
std::string status();
/// Throws, saying what is missing, unless there is a device to run on.
void require();

/// Orders the work on a `cudaStream_t`, and returns without waiting for it.
void enqueue(const Program& program, const void* input, void* output, void* stream);
void wait_for(int device, void* stream);

/// The entry points of an accumulator's kernels, which each take a `Job`.
struct Kernels {
  const void* along;
  const void* across;
  const void* merge;
};
Kernels kernels_for(const Call& call);

}  // namespace tenfold::cuda
