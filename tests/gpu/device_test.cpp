// The back end on a real device. Without one, every test fails.

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "core/call.hpp"
#include "cuda/cases.hpp"

namespace tenfold::test {
namespace {

void check(cudaError_t code) {
  if (code != cudaSuccess) throw std::runtime_error(cudaGetErrorString(code));
}

/// A view's bytes on the device, as misaligned as they were, and ending where the allocation does.
class Mirror {
 public:
  explicit Mirror(const View& host)
      : view({nullptr,
              host.dtype,
              host.shape,
              host.strides,
              {DeviceType::cuda, 0},
              host.byte_swapped}) {
    const ByteSpan span = span_of(host.shape, checked_strides(host, "tensor"), host.dtype);
    host_ = const_cast<std::byte*>(static_cast<const std::byte*>(host.data)) + span.begin;
    bytes_ = static_cast<std::size_t>(span.end - span.begin);
    const std::size_t lead = reinterpret_cast<std::uintptr_t>(host_) % 16;
    void* memory = nullptr;
    check(cudaMalloc(&memory, std::max<std::size_t>(lead + bytes_, 1)));
    memory_.reset(memory, &cudaFree);
    start_ = static_cast<std::byte*>(memory) + lead;
    view.data = start_ - span.begin;
    check(cudaMemcpy(start_, host_, bytes_, cudaMemcpyHostToDevice));
  }

  void copy_back() const { check(cudaMemcpy(host_, start_, bytes_, cudaMemcpyDeviceToHost)); }

  MutableView view;

 private:
  std::shared_ptr<void> memory_;
  std::byte* host_;
  std::byte* start_;
  std::size_t bytes_;
};

/// Runs twice, since the bits must be the same.
void on_device(Op op, const View& input, const Axes& axes, const MutableView& output,
               const Options& options) {
  const Mirror from(input);
  std::vector<Real> first;
  for (int run = 0; run < 2; ++run) {
    const Mirror to(output);
    reduce(op, from.view, axes, to.view, options);
    to.copy_back();
    const std::vector<Real> values = Tensor(View(output)).values();
    if (run == 0) first = values;
    EXPECT_TRUE(std::ranges::equal(
        values, first, [](Real a, Real b) { return a == b || (std::isnan(a) && std::isnan(b)); }));
  }
}

TEST(Device, TinyTensors) { check_random_cases(&on_device, 10000, 60); }
TEST(Device, SmallTensors) { check_random_cases(&on_device, 4000, 2500); }
TEST(Device, TensorsOfSeveralBlocks) { check_random_cases(&on_device, 500, 40'000); }
TEST(Device, TensorsOfSeveralSlices) { check_random_cases(&on_device, 60, 600'000); }
TEST(Device, NarrowColumns) { check_narrow_columns(&on_device); }
TEST(Device, HardValues) { check_hard_values(&on_device); }

TEST(Device, IndicesPast32Bits) {
  constexpr std::int64_t kCount = 5'000'000'000;
  void* data = nullptr;
  check(cudaMalloc(&data, kCount));
  const std::shared_ptr<void> owner(data, &cudaFree);
  check(cudaMemset(data, 1, kCount));
  check(cudaMemset(static_cast<std::byte*>(data) + kCount - 7, 9, 1));
  for (const auto& [op, expected] : {std::pair(Op::sum, kCount + 8), {Op::argmax, kCount - 7}}) {
    const Tensor output(DType::int64, {});
    const Mirror to(output.view());
    reduce(op, on_cuda(View{data, DType::int8, {kCount}}), {0}, to.view);
    to.copy_back();
    EXPECT_EQ(output.get(0), expected);
  }
}

TEST(Device, WorkIsOrderedOnTheStreamAndNotAwaited) {
  const Tensor input = Tensor::of(DType::int8, {1 << 20}, {1});
  const Tensor output(DType::int64, {});
  const Mirror from(input.view());
  const Mirror to(output.view());
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  // The first call loads the kernels, which may wait for the device.
  const Plan plan(Op::sum, from.view, {0}, to.view, {.stream = stream});
  plan.execute(from.view.data, to.view.data);
  check(cudaMemsetAsync(from.view.data, 1, 1 << 20, stream));
  check(cudaDeviceSynchronize());
  std::atomic<bool> returned = false;
  const auto hold = [](void* flag) {
    while (!*static_cast<std::atomic<bool>*>(flag)) std::this_thread::yield();
  };
  check(cudaLaunchHostFunc(stream, hold, &returned));
  check(cudaMemsetAsync(from.view.data, 3, 1 << 20, stream));
  plan.execute(from.view.data, to.view.data);
  returned = true;
  check(cudaStreamSynchronize(stream));
  to.copy_back();
  EXPECT_EQ(output.get(0), 3 << 20);
  check(cudaStreamDestroy(stream));
}

TEST(Device, HostMemoryIsRefused) {
  ASSERT_NE(cuda_status().find("sm_"), std::string::npos);
  float number = 0;
  EXPECT_THROW(reduce(Op::sum, on_cuda(View{&number}), Axes::all(), on_cuda(MutableView{&number})),
               Error);
}

}  // namespace
}  // namespace tenfold::test
