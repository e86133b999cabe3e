#pragma once

#include <span>

#include "core/float8.hpp"
#include "formats/npy/npy.hpp"
#include "io/scratch.hpp"
#include "tenfold/reduce.hpp"

namespace tenfold::cli {

/// A dense tensor with its own memory, which is a temporary file if it is large.
class Dense {
 public:
  explicit Dense(const npy::Layout& layout)
      : room_(layout.data_bytes()),
        view_{room_.bytes().data(), layout.dtype, layout.shape, layout.strides()} {}
  Dense(const Dense&) = delete;
  Dense& operator=(const Dense&) = delete;

  [[nodiscard]] const MutableView& view() const { return view_; }

  /// Some of its indices along axis 0.
  [[nodiscard]] MutableView rows(std::int64_t first, std::int64_t count) const {
    MutableView part = view_;
    part.data = static_cast<std::byte*>(view_.data) + first * view_.strides[0];
    part.shape[0] = count;
    return part;
  }

  /// In the order of memory. `Number` must be the dtype's.
  template <class Number>
  [[nodiscard]] std::span<Number> elements() const {
    return {static_cast<Number*>(view_.data), static_cast<std::size_t>(element_count(view_.shape))};
  }

 private:
  io::Scratch room_;
  MutableView view_;
};

/// The layout of a tensor from a file, which has C's order or else Fortran's.
inline npy::Layout layout_of(const View& view) {
  return {view.dtype, view.shape,
          view.shape.size() > 1 && view.strides != dense_strides(view.shape, view.dtype)};
}

/// A maximum over no axis is a copy. No result is an 8-bit float, so those are copied as bytes.
inline void copy(View from, MutableView to) {
  if (is_float8(from.dtype)) from.dtype = to.dtype = DType::uint8;
  reduce(Op::max, from, Axes::none(), to);
}

/// A sum over no axis gives the elements another dtype.
inline void convert(const View& from, const MutableView& to) {
  reduce(Op::sum, from, Axes::none(), to);
}

}  // namespace tenfold::cli
