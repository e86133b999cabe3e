#pragma once

// What the kernels that compare elements share.

#include "algebra/extremes.hpp"
#include "cpu/kernels/assembly.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

/// The type whose loops serve elements of type T, once those are flipped.
template <class T>
using Comparable = std::conditional_t<kIsFloat<T>, T, Signed<T>>;

/// The 16-bit floats are widened before they are compared.
inline DType compared_as(DType dtype) { return fits_float32(dtype) ? DType::float32 : dtype; }

/// Sets the constants that make the wanted element of `kernels.input` the greatest.
inline void set_order(Kernels& kernels, bool seeks_least) {
  kernels.constants.order_flip = order_flip_for(seeks_least, compared_as(kernels.input));
  if (kernels.input == DType::boolean || is_unsigned_integer(kernels.input))
    kernels.constants.value_bits = integer_range(kernels.input).highest;
}

/// The greatest of some floats, or with `kLeast` the least, where -0 is less than +0. A NaN may be
/// missed. The CPUs' own instructions disagree about zeros, so the sign is found aside: a maximum
/// is negative just if all the floats are, and a minimum if any is.
template <class T, bool kLeast = false>
struct RunningExtreme {
  static HWY_INLINE RunningExtreme from(Vec<T> x) { return {x, x}; }
  static HWY_INLINE RunningExtreme of_nothing() {
    return from(splat(kLeast ? kInfinity<T> : -kInfinity<T>));
  }
  HWY_INLINE void take(Vec<T> x) {
    extreme = kLeast ? lesser(extreme, x) : greater(extreme, x);
    signs = kLeast ? hn::Or(signs, x) : hn::And(signs, x);
  }
  [[nodiscard]] HWY_INLINE Vec<T> value() const { return hn::CopySign(extreme, signs); }

  Vec<T> extreme;
  Vec<T> signs;
};

/// Reads elements so that the wanted one is the greatest. All true bytes of a bool tie.
template <class T>
struct ComparableElements {
  using Value = FloatLane<T>;

  explicit ComparableElements(const Constants& constants)
      : flip(splat_bits<Value>(constants.order_flip)),
        highest_byte(splat_bits<std::uint8_t>(constants.value_bits)) {}

  [[nodiscard]] HWY_INLINE Vec<Value> read(const std::byte* from) const {
    if constexpr (kIsFloat<T>) {
      return hn::Xor(load_floats<T>(from), flip);
    } else if constexpr (sizeof(T) == 1) {
      return hn::Xor(as<Value>(lesser(load<std::uint8_t>(from), highest_byte)), flip);
    } else {
      return hn::Xor(load<T>(from), flip);
    }
  }

  Vec<Value> flip;
  Vec<std::uint8_t> highest_byte;
};

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
