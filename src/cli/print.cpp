#include "cli/print.hpp"

#include <fmt/format.h>

#include "core/dtype_traits.hpp"

namespace tenfold::cli {
namespace {

void print_element(const std::byte* at, DType dtype) {
  visit_dtype(dtype, [at]<class T>() {
    const T value = read_element<T>(at);
    if constexpr (kIsHalf<T>) {
      fmt::print("{}", to_float(value));
    } else if constexpr (std::is_same_v<T, Bool>) {
      fmt::print("{}", value != Bool{0});
    } else {
      fmt::print("{}", +value);
    }
  });
}

void print_from(const View& view, std::size_t axis, const std::byte* at) {
  if (axis == view.shape.size()) {
    print_element(at, view.dtype);
    return;
  }
  const bool innermost = axis + 1 == view.shape.size();
  fmt::print("[");
  for (std::int64_t i = 0; i < view.shape[axis]; ++i) {
    if (i > 0) fmt::print(",{}{:{}}", innermost ? " " : "\n", "", innermost ? 0 : axis + 1);
    print_from(view, axis + 1, at + i * view.strides[axis]);
  }
  fmt::print("]");
}

}  // namespace

void print(const View& view) {
  // An empty array may still have an axis of any length.
  if (element_count(view.shape) == 0) {
    fmt::print("[]");
  } else {
    print_from(view, 0, static_cast<const std::byte*>(view.data));
  }
  fmt::print("\n");
}

}  // namespace tenfold::cli
