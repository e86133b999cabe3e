// From elements to the keys that selection works on, and from selected keys to results.

#include <cstring>

#include "algebra/interpolation.hpp"
#include "cpu/kernels/families.hpp"
#include "cpu/loops/reader.hpp"
#include "cpu/selection_loops.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// The constants of a coding, for elements of T's size.
template <class Key, class T>
struct Code {
  using Bits = Unsigned<Key>;
  static constexpr int kShift = 8 * (sizeof(Key) - sizeof(T));
  static constexpr Bits kSign = Bits{1} << (8 * sizeof(Key) - 1);
  static constexpr Bits kUnit = Bits{1} << kShift;

  explicit Code(const Coding& coding)
      : flip((is_float(coding.dtype) || is_signed_integer(coding.dtype) ? 0 : kSign) ^
             (!coding.reverses         ? 0
              : is_float(coding.dtype) ? kSign
                                       : 0 - kUnit)),
        negative_zero(coding.joins_zeros ? 0 : 0 - kUnit),
        infinity(static_cast<Bits>(bits_of_infinity(coding.dtype) << kShift)),
        offset(coding.has_ticks && (!coding.reverses || coding.puts_nan_first) ? 1 : 0) {}

  Bits flip;
  /// The key of -0. A negative float's key is this less its magnitude's.
  Bits negative_zero;
  Bits infinity;
  /// Subtracted from an integer first, to take NaT round to the other end.
  Bits offset;
};

template <class Key, class T, bool kIsFloat, bool kMasked>
HWY_NOINLINE bool encode_lines(const Lines& given, const Lines* mask, const Coding& coding,
                               const KeyPlaces<Key>& places) {
  constexpr std::size_t kLanes = kLanesOf<Key>;
  constexpr std::size_t kStep = kLanes * sizeof(T);
  constexpr bool kMayHaveTicks = !kIsFloat && sizeof(T) == 8;
  const Lines lines = given;
  const KeyPlaces<Key> to = places;
  const Code<Key, T> code(coding);
  const auto flip = splat_bits<Key>(code.flip);
  const auto negative_zero = splat_bits<Key>(code.negative_zero);
  const auto infinity = splat_bits<Key>(code.infinity);
  const auto nan_key =
      splat(coding.puts_nan_first ? std::numeric_limits<Key>::lowest() : kNaNKey<Key>);
  const auto largest_byte = splat<Key>(coding.dtype == DType::boolean ? 1 : 255);
  const std::size_t vectors = (lines.length + kLanes - 1) / kLanes;
  const std::ptrdiff_t ahead = lines.count == 1
                                   ? tuning::kLookaheadBytes
                                   : distance_ahead(1, lines.length * sizeof(T), lines.stride);
  auto has_nan = no_lanes<Key>();
  for (std::size_t line = 0; line < lines.count; ++line) {
    const std::byte* from = lines.data + static_cast<std::ptrdiff_t>(line) * lines.stride;
    const std::byte* kept =
        kMasked ? mask->data + static_cast<std::ptrdiff_t>(line) * mask->stride : nullptr;
    Key* keys = to.keys + line * to.line_pitch;
    const auto put = [&](const std::byte* elements, std::size_t vector) HWY_ATTR {
      auto x = widen<Key>(load<T, kLanes>(elements));
      if constexpr (sizeof(T) == 1) x = lesser(x, largest_byte);
      if constexpr (sizeof(T) < sizeof(Key)) x = shift_left<Code<Key, T>::kShift>(x);
      if constexpr (kMayHaveTicks) {
        has_nan = either(has_nan, x == splat(std::numeric_limits<Key>::lowest()));
        x = as<Key>(as<Unsigned<Key>>(x) - splat(code.offset));
      }
      x = x ^ flip;
      if constexpr (kIsFloat) {
        const auto size = x & splat(kHiddenKey<Key>);
        const auto is_nan = size > infinity;
        has_nan = either(has_nan, is_nan);
        x = choose(is_nan, nan_key, choose(x < splat(Key{0}), negative_zero - size, size));
      }
      if constexpr (kMasked) {
        const auto flags = widen<Key>(load<std::uint8_t, kLanes>(kept + vector * kLanes));
        x = choose(flags == splat(Key{0}), splat(kHiddenKey<Key>), x);
      }
      to_array(x, keys + vector * to.vector_pitch);
    };
    const std::byte* upcoming =
        to.upcoming != nullptr ? to.upcoming + line * lines.length * sizeof(T) : from + ahead;
    const bool overruns = lines.limit - from < static_cast<std::ptrdiff_t>(vectors * kStep);
    const std::size_t whole = vectors - (overruns ? 1 : 0);
    for (std::size_t vector = 0; vector < whole; ++vector, from += kStep) {
      prefetch(upcoming + vector * kStep, 0);
      put(from, vector);
    }
    if (HWY_UNLIKELY(overruns)) {
      std::byte last[kStep] = {};
      std::memcpy(last, from, lines.length * sizeof(T) - whole * kStep);
      put(last, whole);
    }
  }
  return (kIsFloat || coding.has_ticks) && !hn::AllFalse(Tag<Key>(), has_nan);
}

/// Calls `visitor.operator()<T, is a float>()` with the unsigned type of the dtype's size.
template <class Key, class Visitor>
auto visit_encoding(DType dtype, const Visitor& visitor) {
  const auto of_size = [&]<class T>() {
    return is_float(dtype) ? visitor.template operator()<T, true>()
                           : visitor.template operator()<T, false>();
  };
  if constexpr (sizeof(Key) == 4) {
    if (size_of(dtype) == 1) return of_size.template operator()<std::uint8_t>();
    if (size_of(dtype) == 2) return of_size.template operator()<std::uint16_t>();
  }
  return of_size.template operator()<Unsigned<Key>>();
}

template <class Key>
bool encode(const Lines& lines, const Lines* mask, const Coding& coding, const KeyPlaces<Key>& to) {
  return visit_encoding<Key>(coding.dtype, [&]<class T, bool kIsFloat>() {
    return mask != nullptr ? &encode_lines<Key, T, kIsFloat, true>
                           : &encode_lines<Key, T, kIsFloat, false>;
  })(lines, mask, coding, to);
}

/// A plain loop, which the compiler vectorises.
template <class Key, class T, bool kIsFloat>
void decode_keys(const Key* HWY_RESTRICT keys, std::size_t count, DType dtype,
                 std::byte* HWY_RESTRICT elements) {
  using Bits = Unsigned<Key>;
  const Code<Key, T> code({dtype});
  const Bits nan = (code.infinity | code.infinity >> 1U) & ~code.kSign;
  for (std::size_t i = 0; i < count; ++i) {
    Bits bits = static_cast<Bits>(keys[i]) ^ code.flip;
    if constexpr (kIsFloat) {
      bits = keys[i] < 0 ? (code.negative_zero - bits) | code.kSign : bits;
      bits = keys[i] >= kNaNKey<Key> ? nan : bits;
    }
    write_element(static_cast<T>(bits >> code.kShift), elements + i * sizeof(T));
  }
}

template <class Key>
void decode(const Key* keys, std::size_t count, DType dtype, std::byte* elements) {
  visit_encoding<Key>(dtype, []<class T, bool kIsFloat>() {
    return &decode_keys<Key, T, kIsFloat>;
  })(keys, count, dtype, elements);
}

/// The values of floats' keys, in the float of the key's size. A key has its element's sign and
/// exponent at its top, so a shift and a power of 2 make up for an exponent of fewer bits.
template <class Key>
class KeyValues {
 public:
  using Float = std::conditional_t<sizeof(Key) == 4, float, double>;

  explicit HWY_INLINE KeyValues(DType dtype)
      : shift_(dtype == DType::float8_e4m3fn                            ? 4
               : dtype == DType::float16 || dtype == DType::float8_e5m2 ? 3
                                                                        : 0),
        unit_(Key{1} << 8 * (sizeof(Key) - size_of(dtype))),
        infinity_(dtype == DType::float8_e4m3fn
                      ? -1
                      : static_cast<Key>(bits_of_infinity(dtype)) * unit_) {}

  HWY_INLINE Vec<Float> operator()(Vec<Key> key) const {
    const auto is_negative = key < splat(Key{0});
    const auto size = choose(is_negative, splat<Key>(-unit_) - key, key);
    auto value = as<Float>(size);
    if (shift_ != 0) {
      value = choose(mask_for<Float>(size == splat(infinity_)),
                     splat(std::numeric_limits<Float>::infinity()),
                     as<Float>(hn::ShiftRightSame(size, shift_)) *
                         splat<Float>(shift_ == 3 ? 0x1p112 : 0x1p120));
    }
    return choose(mask_for<Float>(is_negative), negated(value), value);
  }

 private:
  int shift_;
  Key unit_;
  Key infinity_;
};

/// Over half of a set has gaps no larger than that of its greatest element. So a hidden integer,
/// whose key is at least that element's, may be taken for an element.
template <class Key>
void to_gaps(Key* keys, std::size_t count, Centres<Key> centres, bool is_strip, DType dtype) {
  const auto lower = is_strip ? from_array(centres.lower) : splat(*centres.lower);
  const auto upper = is_strip ? from_array(centres.upper) : splat(*centres.upper);
  if (!is_float(dtype)) {
    for (std::size_t i = 0; i < count; i += kLanesOf<Key>) {
      const auto x = from_array(keys + i);
      const auto gap = as<Unsigned<Key>>(greater(x, lower)) - as<Unsigned<Key>>(lesser(x, upper));
      to_array(as<Key>(gap) ^ splat(std::numeric_limits<Key>::lowest()), keys + i);
    }
    return;
  }
  const KeyValues<Key> value_of(dtype);
  const auto low = value_of(lower);
  const auto high = value_of(upper);
  for (std::size_t i = 0; i < count; i += kLanesOf<Key>) {
    const auto x = from_array(keys + i);
    const auto gap = magnitude(
        value_of(x) - choose(mask_for<typename KeyValues<Key>::Float>(x > lower), high, low));
    // A centre that is infinite gives NaN, whose bits must not pass for those of an absent element.
    const auto key =
        lesser(as<Key>(gap),
               as<Key>(splat(std::numeric_limits<typename KeyValues<Key>::Float>::infinity())));
    to_array(choose(x < splat(kNaNKey<Key>), key, x), keys + i);
  }
}

bool interpolate(const Neighbours& given, bool to_odd, double* values) {
  const Neighbours pairs = given;
  bool is_any_uncertain = false;
  for (std::size_t i = 0; i < pairs.count; i += kLanesOf<double>) {
    const auto at = [i](const double* const(&parts)[2]) HWY_ATTR -> TwoDoubles {
      return {from_array(parts[0] + i),
              parts[1] != nullptr ? from_array(parts[1] + i) : splat(0.0)};
    };
    constexpr bool kHasFma = HWY_NATIVE_FMA != 0;
    const Interpolated found = interpolated<kHasFma>(at(pairs.lower), at(pairs.upper),
                                                     from_array(pairs.fractions + i), to_odd);
    to_array(choose(found.is_certain, found.value, splat_bits<double>(kUncertain)), values + i);
    is_any_uncertain = is_any_uncertain || !in_all_lanes<double>(found.is_certain);
  }
  return is_any_uncertain;
}

}  // namespace

template <class Key>
SelectionLoops<Key> selection_loops() {
  SelectionLoops<Key> loops = {kLanesOf<Key>, &encode<Key>, &decode<Key>, &interpolate,
                               &to_gaps<Key>};
  add_network_loops(loops);
  add_partition_loops(loops);
  return loops;
}

template SelectionLoops<std::int32_t> selection_loops();
template SelectionLoops<std::int64_t> selection_loops();

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
