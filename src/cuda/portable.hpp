#pragma once

// All of the back end but kernels.cu and runtime.cpp also compiles for the host, where the tests
// walk whole grids with it.

#ifdef __CUDACC__
#define TENFOLD_HOT __host__ __device__ __forceinline__
/// For long code that runs once for an output, or seldom.
#define TENFOLD_COLD __host__ __device__ __noinline__
#else
#define TENFOLD_HOT inline
#define TENFOLD_COLD inline
#endif

/// Arrays stay in registers only if every index is a constant.
#ifdef __CUDA_ARCH__
#define TENFOLD_UNROLL _Pragma("unroll")
#else
#define TENFOLD_UNROLL
#endif
