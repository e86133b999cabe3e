#pragma once

// `tenfold::view`, which takes the dtype from the elements' C++ type, and strides in elements. It
// gives a `View` of const elements, and otherwise a `MutableView`.

#include <bit>
#include <cstddef>
#include <ranges>
#include <type_traits>

#include "tenfold/export.h"
#include "tenfold/view.hpp"

namespace tenfold {

/// The C++ types that are a dtype.
template <class T>
concept Arithmetic = std::is_arithmetic_v<T> && sizeof(T) <= 8;

template <Arithmetic T>
constexpr DType dtype_for() {
  if (std::is_same_v<std::remove_cv_t<T>, bool>) return DType::boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::float32 : DType::float64;
  const DType narrowest = std::is_signed_v<T> ? DType::int8 : DType::uint8;
  return static_cast<DType>(static_cast<int>(narrowest) + std::countr_zero(sizeof(T)));
}

/// Turns strides in elements into strides in bytes. Throws if they overflow.
TENFOLD_API Dims byte_strides(const Dims& strides, DType dtype);

/// Throws unless a tensor that starts at the first of `count` elements stays among them.
TENFOLD_API void check_within(const View& view, std::size_t count);

/// Without strides, the tensor is dense and row-major.
template <class Pointer, Arithmetic T = std::remove_pointer_t<std::remove_cvref_t<Pointer>>>
  requires std::is_pointer_v<std::remove_cvref_t<Pointer>>
auto view(Pointer&& data, const Dims& shape, const Dims& strides = {}) {
  using Result = std::conditional_t<std::is_const_v<T>, View, MutableView>;
  return Result{data, dtype_for<T>(), shape, byte_strides(strides, dtype_for<T>())};
}

/// Of a vector, an array or a span. Throws if the tensor does not fit in it.
template <std::ranges::contiguous_range Range>
  requires std::ranges::borrowed_range<Range>
auto view(Range&& elements, const Dims& shape, const Dims& strides = {}) {
  auto made = view(std::ranges::data(elements), shape, strides);
  check_within(made, std::ranges::size(elements));
  return made;
}

/// The same with one axis.
template <std::ranges::contiguous_range Range>
  requires std::ranges::borrowed_range<Range>
auto view(Range&& elements) {
  return view(std::ranges::data(elements), {std::ranges::ssize(elements)});
}

/// Of anything shaped like `std::mdspan`.
template <class Mdspan>
  requires requires(const Mdspan& tensor) { tensor.data_handle() + Mdspan::rank(); }
auto view(const Mdspan& tensor) {
  Dims shape;
  Dims strides;
  if constexpr (Mdspan::rank() > 0) {
    for (std::size_t axis = 0; axis < Mdspan::rank(); ++axis) {
      shape.push_back(static_cast<std::int64_t>(tensor.extent(axis)));
      strides.push_back(static_cast<std::int64_t>(tensor.stride(axis)));
    }
  }
  return view(tensor.data_handle(), shape, strides);
}

}  // namespace tenfold
