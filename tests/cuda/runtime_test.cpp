// src/cuda/runtime.cpp against a stand-in for CUDA's runtime, which answers as its reference manual
// says and runs no kernel. This shows which calls are made, and not that a GPU accepts them.

#include "cuda/runtime.hpp"

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <utility>
#include <vector>

namespace {

struct Gpu {
  int architecture = 80;
  bool has_pools = true;
  cudaError_t when_selected = cudaSuccess;
};

struct Machine {
  std::vector<Gpu> gpus = {{}, {}};
  int current = 0;
  cudaError_t last_error = cudaSuccess;
  std::string calls = {};
} machine;

cudaError_t note(const char* call) {
  machine.calls.append(machine.calls.empty() ? "" : " ").append(call);
  return cudaSuccess;
}

cudaError_t note_pool_call(const char* call) {
  return machine.gpus.at(machine.current).has_pools ? note(call) : cudaErrorNotSupported;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
cudaError_t cudaGetLastError() { return std::exchange(machine.last_error, cudaSuccess); }
const char* cudaGetErrorString(cudaError_t) { return "refused"; }
cudaError_t cudaDriverGetVersion(int*) { return cudaSuccess; }
cudaError_t cudaGetDeviceCount(int* count) {
  *count = static_cast<int>(machine.gpus.size());
  return cudaSuccess;
}
cudaError_t cudaGetDevice(int* device) {
  *device = machine.current;
  return cudaSuccess;
}
cudaError_t cudaSetDevice(int device) {
  const cudaError_t code = machine.gpus.at(device).when_selected;
  if (code != cudaSuccess) return machine.last_error = code;
  machine.current = device;
  return cudaSuccess;
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  properties->name[0] = static_cast<char>('A' + device);
  return cudaSuccess;
}
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  const Gpu& gpu = machine.gpus.at(device);
  if (attribute == cudaDevAttrComputeCapabilityMajor) *value = gpu.architecture / 10;
  if (attribute == cudaDevAttrComputeCapabilityMinor) *value = gpu.architecture % 10;
  if (attribute == cudaDevAttrMemoryPoolsSupported) *value = gpu.has_pools ? 1 : 0;
  return cudaSuccess;
}
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void*) {
  attributes->type = cudaMemoryTypeManaged;
  return cudaSuccess;
}
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) { return cudaSuccess; }
cudaError_t cudaMemPoolCreate(cudaMemPool_t*, const cudaMemPoolProps* properties) {
  return machine.gpus.at(properties->location.id).has_pools ? cudaSuccess : cudaErrorNotSupported;
}
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) { return cudaSuccess; }
cudaError_t cudaMallocFromPoolAsync(void**, std::size_t, cudaMemPool_t, cudaStream_t) {
  return note_pool_call("borrow");
}
cudaError_t cudaFreeAsync(void*, cudaStream_t) { return note_pool_call("return"); }
cudaError_t cudaMalloc(void**, std::size_t) { return note("allocate"); }
cudaError_t cudaFree(void*) { return note("free"); }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return note("wait"); }
cudaError_t cudaLaunchKernel(const void*, dim3, dim3, void**, std::size_t, cudaStream_t) {
  return note("launch");
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

namespace tenfold::cuda {

Kernels kernels_for(const Call& /*call*/) { return {}; }

namespace {

class CudaRuntime : public testing::Test {
 protected:
  void SetUp() override { machine = {}; }

  /// Gives the calls that were made, or the error. An output over the input always needs scratch.
  static std::string sum_on(int device) {
    std::array<float, 8> data = {};
    const View input = {data.data(), DType::float32, {8}, {}, {DeviceType::cuda, device}};
    const MutableView output = {data.data(), DType::float32, {}, {}, {DeviceType::cuda, device}};
    try {
      enqueue(Program(Call(Op::sum, input, Axes::all(), output, {})), data.data(), data.data(),
              nullptr);
    } catch (const Error& error) {
      return error.what();
    }
    return std::exchange(machine.calls, {});
  }
};

TEST_F(CudaRuntime, ScratchComesFromAPoolOnlyWhereThereAreAny) {
  machine.gpus[1].has_pools = false;
  EXPECT_EQ(sum_on(0), "borrow launch launch return");
  EXPECT_EQ(sum_on(1), "allocate launch launch wait free");
}

TEST_F(CudaRuntime, AGpuOlderThanTheBuildIsMarkedAndRefused) {
  machine.gpus[0].architecture = 75;
  const std::string why =
      "this Tenfold has no code for it; build it with -DCMAKE_CUDA_ARCHITECTURES=75";
  EXPECT_EQ(status(), "A (sm_75, not usable: " + why + "), B (sm_80)");
  EXPECT_EQ(sum_on(0), "CUDA device 0 is sm_75, and " + why);
  EXPECT_EQ(machine.calls, "");
}

TEST_F(CudaRuntime, TheCurrentDeviceIsRestored) {
  EXPECT_EQ(sum_on(1), "borrow launch launch return");
  EXPECT_EQ(machine.current, 0);
}

TEST_F(CudaRuntime, ADeviceThatAnotherProcessHoldsDoesNotFailWorkOnAnother) {
  for (const cudaError_t refusal : {cudaErrorDevicesUnavailable, cudaErrorMemoryAllocation}) {
    machine = {.gpus = {{.when_selected = refusal}, {}}};
    EXPECT_EQ(sum_on(1), "borrow launch launch return");
    EXPECT_EQ(machine.last_error, cudaSuccess);
  }
  machine = {.gpus = {{.when_selected = cudaErrorUnknown}, {}}};
  EXPECT_EQ(sum_on(1), "CUDA could not restore the current device: refused");
}

}  // namespace
}  // namespace tenfold::cuda
