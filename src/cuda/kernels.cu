#include <cub/block/block_shuffle.cuh>
#include <cub/util_ptx.cuh>

#include "cuda/dispatch.hpp"
#include "cuda/runtime.hpp"

namespace tenfold::cuda {
namespace {

/// CUB moves a value in words of its own alignment.
template <class State>
struct alignas(8) Moved {
  State state;
};

/// Every thread of the block calls it together.
template <class Accumulator>
__device__ __noinline__ void conclude(const Job& job, Seat seat, int item, int items,
                                      typename Accumulator::State state) {
  using Word = Moved<typename Accumulator::State>;
  using BlockShuffle = cub::BlockShuffle<Word, kBlockThreads>;
  __shared__ typename BlockShuffle::TempStorage room;
  for (int gap = 1; gap < job.launch.lanes; gap *= 2) {
    const int distance = distance_of(job.launch, gap);
    Word other = {state};
    if (distance < kWarpThreads) {
      other = cub::ShuffleDown<kWarpThreads>(other, distance, kWarpThreads - 1, ~0U);
    } else {
      BlockShuffle(room).Offset(Word{state}, other, distance);
      __syncthreads();
    }
    if (receives(seat.lane, gap)) Accumulator::merge(job.parameters, state, other.state);
  }
  deliver<Accumulator>(job, seat, item, items, state);
}

template <class Accumulator, class T, bool kAcross>
__global__ void __launch_bounds__(kBlockThreads, 2) reduce_kernel(const __grid_constant__ Job job) {
  using Thread = Worker<Accumulator, T, kAcross>;
  for (std::int64_t block = blockIdx.x; block < job.launch.tiles * job.launch.slices;
       block += gridDim.x) {
    const Seat seat(job.launch, block, static_cast<int>(threadIdx.x));
    typename Accumulator::State states[Thread::kStates];
    Thread::gather(job, seat, states);
    TENFOLD_UNROLL
    for (int item = 0; item < Thread::kStates; ++item)
      conclude<Accumulator>(job, seat, item, Thread::kStates, states[item]);
  }
}

struct Finder {
  template <class Accumulator, class T>
  Kernels operator()() const {
    return {
        reinterpret_cast<const void*>(&reduce_kernel<Accumulator, T, false>),
        reinterpret_cast<const void*>(&reduce_kernel<Accumulator, T, true>),
        reinterpret_cast<const void*>(&reduce_kernel<Accumulator, Partial<Accumulator>, false>)};
  }
};

}  // namespace

Kernels kernels_for(const Call& call) { return visit_accumulator(call, Finder()); }

}  // namespace tenfold::cuda
