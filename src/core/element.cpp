#include "core/element.hpp"

#include <cmath>

#include "core/dtype_traits.hpp"
#include "core/fail.hpp"
#include "core/float_mode.hpp"
#include "core/scalars.hpp"

namespace tenfold {
namespace {

std::optional<Int128> as_integer(const Scalar& scalar) {
  if (const auto* real = std::get_if<double>(&scalar)) {
    if (std::trunc(*real) != *real || std::abs(*real) > 0x1p64) return std::nullopt;
  }
  return std::visit([](auto value) { return static_cast<Int128>(value); }, scalar);
}

}  // namespace

Element to_element(const Scalar& scalar, DType dtype, const char* kind) {
  const DefaultFloatMode mode;
  const double real = as_double(scalar);
  Element element{};
  visit_dtype(dtype, [&]<class T>() {
    if constexpr (std::is_same_v<T, Float16>) {
      write_element(to_float16(round_to_odd(real)), element.data());
    } else if constexpr (std::is_same_v<T, BFloat16>) {
      write_element(to_bfloat16(round_to_odd(real)), element.data());
    } else if constexpr (std::is_floating_point_v<T>) {
      write_element(static_cast<T>(real), element.data());
    } else {
      const std::optional<Int128> integer = as_integer(scalar);
      const IntegerRange range = integer_range(dtype);
      if (!integer || *integer < range.lowest || *integer > range.highest) {
        fail(ErrorCode::invalid_argument, "the {} value {} is not a value of {}", kind,
             std::visit([](auto value) { return formatted("{}", value); }, scalar), name_of(dtype));
      }
      write_element(static_cast<T>(*integer), element.data());
    }
  });
  return element;
}

}  // namespace tenfold
