#pragma once

// The states of sums and products of integers, and their finishes.

#include <algorithm>
#include <cmath>

#include "algebra/totals.hpp"

TENFOLD_BEFORE_LANES();
namespace tenfold::TENFOLD_LANES {

using Word = std::uint64_t;

TENFOLD_INLINE Vec<Word> low_half(Vec<Word> x) { return x & splat(Word{0xFFFFFFFF}); }
TENFOLD_INLINE Vec<Word> high_half(Vec<Word> x) { return shift_right<32>(x); }

/// A sum modulo 2^64.
struct WrappingTotal {
  using Lane = Word;
  using Vector = Planes<Word, 1>;
  static TENFOLD_INLINE Vector identity() { return {splat(Word{0})}; }
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    return {a.plane[0] + b.plane[0]};
  }
  /// For a sum that is known to fit in int64.
  static TENFOLD_INLINE Vec<double> total(const Vector& state) {
    return to_double(as<std::int64_t>(state.plane[0]));
  }
};

/// A product modulo 2^64.
struct WrappingProduct {
  using Lane = Word;
  using Vector = Planes<Word, 1>;
  static TENFOLD_INLINE Vector identity() { return {splat(Word{1})}; }
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    return {multiply_wrapping(a.plane[0], b.plane[0])};
  }
};

/// An exact sum that is not negative, in base 2^32 with the lowest digit first. Signed elements are
/// first made unsigned by `Settings::order_flip`, which adds 2^63 to each.
struct WideTotal {
  using Lane = Word;
  using Vector = Planes<Word, 5>;

  static TENFOLD_INLINE Vector identity() {
    const auto zero = splat(Word{0});
    return {zero, zero, zero, zero, zero};
  }
  /// It carries, so that only the last digit may exceed the base. A finish needs that.
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    Vector sum;
    auto carry = splat(Word{0});
    TENFOLD_UNROLL
    for (std::size_t d = 0; d < Vector::kPlanes; ++d) {
      const auto digit = a.plane[d] + b.plane[d] + carry;
      carry = high_half(digit);
      sum.plane[d] = d + 1 < Vector::kPlanes ? low_half(digit) : digit;
    }
    return sum;
  }

  /// These two do not carry, so a merge must follow within 2^29 calls.
  static TENFOLD_INLINE void add(Vector& state, Vec<Word> x, std::size_t digit = 0) {
    state.plane[digit] = state.plane[digit] + low_half(x);
    state.plane[digit + 1] = state.plane[digit + 1] + high_half(x);
  }
  static TENFOLD_INLINE void add_square(Vector& state, Vec<Word> x) {
    const auto high = high_half(x);
    add(state, multiply_low_words(x, x));
    add(state, multiply_low_words(x, high), 1);
    add(state, multiply_low_words(x, high), 1);
    add(state, multiply_low_words(high, high), 2);
  }

  /// The sum modulo 2^128. Only squares reach further.
  static TENFOLD_INLINE UInt128 low_digits(const Word* digits, const Settings& settings) {
    UInt128 total = 0;
    for (std::size_t d = 4; d-- > 0;) total = total << 32U | digits[d];
    const auto count = static_cast<UInt128>(settings.set_size);
    return settings.squares ? total : total - count * settings.order_flip;
  }
};

/// The exact mean of a total in two's complement, or the exact root of an unsigned one. It is
/// truncated toward zero, and limited to the result's range.
TENFOLD_NOINLINE Word integer_result(UInt128 total, const Settings& settings) {
  Int128 result = 0;
  if (settings.finisher == Finisher::square_root) {
    constexpr UInt128 kLargest = ~Word{0};
    auto root = static_cast<UInt128>(std::sqrt(static_cast<double>(total)));
    // The estimate has 52 good bits; one step of Newton's method leaves it within 1.
    if (root >> 50U != 0) root = (root + total / root) / 2;
    if (root > kLargest) root = kLargest;
    while (root * root > total) --root;
    while (root < kLargest && (root + 1) * (root + 1) <= total) ++root;
    result = static_cast<Int128>(root);
  } else if (settings.set_size > 0) {
    result = static_cast<Int128>(total) / settings.set_size;
  }
  return static_cast<Word>(
      std::clamp<Int128>(result, settings.range.lowest, settings.range.highest));
}

TENFOLD_INLINE Vec<Word> finish_as_integer(const WrappingTotal::Vector& state,
                                           const Settings& settings) {
  return lane_by_lane<Word, 1>(state,
                               [&](const Word* total, Word* result) {
                                 *result =
                                     integer_result(static_cast<std::int64_t>(*total), settings);
                               })
      .plane[0];
}

/// The root of 2^128 - 1 is already past every result type, so a larger total saturates there.
TENFOLD_INLINE Vec<Word> finish_wide_as_integer(const WideTotal::Vector& state,
                                                const Settings& settings) {
  return lane_by_lane<Word, 1>(
             state,
             [&](const Word* digits, Word* result) {
               *result = integer_result(
                   digits[4] != 0 ? ~UInt128{0} : WideTotal::low_digits(digits, settings),
                   settings);
             })
      .plane[0];
}

TENFOLD_INLINE Vec<double> finish_wide_as_real(const WideTotal::Vector& state,
                                               const Settings& settings) {
  const auto total = lane_by_lane<double, 1>(state, [&](const Word* digits, double* result) {
    const UInt128 low = WideTotal::low_digits(digits, settings);
    *result = settings.squares ? static_cast<double>(low) + static_cast<double>(digits[4]) * 0x1p128
                               : static_cast<double>(static_cast<Int128>(low));
  });
  return finish_total<Total>(total, settings);
}

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
