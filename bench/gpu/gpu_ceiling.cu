// The yardsticks of gpu.py, on the default stream. Each returns CUDA's status.

#include <cstdint>
#include <cub/device/device_reduce.cuh>

namespace {

constexpr int kThreads = 256;
constexpr int kLoads = 8;

/// It writes only for a value that the data does not have, which keeps the loads alive.
__global__ void read_kernel(const uint4* data, std::int64_t count, unsigned* sink) {
  unsigned seen = 0;
#pragma unroll
  for (int i = 0; i < kLoads; ++i) {
    const std::int64_t at = (std::int64_t{blockIdx.x} * kLoads + i) * kThreads + threadIdx.x;
    const uint4 words = at < count ? data[at] : uint4{};
    seen |= words.x | words.y | words.z | words.w;
  }
  if (seen == ~0U) *sink = seen;
}

}  // namespace

extern "C" int plain_read(const void* data, std::int64_t bytes, void* sink) {
  const std::int64_t count = bytes / 16;
  read_kernel<<<static_cast<unsigned>(count / (kThreads * kLoads) + 1), kThreads>>>(
      static_cast<const uint4*>(data), count, static_cast<unsigned*>(sink));
  return cudaGetLastError();
}

extern "C" int cub_sum(const float* data, std::int64_t count, float* sum, void* scratch,
                       std::size_t scratch_bytes) {
  return cub::DeviceReduce::Sum(scratch, scratch_bytes, data, sum, count);
}
