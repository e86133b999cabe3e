#include "cuda/runtime.hpp"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include "core/fail.hpp"
#include "cuda/architectures.hpp"

namespace tenfold::cuda {
namespace {

/// A pool keeps this much between calls. The default one gives all back at each synchronisation.
constexpr std::uint64_t kKeptScratch = std::uint64_t{64} << 20U;
/// A larger grid is walked in strides.
constexpr std::int64_t kMostBlocks = std::numeric_limits<std::int32_t>::max();

void check(cudaError_t code, const char* doing) {
  if (code == cudaSuccess) return;
  // Otherwise the host's next check would find it.
  static_cast<void>(cudaGetLastError());
  fail(code == cudaErrorMemoryAllocation ? ErrorCode::out_of_memory : ErrorCode::unsupported_device,
       "CUDA could not {}: {}", doing, cudaGetErrorString(code));
}

/// Empty if nothing is.
std::string what_is_missing() {
  int count = 0;
  const cudaError_t code = cudaGetDeviceCount(&count);
  if (code == cudaSuccess) return {};
  static_cast<void>(cudaGetLastError());
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "tell the driver's version");
  if (driver == 0) return "the CUDA back end is built, but no NVIDIA driver is installed";
  return formatted("the CUDA back end is built, but the driver says: {}", cudaGetErrorString(code));
}

/// The list in CMAKE_CUDA_ARCHITECTURES.
constexpr std::string_view kBuiltFor = TENFOLD_CUDA_ARCHITECTURES;

/// Asking this makes no context on the device.
int attribute_of(int device, cudaDeviceAttr attribute) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, device), "describe a device");
  return value;
}

/// Such as 86 for sm_86.
int architecture_of(int device) {
  return 10 * attribute_of(device, cudaDevAttrComputeCapabilityMajor) +
         attribute_of(device, cudaDevAttrComputeCapabilityMinor);
}

/// Empty if the build has kernels for it.
std::string why_unusable(int architecture) {
  if (has_code_for(kBuiltFor, architecture)) return {};
  return formatted("this Tenfold has no code for it; build it with -DCMAKE_CUDA_ARCHITECTURES={}",
                   architecture);
}

/// Runs `work`, and then `finally` whether or not it threw.
template <class Work, class Finally>
void with_cleanup(const Work& work, const Finally& finally, const char* doing) {
  try {
    work();
  } catch (...) {
    // The first fault is the one to report.
    static_cast<void>(finally());
    throw;
  }
  check(finally(), doing);
}

/// A thread that has chosen no device counts as being on device 0, and returning to that makes a
/// context there. Another process may hold the device exclusively, or have filled its memory. This
/// process has then never used it, so nothing relies on the return, and the queued work is sound.
cudaError_t return_to(int device) {
  const cudaError_t code = cudaSetDevice(device);
  if (code != cudaErrorDevicesUnavailable && code != cudaErrorMemoryAllocation) return code;
  static_cast<void>(cudaGetLastError());
  return cudaSuccess;
}

template <class Work>
void on_device(int device, const Work& work) {
  require();
  int current = 0;
  check(cudaGetDevice(&current), "tell the current device");
  if (current == device) return work();
  check(cudaSetDevice(device), "select the tensor's device");
  with_cleanup(work, [current] { return return_to(current); }, "restore the current device");
}

cudaMemPool_t new_pool(int device) {
  cudaMemPool_t pool = nullptr;

  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = device;
  check(cudaMemPoolCreate(&pool, &properties), "make a memory pool");
  std::uint64_t kept = kKeptScratch;
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept),
        "set up its memory pool");
  return pool;
}

cudaMemPool_t pool_of(int device) {
  static std::mutex mutex;
  static std::map<int, cudaMemPool_t> pools;
  const std::scoped_lock lock(mutex);
  if (const auto found = pools.find(device); found != pools.end()) return found->second;
  // While a graph is captured, these calls would spoil it in any other mode.
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  check(cudaThreadExchangeStreamCaptureMode(&mode), "relax the capture mode");
  with_cleanup([&] { pools.emplace(device, new_pool(device)); },
               [&] { return cudaThreadExchangeStreamCaptureMode(&mode); },
               "restore the capture mode");
  return pools.at(device);
}

/// Gives `work` memory on the device, which lasts until all that it queues on the stream has run.
template <class Work>
void with_scratch(std::size_t bytes, int device, cudaStream_t stream, const Work& work) {
  const bool has_pools = attribute_of(device, cudaDevAttrMemoryPoolsSupported) != 0;
  void* scratch = nullptr;
  check(has_pools ? cudaMallocFromPoolAsync(&scratch, bytes, pool_of(device), stream)
                  : cudaMalloc(&scratch, bytes),
        "allocate scratch");
  const auto release = [&] {
    if (has_pools) return cudaFreeAsync(scratch, stream);
    // Plain memory is not freed in the stream's order, so the kernels must finish first.
    const cudaError_t waited = cudaStreamSynchronize(stream);
    const cudaError_t freed = cudaFree(scratch);
    return waited != cudaSuccess ? waited : freed;
  };
  with_cleanup([&] { work(scratch); }, release, "free its scratch");
}

void check_usable(int device) {
  const int architecture = architecture_of(device);
  if (const std::string why = why_unusable(architecture); !why.empty())
    fail(ErrorCode::unsupported_device, "CUDA device {} is sm_{}, and {}", device, architecture,
         why);
}

/// A kernel that faults would take the whole context with it.
void check_on_device(const void* data, int device, const char* role) {
  cudaPointerAttributes attributes = {};
  check(cudaPointerGetAttributes(&attributes, data), "tell where a tensor lies");
  if (attributes.type == cudaMemoryTypeUnregistered ||
      (attributes.type == cudaMemoryTypeDevice && attributes.device != device)) {
    fail(ErrorCode::unsupported_device, "the {}'s data is not on CUDA device {}", role, device);
  }
}

void launch(const void* kernel, Job job, cudaStream_t stream) {
  const auto blocks =
      static_cast<unsigned>(std::min(job.launch.tiles * job.launch.slices, kMostBlocks));
  void* arguments[] = {&job};
  check(cudaLaunchKernel(kernel, dim3(blocks), dim3(kBlockThreads), arguments, 0, stream),
        "launch a kernel");
}

}  // namespace

void require() {
  if (const std::string missing = what_is_missing(); !missing.empty())
    fail(ErrorCode::unsupported_device, "the tensor is on a CUDA device; {}", missing);
}

std::string status() {
  if (std::string missing = what_is_missing(); !missing.empty()) return missing;
  int count = 0;
  check(cudaGetDeviceCount(&count), "count the devices");
  std::vector<std::string> names;
  for (int device = 0; device < count; ++device) {
    cudaDeviceProp properties = {};
    check(cudaGetDeviceProperties(&properties, device), "describe a device");
    const int architecture = architecture_of(device);
    const std::string why = why_unusable(architecture);
    names.push_back(formatted("{} (sm_{}{}{})", properties.name, architecture,
                              why.empty() ? "" : ", not usable: ", why));
  }
  return joined(names);
}

void enqueue(const Program& program, const void* input, void* output, void* given_stream) {
  on_device(program.device, [&] {
    check_usable(program.device);
    const Stages stages = program.stages_for(input, output);
    if (program.call.space.set_count == 0) return;
    if (program.call.space.set_size > 0) check_on_device(input, program.device, "input");
    check_on_device(output, program.device, "output");
    auto* stream = static_cast<cudaStream_t>(given_stream);
    const auto run = [&](void* scratch) {
      const Kernels kernels = kernels_for(program.call);
      const Jobs jobs = program.jobs(stages, input, output, scratch);
      launch(stages.first.across ? kernels.across : kernels.along, jobs.first, stream);
      if (jobs.second) launch(kernels.merge, *jobs.second, stream);
    };
    stages.second ? with_scratch(stages.scratch_bytes, program.device, stream, run) : run(nullptr);
  });
}

void wait_for(int device, void* stream) {
  on_device(device, [&] {
    check(cudaStreamSynchronize(static_cast<cudaStream_t>(stream)), "wait for the stream");
  });
}

}  // namespace tenfold::cuda
