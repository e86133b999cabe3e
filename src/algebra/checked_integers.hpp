#pragma once

// Sums and products of integers that can tell whether they fit a dtype. The first plane of each is
// the result modulo 2^64. Only the CPU uses them.

#include "algebra/integers.hpp"

TENFOLD_BEFORE_LANES();
namespace tenfold::TENFOLD_LANES {

/// All ones where an element is negative.
TENFOLD_INLINE Vec<Word> sign_of(Vec<Word> x, Word sign_bit) {
  return as<Word>(sign_mask(as<std::int64_t>(x & splat(sign_bit))));
}

TENFOLD_INLINE Vec<Word> magnitude_of(Vec<Word> x, Word sign_bit) {
  return (x ^ sign_of(x, sign_bit)) - sign_of(x, sign_bit);
}

/// It is exact wherever a float64 can be.
TENFOLD_INLINE Vec<double> real_of(Vec<Word> x, Word sign_bit) {
  const auto real = to_double(as<std::int64_t>(x));
  return sign_bit != 0 ? real : real + zero_unless(real < splat(0.0), splat(0x1p64));
}

/// Not 0 where a float64 cannot hold x: its magnitude has a bit 53 places above its lowest one.
TENFOLD_INLINE Vec<Word> is_rounded_as_real(Vec<Word> x, Word sign_bit) {
  const auto size = magnitude_of(x, sign_bit);
  const auto lowest = size & (splat(Word{0}) - size);
  return shift_right<53>(size) & (splat(Word{0}) - lowest);
}

inline Word sign_bit_of(const IntegerRange& range) { return range.lowest < 0 ? Word{1} << 63U : 0; }

/// Not 0 where x, read as signed or not as the range is, lies outside it.
TENFOLD_INLINE Vec<Word> lies_outside(Vec<Word> x, const IntegerRange& range) {
  const auto lowest = static_cast<Word>(range.lowest);
  return (x - splat(lowest)) & splat(~(range.highest - lowest));
}

/// The exact sum in two's complement, lowest word first.
template <std::size_t kWords>
struct LongInteger {
  using Lane = Word;
  using Vector = Planes<Word, kWords>;

  static TENFOLD_INLINE Vector identity() {
    Vector state;
    for (auto& plane : state.plane) plane = splat(Word{0});
    return state;
  }
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    Vector sum;
    auto carry = splat(Word{0});
    TENFOLD_UNROLL
    for (std::size_t w = 0; w < kWords; ++w) {
      const auto x = a.plane[w];
      const auto y = b.plane[w];
      sum.plane[w] = x + y + carry;
      carry = shift_right<63>((x & y) | ((x | y) & (sum.plane[w] ^ splat(~Word{0}))));
    }
    return sum;
  }
  /// Not 0 where the value lies outside the range.
  static TENFOLD_INLINE Vec<Word> overflows(const Vector& state, const IntegerRange& range) {
    auto found = lies_outside(state.plane[0], range);
    TENFOLD_UNROLL
    for (std::size_t w = 1; w < kWords; ++w)
      found = found | (state.plane[w] ^ sign_of(state.plane[0], sign_bit_of(range)));
    return found;
  }
};

struct CheckedTotal : LongInteger<2> {
  /// A square of 2^64 or more counts as under 2^65. No term is negative then, so the sum is too
  /// large either way.
  static TENFOLD_INLINE Vector of(Vec<Word> x, Map map, Word sign_bit) {
    if (map == Map::identity) return {x, sign_of(x, sign_bit)};
    const auto size = magnitude_of(x, sign_bit);
    if (map == Map::absolute) return {size, splat(Word{0})};
    return {multiply_wrapping(size, size), shift_right<63>(splat(Word{0}) - high_half(size))};
  }
};

/// The same for terms of two integers, which have up to 128 bits and a sign.
struct CheckedPairTotal : LongInteger<3> {
  /// x y or, for a distance, (x - y)^2.
  static TENFOLD_INLINE Vector of(Vec<Word> x, Vec<Word> y, bool is_distance, Word sign_bit) {
    auto a = magnitude_of(x, sign_bit);
    auto b = magnitude_of(y, sign_bit);
    auto sign = sign_of(x ^ y, sign_bit);
    if (is_distance) {
      const auto flip = splat(sign_bit ^ Word{1} << 63U);
      const auto is_less = as<std::int64_t>(x ^ flip) < as<std::int64_t>(y ^ flip);
      a = b = choose(mask_for<Word>(is_less), y - x, x - y);
      sign = splat(Word{0});
    }
    const auto low = multiply_low_words(a, b);
    const auto first = multiply_low_words(high_half(a), b) + high_half(low);
    const auto second = multiply_low_words(a, high_half(b)) + low_half(first);
    const auto high =
        multiply_low_words(high_half(a), high_half(b)) + high_half(first) + high_half(second);
    // A negative term is the complement of its magnitude, plus 1.
    const auto zero = splat(Word{0});
    return merge({(shift_left<32>(second) | low_half(low)) ^ sign, high ^ sign, sign},
                 {zero - sign, zero, zero});
  }
};

/// The second plane has the bits of the product as a float64, limited to ±2^100. A product that
/// fits has at most 64 factors that round, so the two planes agree unless it has wrapped.
struct CheckedProduct {
  using Lane = Word;
  using Vector = Planes<Word, 2>;

  static TENFOLD_INLINE Vector identity() { return {splat(Word{1}), as<Word>(splat(1.0))}; }
  static TENFOLD_INLINE Vector of(Vec<Word> x, Map /*map*/, Word sign_bit) {
    return {x, as<Word>(real_of(x, sign_bit))};
  }
  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    const auto estimate = as<double>(a.plane[1]) * as<double>(b.plane[1]);
    return {multiply_wrapping(a.plane[0], b.plane[0]),
            as<Word>(lesser(greater(estimate, splat(-0x1p100)), splat(0x1p100)))};
  }
  static TENFOLD_INLINE Vec<Word> overflows(const Vector& state, const IntegerRange& range) {
    const auto gap = real_of(state.plane[0], sign_bit_of(range)) - as<double>(state.plane[1]);
    return lies_outside(state.plane[0], range) |
           as<Word>(zero_unless(magnitude(gap) > splat(0x1p62), gap));
  }
};

/// Notes in `seen` what `check_limit` needs of an element.
TENFOLD_INLINE Vec<Word> with_element(Vec<Word> seen, Vec<Word> x, const ElementLimit& limit) {
  return seen | (x + splat(limit.bias));
}

TENFOLD_INLINE void check_limit(Vec<Word> seen, const ElementLimit& limit) {
  flag_overflow_if_any(seen & splat(limit.excess));
}

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
