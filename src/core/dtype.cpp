#include "tenfold/dtype.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "core/dtype_traits.hpp"
#include "core/fail.hpp"

namespace tenfold {
namespace {

constexpr std::array<std::string_view, kDTypeCount> kNames = {
    "bool",   "int8",    "int16",    "int32",   "int64",   "uint8",         "uint16",     "uint32",
    "uint64", "float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2"};

std::size_t checked_index(DType dtype) {
  const auto index = static_cast<std::size_t>(dtype);
  if (index >= kDTypeCount) {
    fail(ErrorCode::unsupported_dtype, "{} is not the code of a dtype", static_cast<int>(dtype));
  }
  return index;
}

}  // namespace

std::size_t size_of(DType dtype) {
  static constexpr auto kSizes = [] {
    std::array<std::uint8_t, kDTypeCount> sizes{};
    for (std::size_t i = 0; i < kDTypeCount; ++i) {
      const auto each = static_cast<DType>(i);
      sizes[i] = is_float8(each) ? 1 : visit_dtype(each, []<class T>() { return sizeof(T); });
    }
    return sizes;
  }();
  return kSizes[checked_index(dtype)];
}

std::string_view name_of(DType dtype) { return kNames[checked_index(dtype)]; }

DType parse_dtype(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) {
    fail(ErrorCode::unsupported_dtype, "unknown dtype '{}'; the dtypes are {}", name,
         joined(kNames));
  }
  return static_cast<DType>(found - kNames.begin());
}

void refuse_float8(DType dtype) {
  fail(ErrorCode::unsupported_dtype, "Tenfold reads {}, but gives no result in it; ask for float32",
       name_of(dtype));
}

IntegerRange integer_range(DType dtype) {
  return visit_dtype(dtype, []<class T>() -> IntegerRange {
    if constexpr (std::is_integral_v<T>) {
      return {std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max()};
    } else {
      return {0, 1};
    }
  });
}

}  // namespace tenfold
