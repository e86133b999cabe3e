#pragma once

// The vector layer: the algebra's operations on lanes (algebra/scalar_lanes.hpp describes them),
// loads and conversions, and the shims that make Highway 1.0.3 and later releases look alike.
//
// The build compiles the kernels once for each instruction set, naming it in TENFOLD_TARGET and
// HWY_BASELINE_TARGETS. Only code between HWY_BEFORE_NAMESPACE and HWY_AFTER_NAMESPACE uses that
// set, so shared inline functions stay portable.

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/float_flags.hpp"
#include "cpu/kernel_table.hpp"

#define TENFOLD_LANES cpu::TENFOLD_TARGET
#define TENFOLD_BEFORE_LANES() HWY_BEFORE_NAMESPACE()
#define TENFOLD_AFTER_LANES() HWY_AFTER_NAMESPACE()
#define TENFOLD_INLINE HWY_INLINE
#define TENFOLD_LAMBDA HWY_ATTR __attribute__((always_inline))
#define TENFOLD_NOINLINE __attribute__((noinline)) inline
#define TENFOLD_UNROLL _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr std::size_t kVectorBytes =
    HWY_MAX_BYTES < kMaxVectorBytes ? HWY_MAX_BYTES : kMaxVectorBytes;
static_assert(kVectorBytes >= 16 && !HWY_HAVE_SCALABLE);

/// Where rounding makes the order of arithmetic matter, a row is read as if vectors had
/// `kMaxVectorBytes`. This many real ones stand for each, so every instruction set gives the same
/// bits. One without a fused multiply-add cannot, and keeps its own width.
inline constexpr std::size_t kVectorsPerLogical =
    HWY_NATIVE_FMA ? kMaxVectorBytes / kVectorBytes : 1;

inline constexpr bool kHasFusedMultiplyAdd = HWY_NATIVE_FMA;

/// Whether a store can leave out some lanes at no cost.
inline constexpr bool kHasMaskedStores = kVectorBytes == 64;

template <class T>
inline constexpr std::size_t kLanesOf = kVectorBytes / sizeof(T);
template <class T>
using Tag = hn::FixedTag<T, kLanesOf<T>>;
template <class T>
using Vec = hn::Vec<Tag<T>>;
template <class T>
using Mask = hn::Mask<Tag<T>>;
template <class V>
using LaneOf = hn::TFromV<V>;

/// The lane type in which arithmetic on float elements starts.
template <class T>
using FloatLane = std::conditional_t<kIsHalf<T>, float, T>;

// clang-format off
template <class T> HWY_INLINE Vec<T> splat(T value) { return hn::Set(Tag<T>(), value); }
template <class V> HWY_INLINE void to_array(V x, LaneOf<V>* to) { hn::StoreU(x, hn::DFromV<V>(), to); }
template <class T> HWY_INLINE Vec<T> from_array(const T* from) { return hn::LoadU(Tag<T>(), from); }
template <class T, class V> HWY_INLINE Vec<T> as(V x) { return hn::BitCast(Tag<T>(), x); }
HWY_INLINE Vec<double> to_double(Vec<std::int64_t> x) { return hn::ConvertTo(Tag<double>(), x); }
HWY_INLINE Vec<std::int64_t> to_int64(Vec<double> x) { return hn::ConvertTo(Tag<std::int64_t>(), x); }

template <class M, class V> HWY_INLINE V choose(M mask, V yes, V no) { return hn::IfThenElse(mask, yes, no); }
template <class M, class V> HWY_INLINE V zero_unless(M mask, V x) { return hn::IfThenElseZero(mask, x); }
template <class M> HWY_INLINE M both(M a, M b) { return hn::And(a, b); }
template <class M> HWY_INLINE M either(M a, M b) { return hn::Or(a, b); }
template <class M> HWY_INLINE M just_one(M a, M b) { return hn::Xor(a, b); }
template <class T> HWY_INLINE bool in_all_lanes(Mask<T> mask) { return hn::AllTrue(Tag<T>(), mask); }
template <class T, class M> HWY_INLINE Mask<T> mask_for(M mask) { return hn::RebindMask(Tag<T>(), mask); }

template <class V> HWY_INLINE V greater(V a, V b) { return hn::Max(a, b); }
template <class V> HWY_INLINE V lesser(V a, V b) { return hn::Min(a, b); }
// On x86 the instructions themselves give their second operand when either is NaN.
template <class V> HWY_INLINE V greater_number(V x, V bound) { return HWY_ARCH_X86 ? hn::Max(x, bound) : choose(x > bound, x, bound); }
template <class V> HWY_INLINE V lesser_number(V x, V bound) { return HWY_ARCH_X86 ? hn::Min(x, bound) : choose(x < bound, x, bound); }

template <class V> HWY_INLINE V mul_add(V a, V b, V c) { return hn::MulAdd(a, b, c); }
template <class V> HWY_INLINE V neg_mul_add(V a, V b, V c) { return hn::NegMulAdd(a, b, c); }
template <class V> HWY_INLINE V negated(V x) { return hn::Neg(x); }
template <class V> HWY_INLINE V magnitude(V x) { return hn::Abs(x); }
template <class V> HWY_INLINE V square_root(V x) { return hn::Sqrt(x); }
template <class V> HWY_INLINE V truncated(V x) { return hn::Trunc(x); }
template <class V> HWY_INLINE V rounded(V x) { return hn::Round(x); }
template <class V> HWY_INLINE V rounded_down(V x) { return hn::Floor(x); }
template <class V> HWY_INLINE auto is_nan(V x) { return hn::IsNaN(x); }

template <int kBits, class V> HWY_INLINE V shift_left(V x) { return hn::ShiftLeft<kBits>(x); }
template <int kBits, class V> HWY_INLINE V shift_right(V x) { return hn::ShiftRight<kBits>(x); }
template <class V> HWY_INLINE V sign_mask(V x) { return hn::BroadcastSignBit(x); }
// clang-format on

/// Loads bytes and casts them, since elements may be unaligned.
template <class T, std::size_t kLanes = kLanesOf<T>>
HWY_INLINE auto load(const std::byte* from) {
  const hn::FixedTag<std::uint8_t, kLanes * sizeof(T)> bytes;
  return hn::BitCast(hn::FixedTag<T, kLanes>(),
                     hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(from)));
}

template <class V>
HWY_INLINE void store(V vector, std::byte* to) {
  const hn::Repartition<std::uint8_t, hn::DFromV<V>> bytes;
  hn::StoreU(hn::BitCast(bytes, vector), bytes, reinterpret_cast<std::uint8_t*>(to));
}

/// True in the first `count` lanes.
template <class T>
HWY_INLINE Mask<T> first_lanes(std::size_t count) {
  return hn::FirstN(Tag<T>(), count);
}

template <class T>
HWY_INLINE Mask<T> no_lanes() {
  return first_lanes<T>(0);
}

/// Raises the flag for overflow, unless all the bits are 0.
template <class V>
HWY_INLINE void flag_overflow_if_any(V bits) {
  const hn::DFromV<V> lanes;
  if (HWY_UNLIKELY(!hn::AllTrue(lanes, hn::Eq(bits, hn::Zero(lanes)))))
    FloatFlags::raise_overflow();
}

/// An address to prefetch, which may lie outside any object.
HWY_INLINE const std::byte* displaced(const std::byte* from, std::ptrdiff_t by) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<const std::byte*>(reinterpret_cast<std::uintptr_t>(from) +
                                            static_cast<std::uintptr_t>(by));
}

/// Asks for the line at `ahead` bytes from `from`. Level 1 is the nearest cache.
template <int kLevel = 1>
HWY_INLINE void prefetch(const std::byte* from, std::ptrdiff_t ahead) {
  __builtin_prefetch(displaced(from, ahead), 0, 4 - kLevel);
}

/// Converts exactly to wider lanes, as many as fill a vector.
template <class To, class V>
HWY_INLINE Vec<To> widen(V narrow) {
  using From = hn::TFromV<V>;
  if constexpr (sizeof(From) == sizeof(To)) {
    return as<To>(narrow);
  } else if constexpr (std::is_floating_point_v<From>) {
    return hn::PromoteTo(Tag<To>(), narrow);
  } else {
    using Word = std::conditional_t<std::is_signed_v<From>, std::int32_t, std::uint32_t>;
    using Wide = std::conditional_t<std::is_signed_v<From>, Signed<To>, Unsigned<To>>;
    if constexpr (sizeof(To) == 8 && sizeof(From) < 4) {
      return widen<To>(hn::PromoteTo(hn::Rebind<Word, Tag<To>>(), narrow));
    } else {
      return as<To>(hn::PromoteTo(Tag<Wide>(), narrow));
    }
  }
}

/// Widens every lane of `narrow`, in order, into as many vectors as it takes.
template <class To, class V>
HWY_INLINE void widen_all(V narrow, Vec<To>* to) {
  constexpr std::size_t kParts = hn::MaxLanes(hn::DFromV<V>()) / kLanesOf<To>;
  if constexpr (kParts == 1) {
    to[0] = widen<To>(narrow);
  } else {
    const hn::Half<hn::DFromV<V>> half;
    widen_all<To>(hn::LowerHalf(half, narrow), to);
    widen_all<To>(hn::UpperHalf(half, narrow), to + kParts / 2);
  }
}

HWY_INLINE Vec<float> narrow(Vec<double> first, Vec<double> second) {
  const hn::Half<Tag<float>> half;
  return hn::Combine(Tag<float>(), hn::DemoteTo(half, second), hn::DemoteTo(half, first));
}

#if HWY_ARCH_X86 && HWY_TARGET > HWY_AVX2
#define TENFOLD_HAS_FLOAT16_CONVERSIONS 0
#else
#define TENFOLD_HAS_FLOAT16_CONVERSIONS 1
#endif

/// Loads one vector of `FloatLane<T>` from elements of type T, or a part of one.
template <class T, std::size_t kLanes = kLanesOf<FloatLane<T>>>
HWY_INLINE auto load_floats(const std::byte* from) {
  const hn::FixedTag<FloatLane<T>, kLanes> floats;
  const hn::RebindToUnsigned<decltype(floats)> words;
  if constexpr (!kIsHalf<T>) {
    return load<T, kLanes>(from);
  } else if constexpr (std::is_same_v<T, BFloat16> && kLanes == 8) {
    // The load copies the elements to both halves of the vector, and one shuffle spreads them.
    const hn::Repartition<std::uint8_t, decltype(floats)> bytes;
    const auto places =
        hn::Iota(words, 0) * hn::Set(words, 0x02020000U) + hn::Set(words, 0x01008080U);
    const auto twice = hn::LoadDup128(bytes, reinterpret_cast<const std::uint8_t*>(from));
    return hn::BitCast(floats, hn::TableLookupBytesOr0(twice, hn::BitCast(bytes, places)));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return hn::BitCast(floats,
                       hn::ShiftLeft<16>(hn::PromoteTo(words, load<std::uint16_t, kLanes>(from))));
  } else if constexpr (TENFOLD_HAS_FLOAT16_CONVERSIONS) {
    return hn::PromoteTo(floats, load<hwy::float16_t, kLanes>(from));
  } else {
    // Highway's own fallback turns infinity and NaN into finite numbers.
    const auto bits = hn::PromoteTo(words, load<std::uint16_t, kLanes>(from));
    const auto unsigned_bits = hn::ShiftLeft<13>(hn::And(bits, hn::Set(words, 0x7FFFU)));
    const auto finite = hn::Mul(hn::BitCast(floats, unsigned_bits), hn::Set(floats, 0x1p112F));
    const auto special =
        hn::IfThenElseZero(hn::Ge(finite, hn::Set(floats, 65536.F)),
                           hn::Set(floats, std::numeric_limits<float>::infinity()));
    const auto sign = hn::ShiftLeft<31>(hn::ShiftRight<15>(bits));
    return hn::Or(hn::Or(finite, special), hn::BitCast(floats, sign));
  }
}

/// Loads `kLanesOf<double>` floats of any size as doubles.
template <class T>
HWY_INLINE Vec<double> load_doubles(const std::byte* from) {
  return widen<double>(load_floats<T, kLanesOf<double>>(from));
}

/// The 64-bit products of the lanes' low 32 bits.
HWY_INLINE Vec<std::uint64_t> multiply_low_words(Vec<std::uint64_t> a, Vec<std::uint64_t> b) {
  return hn::MulEven(as<std::uint32_t>(a), as<std::uint32_t>(b));
}

/// The products modulo 2^64, which Highway 1.0.3 lacks.
HWY_INLINE Vec<std::uint64_t> multiply_wrapping(Vec<std::uint64_t> a, Vec<std::uint64_t> b) {
  const auto cross = hn::Add(multiply_low_words(hn::ShiftRight<32>(a), b),
                             multiply_low_words(a, hn::ShiftRight<32>(b)));
  return hn::Add(multiply_low_words(a, b), hn::ShiftLeft<32>(cross));
}

/// Exchanges each group of `kBytes` with its neighbour, or rotates by as much: either brings the
/// second group to the front, and leaves only real lanes behind it.
template <std::size_t kBytes, class V>
HWY_INLINE V bring_forward(V vector) {
  if constexpr (kBytes == 32) {
    return hn::ConcatLowerUpper(hn::DFromV<V>(), vector, vector);
  } else if constexpr (kBytes == 16) {
    return hn::SwapAdjacentBlocks(vector);
  } else {
    return hn::CombineShiftRightBytes<kBytes>(hn::DFromV<V>(), vector, vector);
  }
}

/// Of each two neighbouring groups of `kBytes`, `a` gets the first of its own and of `b`'s, and `b`
/// the second of both.
template <std::size_t kBytes, class V>
HWY_INLINE void pair_halves(V& a, V& b) {
  const hn::DFromV<V> lanes;
  const V old = a;
  if constexpr (2 * kBytes == kVectorBytes) {
    a = hn::ConcatLowerLower(lanes, b, old);
    b = hn::ConcatUpperUpper(lanes, b, old);
  } else {
    a = hn::OddEvenBlocks(hn::SwapAdjacentBlocks(b), old);
    b = hn::OddEvenBlocks(b, hn::SwapAdjacentBlocks(old));
  }
}

/// The steps of a finish. With `kQuiet`, which only AVX-512 offers, they round as usual but raise
/// no flag, except for overflow where a result is infinite.
inline constexpr bool kHasQuietArithmetic = kVectorBytes == 64;

template <bool kQuiet>
struct Arithmetic {
  using V = Vec<double>;
  static HWY_INLINE V times(V a, V b) { return a * b; }
  static HWY_INLINE V over(V a, V b) { return a / b; }
  static HWY_INLINE V times_plus(V a, V b, V c) { return mul_add(a, b, c); }
  static HWY_INLINE Vec<float> narrowed(V first, V second) { return narrow(first, second); }
};

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
template <>
struct Arithmetic<true> {
  using V = Vec<double>;
  static constexpr int kMode = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
  static HWY_INLINE V times(V a, V b) {
    return {_mm512_maskz_mul_round_pd(0xFF, a.raw, b.raw, kMode)};
  }
  static HWY_INLINE V over(V a, V b) {
    return {_mm512_maskz_div_round_pd(0xFF, a.raw, b.raw, kMode)};
  }
  static HWY_INLINE V times_plus(V a, V b, V c) {
    return {_mm512_fmadd_round_pd(a.raw, b.raw, c.raw, kMode)};
  }
  static HWY_INLINE Vec<float> narrowed(V first, V second) {
    using Half = hn::Vec<hn::Half<Tag<float>>>;
    const auto all =
        hn::Combine(Tag<float>(), Half{_mm512_maskz_cvt_roundpd_ps(0xFF, second.raw, kMode)},
                    Half{_mm512_maskz_cvt_roundpd_ps(0xFF, first.raw, kMode)});
    if (HWY_LIKELY(hn::AllFalse(Tag<float>(), hn::IsInf(all)))) return all;
    const auto overflows = [](V x) HWY_ATTR {
      return both(magnitude(x) > splat<double>(std::numeric_limits<float>::max()), hn::IsFinite(x));
    };
    flag_overflow_if_any(hn::VecFromMask(
        Tag<std::int64_t>(), mask_for<std::int64_t>(either(overflows(first), overflows(second)))));
    return all;
  }
};
#endif

/// Hides a constant from the optimiser.
template <class T>
HWY_INLINE T opaque(T value) {
  asm("" : "+m"(value));
  return value;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
