#pragma once

// NumPy's .npy format, versions 1 to 3.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tenfold/view.hpp"

namespace tenfold::npy {

/// Far above the header of any numeric array.
inline constexpr std::size_t kMaxHeaderBytes = std::size_t{1} << 20U;

struct Layout {
  DType dtype = DType::float32;
  Dims shape = {};
  bool fortran_order = false;
  bool byte_swapped = false;

  [[nodiscard]] Dims strides() const;
  [[nodiscard]] std::size_t data_bytes() const;
};

/// A layout, and bytes that are known to hold it.
class Array {
 public:
  /// Throws if there are too few.
  Array(const Layout& layout, std::span<const std::byte> bytes);

  [[nodiscard]] View view() const {
    return {data_, layout_.dtype, layout_.shape, layout_.strides(), {}, layout_.byte_swapped};
  }

 private:
  Layout layout_;
  const std::byte* data_;
};

bool is_marked(std::string_view file);

/// The array in a file's bytes. A failure's message begins with `name`.
Array read(std::span<const std::byte> file, std::string_view name);

/// An array of any dtype. It has either its elements or a refusal.
struct Listing {
  Layout layout;
  std::optional<Array> array;
  /// Tenfold's name for it, or else NumPy's descriptor.
  std::string dtype;
  std::string refusal;
};

/// Throws only for a damaged file.
Listing list(std::span<const std::byte> file);

/// All that comes before the data. The format has no bfloat16.
std::string header_of(const Layout& layout);

}  // namespace tenfold::npy
