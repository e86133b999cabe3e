#pragma once

// What the algebra may do with a `Vec`, besides using operators, defined for one lane.
// cpu/simd/lanes.hpp defines the same names for vectors. This file also compiles for the GPU.

#include <bit>
#include <cmath>
#include <limits>

#include "core/dtype_traits.hpp"

#define TENFOLD_LANES scalar
#define TENFOLD_BEFORE_LANES() static_assert(true)
#define TENFOLD_AFTER_LANES() static_assert(true)

// TENFOLD_NOINLINE is for long code that runs once for an output, or seldom.
#ifdef __CUDACC__
#define TENFOLD_INLINE __host__ __device__ __forceinline__
#define TENFOLD_NOINLINE __host__ __device__ __noinline__ inline
#else
#define TENFOLD_INLINE inline
#define TENFOLD_NOINLINE inline
#endif

// On the GPU, an array stays in registers only if every index is a constant.
#ifdef __CUDA_ARCH__
#define TENFOLD_UNROLL _Pragma("unroll")
#else
#define TENFOLD_UNROLL
#endif

namespace tenfold::scalar {

template <class T>
using Vec = T;
template <class T>
using Mask = bool;
template <class V>
using LaneOf = V;
template <class T>
inline constexpr std::size_t kLanesOf = 1;

inline constexpr bool kHasFusedMultiplyAdd = true;

// clang-format off
template <class T> TENFOLD_INLINE T splat(T value) { return value; }
template <class T> TENFOLD_INLINE void to_array(T x, T* to) { *to = x; }
template <class T> TENFOLD_INLINE T from_array(const T* from) { return *from; }
/// The same bits as another type.
template <class T, class V> TENFOLD_INLINE T as(V x) { return std::bit_cast<T>(x); }
TENFOLD_INLINE double to_double(std::int64_t x) { return static_cast<double>(x); }

template <class T> TENFOLD_INLINE T choose(bool mask, T yes, T no) { return mask ? yes : no; }
template <class T> TENFOLD_INLINE T zero_unless(bool mask, T x) { return mask ? x : T{0}; }
TENFOLD_INLINE bool both(bool a, bool b) { return a && b; }
TENFOLD_INLINE bool either(bool a, bool b) { return a || b; }
TENFOLD_INLINE bool just_one(bool a, bool b) { return a != b; }
template <class T> TENFOLD_INLINE bool in_all_lanes(bool mask) { return mask; }
/// A mask for lanes of another type of the same size.
template <class T> TENFOLD_INLINE bool mask_for(bool mask) { return mask; }

/// The first pair may give either argument if one is NaN. The second pair then gives `bound`.
template <class T> TENFOLD_INLINE T greater(T a, T b) { return a > b ? a : b; }
template <class T> TENFOLD_INLINE T lesser(T a, T b) { return a < b ? a : b; }
template <class T> TENFOLD_INLINE T greater_number(T x, T bound) { return greater(x, bound); }
template <class T> TENFOLD_INLINE T lesser_number(T x, T bound) { return lesser(x, bound); }

/// a b + c, and c - a b. Each rounds once, except on a CPU with no fused multiply-add.
template <class T> TENFOLD_INLINE T mul_add(T a, T b, T c) { return std::fma(a, b, c); }
template <class T> TENFOLD_INLINE T neg_mul_add(T a, T b, T c) { return std::fma(-a, b, c); }
template <class T> TENFOLD_INLINE T negated(T x) { return -x; }
template <class T> TENFOLD_INLINE T magnitude(T x) { return std::fabs(x); }
template <class T> TENFOLD_INLINE T square_root(T x) { return std::sqrt(x); }
template <class T> TENFOLD_INLINE T truncated(T x) { return std::trunc(x); }
template <class T> TENFOLD_INLINE bool is_nan(T x) { return std::isnan(x); }

template <int kBits, class T> TENFOLD_INLINE T shift_left(T x) { return static_cast<T>(x << kBits); }
template <int kBits, class T> TENFOLD_INLINE T shift_right(T x) { return static_cast<T>(x >> kBits); }
/// All ones if a signed integer is negative, and otherwise 0.
template <class T> TENFOLD_INLINE T sign_mask(T x) { return x < 0 ? T{-1} : T{0}; }
// clang-format on

/// The 64-bit product of the low 32 bits of each.
TENFOLD_INLINE std::uint64_t multiply_low_words(std::uint64_t a, std::uint64_t b) {
  return (a & 0xFFFFFFFFU) * (b & 0xFFFFFFFFU);
}
TENFOLD_INLINE std::uint64_t multiply_wrapping(std::uint64_t a, std::uint64_t b) { return a * b; }

}  // namespace tenfold::scalar
