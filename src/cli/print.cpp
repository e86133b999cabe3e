#include "cli/print.hpp"

#include <cstdio>

#include "core/dtype_traits.hpp"
#include "core/text.hpp"
#include "io/mapped_file.hpp"

namespace tenfold::cli {
namespace {

void print_element(const std::byte* at, DType dtype) {
  visit_dtype(dtype, [at]<class T>() {
    const T value = read_element<T>(at);
    if constexpr (kIsHalf<T>) {
      print_text(formatted("{}", to_float(value)));
    } else if constexpr (std::is_same_v<T, Bool>) {
      print_text(formatted("{}", value != Bool{0}));
    } else {
      print_text(formatted("{}", +value));
    }
  });
}

void print_from(const View& view, std::size_t axis, const std::byte* at) {
  if (axis == view.shape.size()) {
    print_element(at, view.dtype);
    return;
  }
  const bool innermost = axis + 1 == view.shape.size();
  print_text("[");
  for (std::int64_t i = 0; i < view.shape[axis]; ++i) {
    if (i > 0)
      print_text(formatted(",{}{:{}}", innermost ? " " : "\n", "", innermost ? 0 : axis + 1));
    print_from(view, axis + 1, at + i * view.strides[axis]);
  }
  print_text("]");
}

}  // namespace

void print_text(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size())
    io::fail_with_errno("standard output", "write");
}

void print(const View& view) {
  // An empty array may still have an axis of any length.
  if (element_count(view.shape) == 0) {
    print_text("[]");
  } else {
    print_from(view, 0, static_cast<const std::byte*>(view.data));
  }
  print_text("\n");
}

}  // namespace tenfold::cli
