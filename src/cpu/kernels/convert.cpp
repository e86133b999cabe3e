// Conversions between dtypes, as plain loops that the compiler vectorises.

#include <cmath>
#include <cstring>

#include "algebra/math.hpp"
#include "cpu/kernels/families.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

template <class To>
HWY_INLINE To truncate_saturating(double value) {
  using Limits = std::numeric_limits<To>;
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  if (value <= static_cast<double>(Limits::lowest())) return Limits::lowest();
  return value == value ? static_cast<To>(value) : To{0};  // NOLINT(misc-redundant-expression)
}

template <class To, class From>
HWY_INLINE To convert_one(From value) {
  if constexpr (std::is_same_v<From, Bool>) {
    return static_cast<To>(value != Bool{0} ? 1 : 0);
  } else if constexpr (kIsHalf<From>) {
    return to_float(value);
  } else if constexpr (kIsHalf<To> && !std::is_same_v<From, float>) {
    return convert_one<To>(round_to_odd(static_cast<double>(value)));
  } else if constexpr (std::is_same_v<To, Float16>) {
    return to_float16(value);
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return to_bfloat16(value);
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return truncate_saturating<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

/// A vector of float32 that rounds to 16 bits as the elements would: see `round_to_odd`.
template <class From>
HWY_INLINE Vec<float> load_for_rounding(const std::byte* from) {
  if constexpr (std::is_same_v<From, float>) {
    return load<float>(from);
  } else {
    return narrow(shortened_to_odd(load<double>(from)),
                  shortened_to_odd(load<double>(from + kVectorBytes)));
  }
}

/// Rounding to 16 bits is done with integers, which raise no flag.
template <class From, class To>
HWY_INLINE void flag_any_overflow(const std::byte* from, std::size_t count, const std::byte* to) {
  const auto infinity = static_cast<std::uint16_t>(
      bits_of_infinity(std::is_same_v<To, Float16> ? DType::float16 : DType::bfloat16));
  const auto is_infinite = [=](std::size_t i) {
    return (read_element<std::uint16_t>(to + i * sizeof(To)) & 0x7FFFU) == infinity;
  };
  // With no early exit, the compiler makes a vector loop of this.
  std::uint16_t any = 0;
  for (std::size_t i = 0; i < count; ++i) any |= is_infinite(i) ? 1U : 0U;
  for (std::size_t i = 0; i < count && any != 0; ++i) {
    if (is_infinite(i) &&
        std::isfinite(convert_one<double>(read_element<From>(from + i * sizeof(From)))))
      return FloatFlags::raise_overflow();
  }
}

template <class From, class To>
void convert(const std::byte* HWY_RESTRICT from, std::size_t count, std::byte* HWY_RESTRICT to) {
  std::size_t i = 0;
  if constexpr (std::is_same_v<From, Float16> && std::is_same_v<To, float>) {
    for (; i + kLanesOf<float> <= count; i += kLanesOf<float>) {
      store(load_floats<From>(from + i * sizeof(From)), to + i * sizeof(To));
    }
  }
  if constexpr (kIsFloat<From> && std::is_same_v<To, Float16> && TENFOLD_HAS_FLOAT16_CONVERSIONS) {
    const hn::Rebind<hwy::float16_t, Tag<float>> halves;
    for (; i + kLanesOf<float> <= count; i += kLanesOf<float>) {
      store(hn::DemoteTo(halves, load_for_rounding<From>(from + i * sizeof(From))),
            to + i * sizeof(To));
    }
  }
  for (; i < count; ++i) {
    write_element(convert_one<To>(read_element<From>(from + i * sizeof(From))),
                  to + i * sizeof(To));
  }
  if constexpr (kIsHalf<To>) flag_any_overflow<From, To>(from, count, to);
}

template <DType kFrom, class To>
void widen_float8(const std::byte* HWY_RESTRICT from, std::size_t count,
                  std::byte* HWY_RESTRICT to) {
  for (std::size_t i = 0; i < count; ++i)
    write_element<To>(float8_to_float(static_cast<std::uint8_t>(from[i]), kFrom),
                      to + i * sizeof(To));
}

template <DType kFrom>
Converter converter_from_float8(DType to) {
  if (to == DType::float32) return &widen_float8<kFrom, float>;
  return to == DType::float64 ? &widen_float8<kFrom, double> : nullptr;
}

template <std::size_t kSize>
void copy(const std::byte* from, std::size_t count, std::byte* to) {
  std::memcpy(to, from, count * kSize);
}

template <class From, class To>
constexpr Converter converter_between() {
  constexpr bool kToBool = std::is_same_v<To, Bool>;
  constexpr bool kWraps = std::is_integral_v<From> && !kIsFloat<To>;
  if constexpr (std::is_same_v<From, To> || (kWraps && sizeof(From) == sizeof(To))) {
    return &copy<sizeof(To)>;
  } else if constexpr (kWraps && sizeof(From) > sizeof(To)) {
    // This serves bool too, since truths are already 0 or 1.
    return &convert<Unsigned<From>, Unsigned<To>>;
  } else if constexpr ((!kIsFloat<From> && (sizeof(To) == 8 || std::is_same_v<To, float>)) ||
                       std::is_same_v<To, double> || (std::is_same_v<From, double> && !kToBool) ||
                       ((std::is_same_v<From, float> || std::is_unsigned_v<From>) && kIsHalf<To>) ||
                       (kIsHalf<From> && std::is_same_v<To, float>)) {
    return &convert<From, To>;
  } else {
    return nullptr;
  }
}

}  // namespace

Converter converter(DType from, DType to) {
  if (from == DType::float8_e4m3fn) return converter_from_float8<DType::float8_e4m3fn>(to);
  if (from == DType::float8_e5m2) return converter_from_float8<DType::float8_e5m2>(to);
  return visit_dtype(from, [to]<class From>() {
    return visit_dtype(to, []<class To>() { return converter_between<From, To>(); });
  });
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
