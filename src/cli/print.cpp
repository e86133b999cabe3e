#include "cli/print.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "core/dtype_traits.hpp"
#include "core/text.hpp"
#include "io/mapped_file.hpp"

namespace tenfold::cli {
namespace {

/// The sign of a NaN means nothing, and differs between processors.
template <class Real>
void print_real(Real value) {
  print_text(std::isnan(value) ? "nan" : formatted("{}", value));
}

void print_element(const std::byte* at, DType dtype) {
  visit_dtype(dtype, [at]<class T>() {
    const T value = read_element<T>(at);
    if constexpr (kIsHalf<T>) {
      print_real(to_float(value));
    } else if constexpr (std::is_floating_point_v<T>) {
      print_real(value);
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

void print_message(std::string_view message) {
  // `printable` cuts a long text short, so it gets pieces, which end between characters.
  constexpr std::size_t kPiece = 200;
  constexpr std::size_t kLongestCharacter = 4;
  std::string line = "tenfold: ";
  while (!message.empty()) {
    std::size_t size = std::min(message.size(), kPiece);
    const std::size_t most = std::min(message.size(), kPiece + kLongestCharacter);
    while (size < most && (static_cast<unsigned char>(message[size]) & 0xC0U) == 0x80U) ++size;
    line += printable(message.substr(0, size));
    message.remove_prefix(size);
  }
  std::fputs((line + '\n').c_str(), stderr);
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
